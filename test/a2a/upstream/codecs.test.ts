import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readEvent } from '../../../src/a2a/upstream/read.js';
import { writeSendRequest } from '../../../src/a2a/upstream/write.js';
import { UpstreamError } from '../../../src/bridge/upstream.js';
import { collect, context, emit, handMade, message, resultOf, STREAMING, upstreamAt } from './support.js';

const RUNS = { seed: 1, numRuns: 300 };
const overTheWire = (value) => JSON.parse(JSON.stringify(value));
const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }));

test.each([
  ['current', fc.jsonValue({ maxDepth: 2 })],
  ['legacy-json', fc.jsonValue({ maxDepth: 2 })],
  ['legacy-proto', object],
])('a message written in the %s form reads back the same', async (form, data) => {
  const mediaType = fc.string({ minLength: 1 });
  const part = fc.oneof(
    fc.record({ text: fc.string({ unit: 'grapheme' }) }),
    fc.record({ raw: fc.base64String(), mediaType }),
    fc.record({ url: fc.webUrl(), mediaType }),
    fc.record({ data }),
  );
  const property = fc.property(fc.array(part, { minLength: 1 }), (parts) => {
    const sent = overTheWire(message(parts));
    const wire = overTheWire(writeSendRequest(form, sent, true, context()));
    expect(readEvent(form, form === 'legacy-json' ? wire.message : wire)).toEqual({ message: sent });
  });
  await fc.assert(property, RUNS);
});

test.each(['current', 'legacy-json', 'legacy-proto'])('nonsense in the %s form is an unknown outcome', async (form) => {
  const key = fc.constantFrom('task', 'message', 'statusUpdate', 'artifactUpdate', 'status', 'parts', 'artifact', 'id');
  const property = fc.property(fc.object({ key, maxDepth: 3 }), (value) => {
    try {
      expect(Object.keys(readEvent(form, overTheWire(value)))).toHaveLength(1);
    } catch (error) {
      expect(error).toBeInstanceOf(UpstreamError);
      expect(error.kind).toBe('unknown');
    }
  });
  await fc.assert(property, RUNS);
});

test.each([{}, STREAMING])('a number that a double would round keeps its digits, with %j', async (card) => {
  const parts = '[{"data":{"amount":12345678901.0123456789,"id":9007199254740993,"count":3,"rate":0.25}}]';
  const task = `{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"parts":${parts}}]}`;
  const reply = `{"jsonrpc":"2.0","id":1,"result":{"task":${task}}}`;
  const { url } = await handMade(
    (_, response) => (card === STREAMING ? emit(response, reply).end() : response.end(reply)),
    card,
  );
  expect(resultOf(await collect(upstreamAt(url).send(message(), context())))).toEqual([
    { data: { amount: '12345678901.0123456789', id: '9007199254740993', count: 3, rate: 0.25 } },
  ]);
});
