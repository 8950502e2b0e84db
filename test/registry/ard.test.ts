import { expect, test } from 'vitest';
import { BANK, listing, skill } from './harness.js';
import { registryWith } from './support.js';

const CARD = 'application/a2a-agent-card+json';
const on = (day) => ({ createdAt: `2026-03-0${day}T00:00:00Z` });
const market = () => [
  listing('a', { name: 'Weather', skills: [skill('forecast', { tags: ['Climate'] })], contract: on(2) }),
  listing('b', { name: 'bond prices', contract: on(3) }),
  listing('c', { name: 'Currency', description: 'Also the weather.', version: '2', contract: on(1) }),
];
const idsOf = (entries) => entries.map(({ metadata }) => metadata.agentId);

test('the catalog names the registry, and reaches every agent through nested catalogs, each under its own URN', async () => {
  const ids = ['a b', 'a_20_b', 'a:b', 'a_b', ...Array.from({ length: 600 }, (_, n) => `agent-${n}`)];
  const { get, url } = await registryWith(ids.map((id) => listing(id)));
  const [registry, ...first] = (await get('/.well-known/ard.json')).body.entries;
  expect(registry).toMatchObject({ type: 'application/ai-registry+json', url: `${url}/` });
  const nested = first.pop();
  expect(nested.type).toBe('application/ai-catalog+json');
  const all = [...first, ...(await get(nested.url.slice(url.length))).body.entries];
  expect(idsOf(all)).toEqual(ids.toSorted());
  expect(new Set(all.map(({ identifier }) => identifier)).size).toBe(ids.length);
  expect(all.at(-1).identifier).toBe(`urn:air:127.0.0.1:${BANK.replace('::', ':')}:agent-99`);
});

test.each([
  [undefined, ['a', 'c']],
  [{ type: CARD, publisher: ['127.0.0.1'] }, ['a', 'c']],
  [{ type: ['application/mcp-server-card+json'] }, []],
  [{ tags: 'Climate' }, ['a']],
  [{ capabilities: ['pricing', 'other'], version: '2' }, ['c']],
])('search ranks a sentence, with the filter %j', async (filter, expected) => {
  const { post } = await registryWith(market());
  const { body } = await post('/search', { query: { text: 'find me a weather forecast tool', filter } });
  expect(idsOf(body.results)).toEqual(expected);
});

test('explore counts the matches', async () => {
  const { post } = await registryWith(market());
  const facets = [
    { field: 'capabilities', limit: 1 },
    { field: 'version', minCount: 2 },
  ];
  expect((await post('/explore', { resultType: { facets } })).body.facets).toEqual({
    capabilities: { buckets: [{ value: 'pricing', count: 2 }], otherCount: 1 },
    version: { buckets: [{ value: '1.0.0', count: 2 }], otherCount: 0 },
  });
});

test.each([
  [{}, ['a', 'b', 'c']],
  [{ orderBy: 'displayName' }, ['b', 'c', 'a']],
  [{ orderBy: 'name desc' }, ['a', 'c', 'b']],
  [{ orderBy: 'updatedAt DESC' }, ['b', 'a', 'c']],
  [{ filter: `type = '${CARD}, text/plain' AND createdAfter > '2026-03-01'` }, ['a', 'b']],
  [{ filter: 'displayName="BOND pr"' }, ['b']],
  [{ filter: "displayName = 'x AND y'" }, []],
  [{ filter: 'publisherId = other.example' }, []],
])('the list pages in order with %j', async (query, expected) => {
  const { get } = await registryWith(market());
  const seen = [];
  for (let pageToken = ''; pageToken !== undefined;) {
    const { body } = await get(`/agents?${new URLSearchParams({ ...query, pageSize: '1', pageToken })}`);
    seen.push(...idsOf(body.items));
    pageToken = body.pageToken;
  }
  expect(seen).toEqual(expected);
});

test.each([
  ['/search', '{"query":', 'Not valid JSON'],
  ['/search', { query: {} }, 'text is missing'],
  ['/search', { query: { text: ' ' } }, 'empty'],
  ['/search', { query: { text: 'a', filter: { constructor: 'x' } } }, '"constructor" is not supported'],
  ['/search', { query: { text: 'a', filter: { tags: 1 } } }, 'a string, or a list'],
  ['/explore', { resultType: { facets: [{ field: 'colour' }] } }, '"colour" is not supported'],
  ["/agents?filter=type = 'a' OR type = 'b'", undefined, 'joined by AND'],
  ['/agents?filter=colour = red', undefined, '"colour ="'],
  ['/agents?filter=updatedAfter > 01/02/2026', undefined, 'ISO 8601'],
  ['/agents?orderBy=colour', undefined, 'orderBy'],
])("%s %j is refused in ARD's form", async (path, body, cause) => {
  const { get, post } = await registryWith(market());
  const reply = await (body ? post(path, body) : get(encodeURI(path)));
  expect(reply.body).toEqual({ errorCode: 'INVALID_ARGUMENT', message: expect.stringContaining(cause) });
});
