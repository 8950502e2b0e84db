/** Search and paging at 10,000 and 100,000 agents, over loopback HTTP. Build first. Exits with 1 if a target is missed. */
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { request } from 'undici';
import { ALICE, keyFor } from '../test/registry/harness.js';
import { median } from './support/measure.mjs';

const MAX_SLOWDOWN = 2;
const headers = { 'x-api-key': keyFor(ALICE), 'a2a-version': '1.0' };

async function start(size) {
  const child = fork(new URL('registry-server.mjs', import.meta.url), [size], { execArgv: ['--expose-gc'] });
  const [facts] = await once(child, 'message');
  return { ...facts, stop: () => child.disconnect() };
}

async function get(url) {
  const { statusCode, body } = await request(url, { headers });
  const text = await body.text();
  assert.equal(statusCode, 200, text);
  return text;
}

/** The address of a query's page, which must be full, so that both sizes send as much. */
async function pageUrl({ url }, query, number) {
  for (let token = '', page = 1; ; page++) {
    const address = `${url}/v1/agents?${query}&pageSize=20&pageToken=${token}`;
    const { agents, nextPageToken } = JSON.parse(await get(address));
    assert.equal(agents.length, 20, address);
    if (page === number) return address;
    token = nextPageToken;
  }
}

/** Median milliseconds. The addresses take turns, so that noise falls on both. */
async function timeOf(addressesAt, rounds) {
  const times = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const [index, address] of addressesAt(round).entries()) {
      const began = performance.now();
      await get(address);
      times[index].push(performance.now() - began);
    }
  }
  return times.map((all) => median(all.slice(rounds / 3)));
}

const servers = [await start('10000'), await start('100000')];
const rows = {};
function report(name, [small, large], selective) {
  rows[name] = {
    'ms at 10,000': +small.toFixed(2),
    'ms at 100,000': +large.toFixed(2),
    ratio: +(large / small).toFixed(2),
  };
  if (selective && large / small > MAX_SLOWDOWN) process.exitCode = 1;
}

for (const [name, query, page, selective] of [
  ['a rare word', 'q=sukuk', 1, true],
  ['a rare word, page 5', 'q=sukuk', 5, true],
  ['a rare word among common ones', 'q=market+suk+quote', 1, true],
  ['a rare tag and a fee', 'tag=islamic&maxFee=0.9&feeCurrency=USD', 1, true],
  ['one owner, page 5', 'owner=boutique::1220', 5, true],
  ['no query, page 200', '', 200, true],
  ['a word that every agent has', 'q=market', 1, false],
]) {
  const addresses = await Promise.all(servers.map((server) => pageUrl(server, query, page)));
  report(name, await timeOf(() => addresses, selective ? 900 : 45), selective);
}
// A new limit each time, since a repeated count comes from the cache.
const countsAt = (round) => servers.map(({ url }) => `${url}/v1/facets?limit=${round + 1}`);
report('facets of every agent, not cached', await timeOf(countsAt, 21), false);

console.log(`Node ${process.versions.node}, ${cpus().length} cores of ${cpus()[0].model}`);
console.table(rows);
for (const { seconds, heapBytes } of servers) {
  console.log(`Indexed in ${seconds.toFixed(1)} s, with ${Math.round(heapBytes / 2 ** 20)} MB of heap.`);
}
for (const server of servers) server.stop();
