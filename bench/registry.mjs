/**
 * Search and paging at 10,000 and 100,000 agents, and card GETs against a stock SDK agent's, over loopback HTTP.
 * Build first. Exits with 1 where a target is missed.
 */
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import autocannon from 'autocannon';
import { request } from 'undici';
import { ALICE, keyFor } from '../test/registry/harness.js';

const MAX_SLOWDOWN = 2;
const MIN_CARD_SPEEDUP = 4;
const headers = { 'x-api-key': keyFor(ALICE), 'a2a-version': '1.0' };

async function start(what) {
  const child = fork(new URL('registry-server.mjs', import.meta.url), [what], { execArgv: ['--expose-gc'] });
  const [facts] = await once(child, 'message');
  async function cpuMicros() {
    child.send('cpu');
    const [{ user, system }] = await once(child, 'message');
    return user + system;
  }
  return { ...facts, cpuMicros, stop: () => child.disconnect() };
}

async function get(url) {
  const { statusCode, body } = await request(url, { headers });
  const text = await body.text();
  assert.equal(statusCode, 200, text);
  return text;
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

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

const stock = await start('stock');
const { agents } = JSON.parse(await get(`${servers[1].url}/v1/agents?granted=true`));
const cards = [
  { server: servers[1], url: agents[0].cardUrl, rates: [], costs: [] },
  { server: stock, url: `${stock.url}/.well-known/agent-card.json`, rates: [], costs: [] },
];
for (let round = 0; round < 5; round++) {
  for (const { server, url, rates, costs } of cards) {
    const before = await server.cpuMicros();
    const { requests, non2xx, errors } = await autocannon({ url, headers, connections: 32, duration: 4 });
    assert.equal(non2xx + errors, 0, url);
    rates.push(requests.average);
    costs.push(((await server.cpuMicros()) - before) / requests.total);
  }
}
const [ours, theirs] = cards.map(({ rates, costs }) => ({
  'card GETs a second': median(rates),
  'slowest round': Math.min(...rates),
  'fastest round': Math.max(...rates),
  'µs of server CPU each': +median(costs).toFixed(1),
}));
console.table({ registry: ours, 'stock agent': theirs });
const speedup = median(cards[0].rates) / median(cards[1].rates);
console.log(`The registry serves ${speedup.toFixed(1)} times as many.`);
if (speedup < MIN_CARD_SPEEDUP) process.exitCode = 1;
for (const server of [...servers, stock]) server.stop();
