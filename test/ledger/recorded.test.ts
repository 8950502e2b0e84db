/** Holds the driver and the embedded ledger to what Canton said. `scripts/record-canton` records it again. */
import { pino } from 'pino';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createJsonApiLedger } from '../../src/ledger/json-api/driver.js';
import { submitUntilDecided } from '../../src/ledger/submit.js';
import { startTestLedger } from '../support/ledger.js';
import { roleQuery } from './commands.js';
import { readFixture, recordLive, recordPlayback, type Take } from './recording/record.js';
import { startPlayback } from './recording/wiretap.js';

const story = readFixture('story');
const steps = story.map((step, index) => [step.name, index] as const);

/** What the driver does not read and the stand-in does not have. */
const UNMATCHED = ['traceContext', 'externalTransactionHash', 'paidTrafficCost', 'streamContinuationToken'];

/** The wording of an error is Canton's own. What a client acts on must be the same. */
function comparable(said) {
  if (typeof said === 'string') return 'text';
  if (said.errorCategory) return { code: said.code, category: said.errorCategory, grpc: said.grpcCodeValue };
  return JSON.parse(JSON.stringify(said, (key, value) => (UNMATCHED.includes(key) ? undefined : value)));
}

const answersOf = ({ exchanges }) =>
  exchanges.map(({ status, reply, frames }) => ({ status, said: (frames ?? [reply]).map(comparable) }));
const requestsOf = ({ exchanges }) => exchanges.map(({ route, request }) => ({ route, request }));
const outcomeOf = ({ result, error }: Take) => ({ result, kind: error?.kind, code: error?.code });

describe('the story', () => {
  let replayed: Take[];
  let live: Take[];
  beforeAll(async () => {
    replayed = await recordPlayback(story);
    const nodes = await startTestLedger();
    live = await recordLive(nodes.provider).finally(nodes.close);
  });

  test('every step is recorded', () => {
    expect(live.map((take) => take.name)).toEqual(story.map((step) => step.name));
  });

  test.each(steps)('%s', (_, index) => {
    expect(requestsOf(replayed[index]), 'the driver asks what Canton was asked').toEqual(requestsOf(story[index]));
    expect(replayed[index].error?.kind, "the driver understands Canton's answer").toBe(replayed[index].failure);
    expect(answersOf(live[index]), 'this ledger answers as Canton did').toEqual(answersOf(story[index]));
    expect(outcomeOf(live[index])).toEqual(outcomeOf(replayed[index]));
  });

  test.each([
    ['a failed assertion', /^maxRequestsPerDay: the limit of 6 for this UTC day is used up$/],
    ['a failed ensure', /Template precondition violated: SettlementRequest/],
    ['an unknown party', /nobody::/],
    ['an Int64 as a number', /^A value does not fit its Daml type: .*7/],
    ['acting without the right', /lacks the right.*has more under \S*id\.$/],
    ['a call without a token', /token is missing/],
  ])('%s is explained', (name, message) => {
    for (const takes of [replayed, live])
      expect(takes.find((take) => take.name === name).error.message).toMatch(message);
  });
});

describe('what only Canton says', () => {
  const recorded = new Map(
    [...story, ...readFixture('races'), ...readFixture('outage')].map(({ name, exchanges }) => [name, exchanges[0]]),
  );

  async function hearing(...names: string[]) {
    const playback = await startPlayback(names.map((name) => recorded.get(name)));
    const ledger = createJsonApiLedger({ url: playback.url });
    onTestFinished(() => Promise.all([ledger.close(), playback.close()]));
    return ledger;
  }
  const firstRun = (ledger) => ledger.updates(roleQuery('party'), { after: 0 }).next();

  test.each([
    ['SUBMISSION_ALREADY_IN_FLIGHT', 'transient'],
    ['LOCAL_VERDICT_LOCKED_CONTRACTS', 'transient'],
    ['REQUEST_ALREADY_IN_FLIGHT', 'transient'],
    ['ACCESS_TOKEN_EXPIRED', 'transient'],
    ['STALE_STREAM_AUTHORIZATION', 'transient'],
    ['NOT_CONNECTED_TO_ANY_SYNCHRONIZER', 'transient'],
    ['PARTY_ALLOCATION_WITHOUT_CONNECTED_SYNCHRONIZER', 'transient'],
    ['PARTICIPANT_PRUNED_DATA_ACCESSED', 'pruned'],
  ])('%s is %s', async (ledgerCode, kind) => {
    const ledger = await hearing(ledgerCode);
    await expect(recorded.get(ledgerCode).frames ? firstRun(ledger) : ledger.end()).rejects.toMatchObject({
      kind,
      ledgerCode,
    });
  });

  test('a checkpoint is an update with no events', async () => {
    const { offset } = recorded.get('OffsetCheckpoint').frames[0].update.OffsetCheckpoint.value;
    expect((await firstRun(await hearing('OffsetCheckpoint'))).value).toEqual([{ offset, events: [] }]);
  });

  const doubted = (kind) => ({ committed: false, inDoubt: true, error: { kind } });
  test.each([
    [['NOT_CONNECTED_TO_ANY_SYNCHRONIZER', 'LOCAL_VERDICT_LOCKED_CONTRACTS', 'a delivery'], { committed: true }],
    [['SUBMISSION_ALREADY_IN_FLIGHT', 'a duplicate'], { committed: true }],
    [['SUBMISSION_ALREADY_IN_FLIGHT', 'an archived contract'], doubted('stale')],
    [['SUBMISSION_ALREADY_IN_FLIGHT', 'a call without a token', 'a failed assertion'], doubted('rejected')],
    [['an Int64 as a number'], { committed: false, inDoubt: false }],
    [['acting without the right', 'acting without the right'], { inDoubt: false, error: { kind: 'unauthorized' } }],
  ])('a submission that hears %j ends there', async (answers, verdict) => {
    const options = {
      ledger: await hearing(...answers),
      log: pino({ level: 'silent' }),
      signal: AbortSignal.timeout(20_000),
    };
    expect(await submitUntilDecided({ commandId: 'c', actAs: 'party', commands: [] }, options)).toMatchObject(verdict);
  });
});
