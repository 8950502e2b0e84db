import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { loadCapabilities } from '../../src/bridge/capabilities.js';
import { createProjection } from '../../src/bridge/gateway/projection.js';
import { createTasks } from '../../src/bridge/gateway/tasks.js';
import { Types } from '../../src/bridge/model.js';
import { decodeUpdateFrame } from '../../src/ledger/json-api/wire.js';
import { openStore } from '../../src/store/sqlite.js';

const capabilities = loadCapabilities();
const parties = { owner: 'owner', agent: 'agent', consumer: 'bank' };

function requestOf(requestId) {
  const ticket = { requestId, traceId: 't', meta: {} };
  const header = { ...parties, agentId: 'fx', capability: 'pricing', inputHash: 'h', ticket };
  const views = { [Types.request]: parties, [Types.trackedRequest]: header };
  const { template } = capabilities.get('pricing').manifest.request;
  const signatories = ['owner', 'bank'];
  return { kind: 'created', contract: { contractId: requestId, template, payload: {}, views, signatories } };
}

it("shares a batch's traffic cost among its tasks, to the last byte", async () => {
  const property = fc.property(fc.integer({ min: 1, max: 9 }), fc.nat(1e6), async (size, paidTrafficCost) => {
    const store = await openStore(':memory:');
    const projection = createProjection('bank', createTasks(store, capabilities), capabilities);
    const [update] = decodeUpdateFrame(
      { update: { Transaction: { value: { offset: 1, events: [], paidTrafficCost } } } },
      {},
    );
    const events = Array.from({ length: size }, (_, n) => requestOf(`r${n}`));
    await store.write((tx) => projection.apply(tx, { ...update, events }, 0));
    const shares = (await store.db.selectFrom('tasks').select('traffic_cost').execute()).map((row) => row.traffic_cost);
    await store.close();
    expect([shares.length, shares.reduce((sum, share) => sum + share)]).toEqual([size, paidTrafficCost]);
    expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
  });
  await fc.assert(property, { seed: 20270104, numRuns: 20 });
});
