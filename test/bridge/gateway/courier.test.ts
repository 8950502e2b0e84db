import { expect, it, onTestFinished } from 'vitest';
import { createCourier } from '../../../src/bridge/gateway/courier.js';
import { openStore } from '../../../src/store/sqlite.js';

it("tells a retired role's missing quota from its successor's, so that the outbox tries again", async () => {
  const store = await openStore(':memory:');
  onTestFinished(store.close);
  const capability = { manifest: { request: { batchTag: 'Exchange' } }, input: { encode: (input) => input } };
  async function faultUnder(contractId) {
    const courier = createCourier({
      tasks: { get: async () => ({ stage: 'queued' }) },
      directory: { role: () => ({ contractId, owner: 'bank', terms: { feePerRequest: '0.0' } }) },
      capabilities: { get: () => capability },
    });
    const item = { subject: 'task', intent: { kind: 'request', input: {}, ticket: {} } };
    return store.write((tx) => courier.draft(tx, 'fund').add(item));
  }
  const retired = await faultUnder('00a1');
  expect(retired).toMatchObject({ kind: 'stale', message: expect.stringContaining('no quota') });
  expect((await faultUnder('00a1')).message).toBe(retired.message);
  expect((await faultUnder('00b2')).message).not.toBe(retired.message);
});
