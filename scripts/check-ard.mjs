/**
 * Holds the registry's ARD replies to ARD's own schemas. Build first.
 * Usage: node scripts/check-ard.mjs FOLDER, where the folder has `ai-catalog.schema.json` and `ard.openapi.yaml`
 * (`spec/schemas` of ards-project/ard-spec).
 */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { parse } from 'yaml';
import { ALICE, awkwardAgents, keyFor, listing, role, serveScripted } from '../test/registry/harness.js';

const folder = process.argv[2];
assert(folder, 'Usage: node scripts/check-ard.mjs FOLDER');
const ajv = addFormats(new Ajv2020({ strict: false }));
for (const name of ['ai-catalog.schema.json', 'ard.openapi.yaml']) {
  ajv.addSchema({ ...parse(readFileSync(join(folder, name), 'utf8')), $id: `file:///ard/${name}` });
}
const CATALOG = 'ai-catalog.schema.json';
const api = (name) => `ard.openapi.yaml#/components/schemas/${name}`;

const many = Array.from({ length: 510 }, (_, number) => listing(`prices-${number}`));
const served = await serveScripted([...awkwardAgents(), role('private', [ALICE]), ...many]);
let checked = 0;

async function check(schema, path, { body, party = ALICE, status = 200 } = {}) {
  const response = await fetch(new URL(path, served.url), {
    method: body ? 'POST' : 'GET',
    headers: { 'x-api-key': keyFor(party), 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  assert.equal(response.status, status, path);
  assert(ajv.validate({ $ref: `file:///ard/${schema}` }, reply), `${path}: ${ajv.errorsText()}`);
  checked++;
  return reply;
}

const { entries } = await check(CATALOG, '/.well-known/ai-catalog.json');
assert((await check(CATALOG, entries.at(-1).url)).entries.length > 0);
await check(CATALOG, '/.well-known/ard.json');
const query = { text: 'convert prices' };
const { results, pageToken } = await check(api('SearchResponse'), '/search', { body: { query } });
assert(results.length > 0 && pageToken);
await check(api('SearchResponse'), '/search', { body: { query, pageToken, federation: 'referrals' } });
const resultType = { facets: [{ field: 'type' }, { field: 'tags', limit: 1 }] };
await check(api('ExploreResponse'), '/explore', { body: { resultType } });
assert((await check(api('ListResponse'), '/agents?orderBy=displayName')).items.length > 0);
await check(api('Error'), '/search', { body: {}, status: 400 });
await check(api('Error'), '/agents', { party: 'stranger', status: 401 });
await served.close();
console.log(`${checked} replies fit ARD's schemas.`);
