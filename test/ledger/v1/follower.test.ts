import { pino } from 'pino';
import { expect, it } from 'vitest';
import { startFollower } from '../../../src/bridge/follower.js';
import { openStore } from '../../../src/store/sqlite.js';
import { pause } from '../../../src/util/backoff.js';
import { eventually } from '../../support/wait.js';

it('takes a snapshot in place of a merged update that another replica has applied in part', async () => {
  let end = 15;
  const ledger = {
    historyless: true,
    end: async () => end,
    prunedUpTo: async () => 0,
    async *updates(_query, { after, until }, signal) {
      if (until !== undefined) return yield [{ offset: end, whole: true, events: [] }];
      end = 20;
      yield after === 15 ? [{ offset: 20, follows: 10, events: [] }] : [{ offset: 21, follows: 20, events: [] }];
      await pause(60_000, signal);
    },
  };
  const steps = [];
  const projection = {
    apply: async (_tx, { offset }) => void steps.push(`update ${offset}`),
    reconcile: async () => void steps.push(`snapshot ${end}`),
  };
  const store = await openStore(':memory:');
  const log = pino({ level: 'silent' });
  const follower = await startFollower({ feed: 'feed', query: {}, projection, ledger, store, log });
  await eventually(() => follower.status().offset === 21);
  await follower.stop();
  await store.close();
  expect(steps).toEqual(['snapshot 15', 'snapshot 20', 'update 21']);
});
