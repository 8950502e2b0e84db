import { randomUUID } from 'node:crypto';
import { Agent, request } from 'undici';
import { backoffMs, pause } from '../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { connectionProblem, type Tls, tlsConnector } from '../../util/tls.js';
import type { TokenSource } from '../../util/tokens.js';
import { LedgerError, toLedgerError, unreachable } from '../errors.js';
import type { Contract, Ledger, Query } from '../ledger.js';
import { createAdmin } from './admin.js';
import { streamFrames } from './stream.js';
import {
  decodeSnapshotFrame,
  decodeUpdateFrame,
  encodeCommand,
  eventFormat,
  type SnapshotFrame,
  type UpdateFrame,
  updateFormat,
} from './wire.js';

export interface JsonApiOptions {
  url: string;
  /** Absent only where the participant has no authentication. */
  tokens?: TokenSource;
  /** For allocating parties and uploading DARs, where `tokens` belongs to a user who may not. */
  adminTokens?: TokenSource;
  tls?: Tls;
}

/** A token names its user. Without one, submissions must. */
const USER_WITHOUT_TOKEN = 'canton-a2a';
/** Longer than the 20 s after which Canton gives up on a request by itself. */
const REPLY_TIMEOUT_MS = 60_000;
const LOST_ALLOCATION_RACE = /^REQUEST_ALREADY_IN_FLIGHT|Party already exists/;
/** Some 20 s in all, which is time for the other allocation to commit. */
const ALLOCATION_RETRIES = 10;

interface CallOptions {
  method?: 'PATCH' | 'DELETE';
  body?: object;
  signal?: AbortSignal;
  admin?: boolean;
}

/** The driver for Canton's JSON Ledger API v2. */
export function createJsonApiLedger({ url, tokens, adminTokens = tokens, tls }: JsonApiOptions): Ledger {
  const base = url.replace(/\/+$/, '');
  const dispatcher = new Agent({
    connect: tlsConnector(tls),
    headersTimeout: REPLY_TIMEOUT_MS,
    bodyTimeout: REPLY_TIMEOUT_MS,
  });

  function failure(cause: unknown, source: TokenSource | undefined): LedgerError {
    const error = unreachable(cause instanceof CantonA2AError ? cause : connectionProblem(cause, tls));
    if (error.kind === 'unauthorized' || error.ledgerCode === 'ACCESS_TOKEN_EXPIRED') source?.discard();
    return error;
  }

  async function call<Reply>(path: string, { method, body, signal, admin }: CallOptions = {}): Promise<Reply> {
    const source = admin ? adminTokens : tokens;
    const binary = body instanceof Uint8Array;
    try {
      const response = await request(base + path, {
        dispatcher,
        signal,
        method: method ?? (body ? 'POST' : 'GET'),
        headers: {
          ...(body && { 'content-type': binary ? 'application/octet-stream' : 'application/json' }),
          ...(source && { authorization: `Bearer ${await source.get()}` }),
        },
        body: binary ? body : body && JSON.stringify(body),
      });
      const isJson = response.headers['content-type']?.includes('json');
      const reply = await (isJson ? response.body.json() : response.body.text());
      if (response.statusCode !== 200 || !isJson) throw toLedgerError(reply, response.statusCode);
      return reply as Reply;
    } catch (error) {
      throw failure(error, source);
    }
  }

  async function* stream<Frame>(path: string, body: object, signal?: AbortSignal): AsyncGenerator<Frame[]> {
    try {
      const token = await tokens?.get();
      yield* streamFrames<Frame>({ url: base.replace(/^http/, 'ws') + path, token, tls, request: body, signal });
    } catch (error) {
      throw failure(error, tokens);
    }
  }

  async function* snapshotRuns(query: Query, at: { offset: number; resume?: string }, signal?: AbortSignal) {
    const body = { activeAtOffset: at.offset, eventFormat: eventFormat(query), streamContinuationToken: at.resume };
    for await (const frames of stream<SnapshotFrame>('/v2/state/active-contracts', body, signal)) {
      const contracts = frames.flatMap((frame) => decodeSnapshotFrame(frame, query));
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
    end: async () => (await call<{ offset?: number }>('/v2/state/ledger-end')).offset ?? 0,

    async prunedUpTo() {
      const reply = await call<{ participantPrunedUpToInclusive?: number }>('/v2/state/latest-pruned-offsets');
      return reply.participantPrunedUpToInclusive ?? 0;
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
        yield frames.flatMap((frame) => decodeUpdateFrame(frame, query));
      }
      if (until === undefined) throw new LedgerError('transient', 'The ledger ended the update stream.');
    },

    async submit({ commandId, actAs, commands, disclosed }, signal) {
      const body = {
        commandId,
        submissionId: randomUUID(),
        actAs: [actAs],
        userId: tokens ? undefined : USER_WITHOUT_TOKEN,
        commands: commands.map(encodeCommand),
        disclosedContracts: disclosed,
      };
      return (await call<{ completionOffset: number }>('/v2/commands/submit-and-wait', { body, signal }))
        .completionOffset;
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

    close: () => dispatcher.destroy(),
  };
}
