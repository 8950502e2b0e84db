/** What the end-to-end tests cannot see: the pace of a stream, its idle hours, and the cost of a lookup. */
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import * as fc from 'fast-check';
import { CompiledQuery } from 'kysely';
import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createReaders, jsonPieces } from '../../src/api/reader.js';
import { watchRoutes } from '../../src/api/watch.js';
import { LedgerError } from '../../src/ledger/errors.js';
import { openStore } from '../../src/store/sqlite.js';
import { collect } from '../support/client.js';
import { eventually } from '../support/wait.js';

/** Opens a stream whose live updates come from `live`, and does not read it. */
async function watch(live) {
  const ended = new AbortController();
  const access = { requireReader: () => ({ id: 'key', ended: () => ended.signal }) };
  const ledger = {
    end: async () => 0,
    prunedUpTo: async () => 0,
    updates: (_query, { after, until }, signal) => (until === undefined ? live(after, signal) : []),
  };
  const openRead = createReaders({ access, stopping: new AbortController().signal });
  const server = createServer(express().use(watchRoutes({ ledger, openRead, log: pino() })));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const [response] = await once(
    get(`http://127.0.0.1:${server.address().port}/v1/parties/p/contracts/events?after=0`),
    'response',
  );
  return { response: response.setEncoding('utf8').on('error', () => {}), server, ended };
}

it('reads from the ledger no faster than its client does, and drops a stalled client whose key ends', async () => {
  let read = 0;
  const { response, server, ended } = await watch(async function* () {
    while (read < 1000) yield [{ offset: ++read, events: ['x'.repeat(2 ** 20)] }];
  });
  await sleep(300);
  const stalledAt = read;
  expect(stalledAt).toBeLessThan(50);
  response.resume();
  await eventually(() => read > stalledAt);
  response.pause();
  await sleep(100);
  ended.abort();
  await eventually(() => new Promise((resolve) => server.getConnections((_error, count) => resolve(count === 0))));
});

it('sends heartbeats while nothing happens', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { response } = await watch(async function* (_after, signal) {
    yield await once(signal, 'abort');
  });
  vi.advanceTimersByTime(15_000);
  await eventually(() => response.read()?.includes(': heartbeat\n\n'));
});

it.each([
  ['unauthorized', 'UNAVAILABLE'],
  ['pruned', 'FAILED_PRECONDITION'],
])('repeats nothing after a break, and ends with the cause once the ledger says %s', async (kind, status) => {
  const { response } = await watch(async function* (after) {
    if (after === 2) throw new LedgerError(kind, 'No.');
    yield [after, after + 1].map((offset) => ({ offset, events: [] }));
    throw new LedgerError('transient', 'The token has expired.');
  });
  const text = (await collect(response)).join('');
  expect(text.match(/^id: .*/gm)).toEqual(['id: 0', 'id: 1', 'id: 2']);
  expect(text).toMatch(new RegExp(`"kind":"end","status":"${status}".*\n\n$`));
});

it('writes any runs as one JSON list', () =>
  fc.assert(
    fc.property(fc.array(fc.array(fc.record({ text: fc.string() }))), async (runs) => {
      const text = (await collect(jsonPieces({ offset: 1 }, 'items', runs))).join('');
      expect(text).toBe(JSON.stringify({ offset: 1, items: runs.flat() }));
    }),
    { seed: 5 },
  ));

it.each([
  ["trace_id = 't' and seq > 0 order by seq", 'viewer=? AND trace_id=? AND seq>?'],
  ["contract_id = 'c' and ends = 0", 'viewer=? AND contract_id=? AND ends=?'],
])('finds steps by %s in an index, with no sort', async (condition, key) => {
  const store = await openStore(':memory:');
  onTestFinished(() => store.close());
  const query = `explain query plan select data from steps where viewer = 'v' and ${condition}`;
  const { rows } = await store.db.executeQuery(CompiledQuery.raw(query));
  expect(rows).toMatchObject([{ detail: expect.stringContaining(key) }]);
});
