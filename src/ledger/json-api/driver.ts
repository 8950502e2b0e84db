import { randomUUID } from 'node:crypto';
import { backoffMs, pause } from '../../util/backoff.js';
import { messageOf } from '../../util/errors.js';
import { LedgerError } from '../errors.js';
import type { Contract, Ledger, Query } from '../ledger.js';
import { createAdmin } from './admin.js';
import { createClient, type JsonApiOptions } from './client.js';
import {
  decodeSnapshotFrame,
  decodeUpdateFrame,
  encodeCommand,
  eventFormat,
  offsetIn,
  type SnapshotFrame,
  type UpdateFrame,
  unlessMisshapen,
  updateFormat,
} from './wire.js';

/** A token names its user. Without one, submissions must. */
const USER_WITHOUT_TOKEN = 'canton-a2a';
const LOST_ALLOCATION_RACE = /^REQUEST_ALREADY_IN_FLIGHT|Party already exists/;
/** Some 20 s in all, which is time for the other allocation to commit. */
const ALLOCATION_RETRIES = 10;

/** The driver for Canton's JSON Ledger API v2. */
export function createJsonApiLedger(options: JsonApiOptions): Ledger {
  const { tokens } = options;
  const { call, stream, close } = createClient(options);

  async function* snapshotRuns(query: Query, at: { offset: number; resume?: string }, signal?: AbortSignal) {
    const body = { activeAtOffset: at.offset, eventFormat: eventFormat(query), streamContinuationToken: at.resume };
    for await (const frames of stream<SnapshotFrame>('/v2/state/active-contracts', body, signal)) {
      const contracts = unlessMisshapen(() => frames.flatMap((frame) => decodeSnapshotFrame(frame, query)));
      yield { contracts, resume: frames.at(-1)?.streamContinuationToken || undefined };
    }
  }

  const admin = createAdmin((path, options) => call(path, { ...options, admin: true }));

  async function findParty(hint: string): Promise<string | undefined> {
    const { participantId } = await call<{ participantId: string }>('/v2/parties/participant-id', { admin: true });
    const party = `${hint}::${participantId.split('::').at(-1)}`;
    const path = `/v2/parties/${encodeURIComponent(party)}`;
    const { partyDetails } = await call<{ partyDetails?: unknown[] }>(path, { admin: true });
    return partyDetails?.length ? party : undefined;
  }

  /** Another process may be allocating the same hint, or may have done so since we looked. */
  async function findOrAllocateParty(hint: string, displayName?: string): Promise<string> {
    for (let attempt = 0; ; attempt++) {
      try {
        return (await findParty(hint)) ?? (await admin.allocateParty({ hint, displayName })).party;
      } catch (error) {
        if (attempt === ALLOCATION_RETRIES || !LOST_ALLOCATION_RACE.test(messageOf(error))) throw error;
        await pause(backoffMs(attempt));
      }
    }
  }

  async function grantActAs(party: string): Promise<void> {
    const { user } = await call<{ user: { id: string } }>('/v2/authenticated-user');
    await admin.grant(user.id, { rights: [{ kind: 'CanActAs', party }] });
  }

  return {
    end: async () => offsetIn(await call('/v2/state/ledger-end'), 'offset', 0),

    async prunedUpTo() {
      const reply = await call('/v2/state/latest-pruned-offsets');
      return offsetIn(reply, 'participantPrunedUpToInclusive', 0);
    },

    async snapshot(query, offset, signal) {
      const runs: Contract[][] = [];
      for await (const { contracts } of snapshotRuns(query, { offset }, signal)) runs.push(contracts);
      return runs.flat().sort((a, b) => a.offset - b.offset);
    },

    snapshotRuns,

    async *updates(query, { after, until }, signal) {
      const body = { beginExclusive: after, endInclusive: until, updateFormat: updateFormat(query) };
      for await (const frames of stream<UpdateFrame>('/v2/updates', body, signal)) {
        yield unlessMisshapen(() => frames.flatMap((frame) => decodeUpdateFrame(frame, query)));
      }
      if (until === undefined) throw new LedgerError('transient', 'The ledger ended the update stream.');
    },

    async submit({ commandId, actAs, commands, disclosed, traceId }, signal) {
      const body = {
        commandId,
        submissionId: randomUUID(),
        actAs: [actAs],
        userId: tokens ? undefined : USER_WITHOUT_TOKEN,
        commands: commands.map(encodeCommand),
        disclosedContracts: disclosed,
      };
      const options = { body, signal, traceId };
      return offsetIn(await call('/v2/commands/submit-and-wait', options), 'completionOffset');
    },

    async ensureParty(hint, displayName) {
      const party = await findOrAllocateParty(hint, displayName);
      if (tokens) await grantActAs(party);
      return party;
    },

    async uploadDar(dar) {
      await call('/v2/dars', { body: dar, admin: true });
    },

    admin,

    close,
  };
}
