/** Frames and errors that Canton really sent, changed on their way to the driver. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { Types } from '../../src/bridge/model.js';
import { LedgerError } from '../../src/ledger/errors.js';
import { createJsonApiLedger } from '../../src/ledger/json-api/driver.js';
import { collect, serve } from '../a2a/upstream/support.js';
import { fuzz, mangled, mutated, valueOrRefusal } from './support.js';

const exchanges = readFileSync(new URL('../fixtures/canton/story.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .flatMap((line) => JSON.parse(line).exchanges);
const framesWith = (field) => exchanges.flatMap(({ frames = [] }) => frames.filter((frame) => field in frame));
const QUERY = { party: 'owner', interfaces: [Types.role, Types.request], templates: [], choices: true };
const ERROR = { code: 'DAML_FAILURE', cause: 'no', errorCategory: 9, grpcCodeValue: 9, context: { throwableO: 'x' } };

function driverAt(url) {
  const ledger = createJsonApiLedger({ url });
  onTestFinished(() => ledger.close());
  return ledger;
}

const isOffset = (offset) => Number.isSafeInteger(offset) && offset >= 0;

test.each([
  ['update', async (ledger) => (await collect(ledger.updates(QUERY, { after: 0, until: 99 }))).flat()],
  ['contractEntry', (ledger) => ledger.snapshot(QUERY, 99)],
])('a frame with an %s has an offset that can be stored, or is an outage', async (field, read) => {
  const samples = framesWith(field);
  let text = JSON.stringify(samples[0]);
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  server.on('connection', (socket) =>
    socket.on('error', () => {}).on('message', () => socket.send(text, () => socket.close(1000))),
  );
  await once(server, 'listening');
  const ledger = driverAt(`http://127.0.0.1:${server.address().port}`);
  expect(await read(ledger)).toHaveLength(1);
  const small = [{ update: { OffsetCheckpoint: { value: { offset: 7 } } } }, ERROR];
  const texts = fc.oneof(mutated(samples), mutated(small)).map((frame) => JSON.stringify(frame));
  await fuzz(150, fc.oneof(texts, texts, mangled([text])), async (given) => {
    text = given;
    const items = (await valueOrRefusal(() => read(ledger), LedgerError)) ?? [];
    expect(items.filter(({ offset }) => !isOffset(offset))).toEqual([]);
  });
});

test('a reply gives an offset or an error', async () => {
  let reply: unknown;
  const { url } = await serve((_request, response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify(reply)),
  );
  const ledger = driverAt(url);
  const calls = [ledger.end, ledger.prunedUpTo, () => ledger.submit({ commandId: 'c', actAs: 'owner', commands: [] })];
  await fuzz(60, mutated([{ offset: 1, participantPrunedUpToInclusive: 1, completionOffset: 1 }]), async (given) => {
    reply = given;
    for (const call of calls) {
      const outcome = await valueOrRefusal(async () => ({ offset: await call() }), LedgerError);
      if (outcome) expect(outcome.offset).toSatisfy(isOffset);
    }
  });
});

test('an error of any shape, on a call or in the place of a websocket', async () => {
  let reply: unknown;
  const { url } = await serve((_request, response) =>
    response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify(reply)),
  );
  const ledger = driverAt(url);
  await fuzz(100, mutated([ERROR, { ...ERROR, grpcCodeValue: 16, traceId: 't' }]), async (given) => {
    reply = given;
    await expect(ledger.end()).rejects.toBeInstanceOf(LedgerError);
    await expect(ledger.snapshot(QUERY, 1)).rejects.toBeInstanceOf(LedgerError);
  });
});
