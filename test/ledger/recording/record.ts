/** Tells the story to a ledger, or to a playback of Canton, and notes what was said. */
import { readFileSync, writeFileSync } from 'node:fs';
import { LedgerError, type LedgerErrorKind } from '../../../src/ledger/errors.js';
import { createJsonApiLedger } from '../../../src/ledger/json-api/driver.js';
import { staticToken } from '../../../src/util/tokens.js';
import { ADMIN_USER, type TestParticipant, unique } from '../../support/ledger.js';
import { createScrubber } from './scrub.js';
import { type Stage, tellStory } from './story.js';
import { type Exchange, startPlayback, startWiretap } from './wiretap.js';

export interface Step {
  name: string;
  exchanges: Exchange[];
}

export interface Take extends Step {
  /** How the story expects the step to fail. */
  failure?: LedgerErrorKind;
  /** What the driver made of the exchanges. */
  result?: unknown;
  error?: { kind: string; code?: string; message: string };
}

const fixtureUrl = (name: string) => new URL(`../../fixtures/canton/${name}.jsonl`, import.meta.url);

export const readFixture = (name: string): Step[] =>
  readFileSync(fixtureUrl(name), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

export const writeFixture = (name: string, steps: Step[]) =>
  writeFileSync(
    fixtureUrl(name),
    steps.map(({ name, exchanges }) => `${JSON.stringify({ name, exchanges })}\n`).join(''),
  );

/** Checkpoints come when Canton pleases, so they are recorded apart. */
const withoutCheckpoints = (exchange: Exchange): Exchange => ({
  ...exchange,
  frames: exchange.frames?.filter((frame) => !frame.update?.OffsetCheckpoint),
});

async function record(url: string, tokens: { user: string; admin: string }, cast: Pick<Stage, 'parties' | 'hint'>) {
  const wiretap = await startWiretap(url);
  const ledger = createJsonApiLedger({
    url: wiretap.url,
    tokens: staticToken(() => tokens.user),
    adminTokens: staticToken(() => tokens.admin),
  });
  const anonymous = createJsonApiLedger({ url: wiretap.url });
  const scrub = createScrubber();
  const takes: Take[] = [];

  async function step(name: string, work, failure?: LedgerErrorKind) {
    let result;
    let error;
    try {
      result = await work();
    } catch (cause) {
      if (!failure || !(cause instanceof LedgerError)) throw cause;
      error = { kind: cause.kind, code: cause.ledgerCode, message: cause.message };
    }
    const exchanges = scrub((await wiretap.take()).map(withoutCheckpoints));
    const told = Array.isArray(result) ? result.filter((update) => update.events?.length !== 0) : result;
    takes.push({
      name,
      exchanges,
      failure,
      ...scrub({ error, result: typeof told === 'number' ? { offset: told } : told }),
    });
    return result;
  }

  try {
    await tellStory({ ledger, anonymous, ...cast, step });
    return takes;
  } finally {
    await Promise.all([ledger.close(), anonymous.close(), wiretap.close()]);
  }
}

const NAMES = ['owner', 'agent', 'consumer', 'stranger'];
const partiesOf = (ids: string[]) => Object.fromEntries(NAMES.map((name, index) => [name, ids[index]]));

export async function recordLive(participant: TestParticipant): Promise<Take[]> {
  const ids = await Promise.all(NAMES.map(participant.allocateParty));
  const userId = await participant.createUser('storyteller', { actAs: ids.slice(0, -1) });
  const tokens = { user: await participant.token(userId), admin: await participant.token(ADMIN_USER) };
  return record(participant.url, tokens, { parties: partiesOf(ids), hint: unique('newcomer') });
}

export async function recordPlayback(steps: Step[]): Promise<Take[]> {
  const playback = await startPlayback(steps.flatMap((step) => step.exchanges));
  const parties = partiesOf(NAMES.map((name) => `${name}::namespace`));
  return record(playback.url, { user: 'unread', admin: 'unread' }, { parties, hint: 'newcomer' }).finally(
    playback.close,
  );
}
