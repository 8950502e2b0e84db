import type { TokenSource } from '../../util/tokens.js';
import { LedgerError, unreachable } from '../errors.js';
import type { Contract, Ledger, Query, TypeId, Update } from '../ledger.js';
import { allParties, createAdmin, rightsOf } from './admin.js';
import { type ClientOptions, createClient } from './client.js';
import { createReading, type Model, type Reading, unsupported, type WireEvent } from './reading.js';

export interface JsonApiV1Options extends ClientOptions {
  /** For allocating parties and uploading DARs, where `tokens` belongs to a user who may not. */
  adminTokens?: TokenSource;
  model: Model;
}

/** How far a query has been read. */
interface Place {
  offset: number;
  reading: Reading;
}

const streamEnded = () => new LedgerError('transient', 'The ledger ended the stream.');

/** The driver for the JSON API v1 of Canton 3.3 and earlier. */
export function createJsonApiV1Ledger({ model, adminTokens, ...options }: JsonApiV1Options): Ledger {
  const client = createClient(options);
  const adminClient = createClient({ ...options, tokens: adminTokens ?? options.tokens });
  const admin = createAdmin(adminClient);
  /** A reader that comes back with its query, from where it was left, needs no new snapshot. */
  const places = new WeakMap<Query, Place>();

  /** Resolves to the ledger's end, once `take` has had all that is active there. */
  async function present(templates: TypeId[], take: (events: WireEvent[]) => void, signal?: AbortSignal) {
    for await (const run of client.frames(templates, undefined, signal)) {
      for (const { events, offset } of run) {
        take(events);
        if (offset !== undefined) return offset;
      }
    }
    throw streamEnded();
  }

  /** A query names no party, so one that the user lacks would seem to have no contracts. */
  async function checkRight({ party }: Query): Promise<void> {
    const rights = await rightsOf(client);
    if (rights.some((right) => right.party === party && /^Can(Act|Read)As$/.test(right.kind))) return;
    throw new LedgerError('unauthorized', `The ledger user needs the right CanActAs or CanReadAs for ${party}.`);
  }

  /** A snapshot does not say when its contracts came, but those that a reader lacks came `after` its place. */
  async function snapshot(query: Query, after: number, signal?: AbortSignal) {
    const reading = createReading(query, model);
    const runs: Contract[][] = [];
    await checkRight(query);
    const offset = await present(reading.templates, (events) => runs.push(reading.take(events, after + 1)), signal);
    return { place: { offset, reading }, contracts: runs.flat() };
  }

  async function* whole(query: Query, after: number, signal?: AbortSignal): AsyncGenerator<Update[], Place> {
    const { place, contracts } = await snapshot(query, after, signal);
    places.set(query, place);
    yield [{ offset: place.offset, whole: true, events: contracts.map((contract) => ({ kind: 'created', contract })) }];
    return place;
  }

  /** Reads one stream. It returns at a frame that only a snapshot can explain, and otherwise ends with an error. */
  async function* changes(query: Query, place: Place, heard: () => void, signal?: AbortSignal) {
    await checkRight(query);
    for await (const run of client.frames(place.reading.templates, place.offset, signal)) {
      heard();
      places.delete(query);
      const updates: Update[] = [];
      for (const { events: wire, offset = 0 } of run) {
        if (offset <= place.offset) continue;
        const events = place.reading.change(wire, offset);
        if (!events) {
          yield updates;
          return;
        }
        updates.push({ offset, follows: place.offset, events });
        place.offset = offset;
      }
      places.set(query, place);
      yield updates;
    }
    throw streamEnded();
  }

  async function* follow(query: Query, after: number, signal?: AbortSignal): AsyncGenerator<Update[]> {
    const known = places.get(query);
    let place = known?.offset === after ? known : yield* whole(query, after, signal);
    for (;;) {
      let hasWorked = false;
      try {
        yield* changes(query, place, () => (hasWorked = true), signal);
        place = yield* whole(query, place.offset, signal);
      } catch (error) {
        // Streams end with their tokens, and going on from the offset spares the reader a snapshot.
        const isRoutine = hasWorked && places.has(query) && unreachable(error).kind === 'transient';
        if (!isRoutine || signal?.aborted) throw error;
      }
    }
  }

  const findParty = async (hint: string) =>
    (await allParties(adminClient)).find(({ party, isLocal }) => isLocal && party.startsWith(`${hint}::`))?.party;

  async function allocateParty(hint: string, displayName?: string): Promise<string> {
    try {
      return (await admin.allocateParty({ hint, displayName })).party;
    } catch (error) {
      const allocatedMeanwhile = await findParty(hint);
      if (!allocatedMeanwhile) throw error;
      return allocatedMeanwhile;
    }
  }

  return {
    singleCommand: true,
    historyless: true,

    end: () => present([model.neverActive], () => {}),

    // Nothing is read from the past, so pruning takes nothing away.
    prunedUpTo: async () => 0,

    snapshot: async (query, _offset, signal) => (await snapshot(query, 0, signal)).contracts,

    snapshotRuns() {
      throw unsupported('read the contracts at an offset');
    },

    // A stream from an offset never says that it has caught up, so only a snapshot is sure to reach `until`.
    updates: (query, { after, until }, signal) => (until === undefined ? follow : whole)(query, after, signal),

    async submit({ commandId, actAs, commands: [command, ...more], disclosed }, signal) {
      if (!command || more.length > 0) throw unsupported('commit other than one command at a time');
      if (disclosed?.length) throw unsupported('be given disclosed contracts here');
      return client.submit(command, commandId, actAs, signal);
    },

    async ensureParty(hint, displayName) {
      const party = (await findParty(hint)) ?? (await allocateParty(hint, displayName));
      const { userId } = await (await client.library()).getUser();
      await admin.grant(userId, { rights: [{ kind: 'CanActAs', party }] });
      return party;
    },

    async uploadDar(dar) {
      await adminClient.call('v1/packages', dar);
    },

    admin,

    async close() {
      await Promise.all([client.close(), adminClient.close()]);
    },
  };
}
