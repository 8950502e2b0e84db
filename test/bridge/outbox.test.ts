import { pino } from 'pino';
import { expect, it } from 'vitest';
import { createOutbox } from '../../src/bridge/outbox.js';
import { LedgerError } from '../../src/ledger/errors.js';
import { openLeases } from '../../src/store/leases.js';
import { openStore } from '../../src/store/sqlite.js';
import { eventually } from '../support/wait.js';

/** What becomes of an item for which the store lacks each of these in turn, as its feeds catch up. */
async function fateOf(lacks) {
  const [store, log, fates] = [await openStore(':memory:'), pino({ level: 'silent' }), []];
  const done = async () => {};
  const courier = {
    feed: () => ({ ready: done, reached: done, sync: async () => lacks.shift(), behindMs: () => 0 }),
    draft: () => ({
      add: async () => (lacks[0] ? new LedgerError('stale', lacks[0]) : 'added'),
      finish: () => ({ commands: [], traceIds: new Set() }),
    }),
    refused: async (_tx, _item, error) => void fates.push(error.message),
  };
  const ledger = { submit: async () => fates.push('sent') };
  const outbox = createOutbox({ courier, ledger, store, leases: await openLeases(store, log), log });
  await outbox.resume('bank');
  await store.write((tx) => outbox.add(tx, { id: 'lane', party: 'bank' }, { subject: 'task', intent: {} }));
  await eventually(() => outbox.depth() === 0);
  await outbox.stop();
  await store.close();
  return fates;
}

it.each([
  [['no role'], 'sent'],
  // A role and its quota come in one transaction, but by two feeds.
  [['no role', 'no quota'], 'sent'],
  [['no quota', 'no role', 'no role'], 'no role'],
  [['no quota', 'no quota'], 'no quota'],
])('refuses an item only for what it lacks twice running: %j ends as %s', async (lacks, fate) => {
  expect(await fateOf(lacks)).toEqual([fate]);
});
