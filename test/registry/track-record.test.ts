/** What only other people's templates, pruning or a long history can cause. `ledger.test.ts` has the usual course. */
import { expect, test } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { openStore } from '../../src/store/sqlite.js';
import { ALICE, BANK, role, scriptedLedger } from './harness.js';
import { detailPath, registryWith } from './support.js';

const AGENT = 'nav-agent::1220';
const header = { owner: BANK, consumer: ALICE, agent: AGENT, agentId: 'nav' };
const ownerSigned = { template: 'nav:Nav:Step', signatories: [BANK], observers: [ALICE] };
const request = (agent = AGENT) => ({ ...ownerSigned, views: { [Types.request]: { ...header, agent } } });
const record = ({ outcome = 'Success', latencyMs = '10', attested = false } = {}) => ({
  ...ownerSigned,
  views: {
    [Types.record]: {
      provider: BANK,
      consumer: ALICE,
      outcome,
      attested,
      metrics: { latencyMs, slaConformance: true },
    },
  },
});
const tracked = (draft, fields) => ({
  ...draft,
  signatories: [BANK, ALICE],
  views: { ...draft.views, [Types.trackedRequest]: header, [Types.trackedRecord]: { header } },
  ...fields,
});
const dispute = ({ contractId }, provider = BANK) => ({
  template: Types.dispute,
  payload: { provider, consumer: ALICE, recordId: contractId },
  signatories: [provider, ALICE],
  observers: [],
});

async function trackRecordOf({ sync, get }) {
  await sync();
  return (await get(detailPath('nav'), ALICE)).body.trackRecord;
}

test("records of the standard's interfaces alone count for their request's agent, and cannot be erased or rewritten", async () => {
  const served = await registryWith([role('nav', [ALICE], { foreign: true })]);
  const { ledger } = served;
  const [good, bad, dropped, elsewhere] = ledger.create(request(), request(), request(), request('other::1220'));
  ledger.replace(ledger.replace(good, request()), record());
  ledger.replace(elsewhere, record());
  ledger.create(record());
  ledger.archive(dropped, { choice: 'Archive' });
  const failure = ledger.replace(bad, record({ outcome: 'Failure' }));
  const rewritten = ledger.replace(failure, record({ attested: true }));
  ledger.create(dispute(rewritten, 'mallory::1220'));
  ledger.archive(rewritten, { choice: 'Archive' });
  expect(await trackRecordOf(served)).toMatchObject({
    records: 2,
    coSigned: 0,
    open: 0,
    outcomes: { success: 1, partial: 0, failure: 1 },
    attested: { count: 1 },
    disputed: { count: 0 },
    cancelled: { byOwner: 0, byConsumer: 0, other: 1 },
  });
});

test('after a pruned gap nothing counts twice, and the track record says that it is incomplete', async () => {
  const options = { store: await openStore(':memory:'), ledger: scriptedLedger() };
  const { ledger } = options;
  const drafts = [request(), record(), record(), record(), record({ attested: true })].map((draft) => tracked(draft));
  const first = await registryWith([role('nav', [ALICE]), ...drafts], options);
  const [, open, confirmed, disputed] = first.contracts;
  expect(await trackRecordOf(first)).toMatchObject({ complete: true, records: 4, open: 1 });
  await first.close();

  ledger.replace(open, tracked(record()));
  ledger.replace(confirmed, tracked(record({ attested: true })));
  ledger.replace(disputed, dispute(disputed));
  ledger.prune();
  expect(await trackRecordOf(await registryWith([], options))).toMatchObject({
    complete: false,
    records: 5,
    open: 0,
    attested: { count: 2 },
    disputed: { count: 1 },
  });
});

test('the newest 10,000 requests count, with percentiles by nearest rank', async () => {
  const recordOn = (day, latencyMs) => tracked(record({ latencyMs }), { createdAt: `2026-03-0${day}T12:00:00Z` });
  const recent = Array.from({ length: 10_000 }, (_, n) => recordOn(n < 100 ? 3 : 2, String(n + 1)));
  const served = await registryWith([role('nav', [ALICE]), ...recent, recordOn(1, '999999')]);
  expect(await trackRecordOf(served)).toMatchObject({
    complete: false,
    records: 10_000,
    latencyMs: { p50: 5000, p90: 9000, p99: 9900, max: 10_000 },
    days: [
      { day: '2026-03-02', success: 9900, latencyP50Ms: 5050 },
      { day: '2026-03-03', success: 100, latencyP50Ms: 50 },
    ],
  });
});
