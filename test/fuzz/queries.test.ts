import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { listTasks } from '../../src/bridge/gateway/listing.js';
import { orderOf, searchOfFilter } from '../../src/registry/ard/query.js';
import { parseQuery } from '../../src/registry/search/text.js';
import { decodeToken, encodeToken } from '../../src/registry/token.js';
import { openStore } from '../../src/store/sqlite.js';
import { fuzz, mangled, mutated, pumped, valueOrRefusal } from './support.js';

const SITE = { network: 'main', publicUrl: 'https://agents.test', gatewayUrl: 'https://agents.test' };
const FILTERS = [
  `displayName = 'fx' AND updatedAfter > "2026-01-01T00:00:00Z"`,
  'type=a,b AND publisherId = " a , b "',
];
/** Node's limit on a request's head, where these arrive. */
const QUERY_BYTES = 16_000;
const base64url = (text) => Buffer.from(text).toString('base64url');
const store = await openStore(':memory:');
afterAll(store.close);

async function filter(text) {
  const search = await valueOrRefusal(() => searchOfFilter(text, SITE));
  if (search) expect(search.where({ name: 'FX', updatedAt: 0 })).toBeTypeOf('boolean');
}

test('an ARD filter', () => fuzz(1000, mangled(FILTERS), filter));
test('a long ARD filter', () => fuzz(20, pumped(FILTERS, QUERY_BYTES), filter));
test('an ARD order', () =>
  fuzz(500, mangled(['displayName DESC', 'updated_at']), (text) => valueOrRefusal(() => orderOf(text))));

test('a search has few words, all short', () => {
  const samples = ['Settle €5 für getQuote 東京 ﷺ'];
  return fuzz(200, fc.oneof(mangled(samples), pumped(samples, QUERY_BYTES)), (text) =>
    expect(JSON.stringify(parseQuery(text)).length).toBeLessThan(5000),
  );
});

test("a registry's page token", () => {
  const fields = ['digest', 7, 'owner/agent'];
  const tokens = fc.oneof(mangled([encodeToken(fields)]), mutated([fields]).map(encodeToken));
  return fuzz(500, tokens, (token) => expect(decodeToken(token)).toBeInstanceOf(Array));
});

test("a task list's page token", () => {
  const place = '2030-01-31T09:30:00.000Z 0c5f1b1e-8d0b-8c2a-a3f4-5e6d7c8b9a00';
  return fuzz(300, fc.oneof(mangled([place]).map(base64url), mangled([base64url(place)])), async (pageToken) => {
    const page = await valueOrRefusal(() => listTasks(store.db, { consumer: 'bank', pageToken }));
    expect(page?.tasks ?? []).toEqual([]);
  });
});
