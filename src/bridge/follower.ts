import type { Logger } from 'pino';
import type { Contract, Ledger, Query, Update } from '../ledger/ledger.js';
import { createdIn } from '../ledger/shorthand.js';
import type { Store, Tx } from '../store/store.js';
import { backoffMs, pause } from '../util/backoff.js';
import { messageOf } from '../util/errors.js';
import { openCursor } from './cursor.js';

/** Turns one party's view of the ledger into rows. It is committed together with the offset. */
export interface Projection {
  /** `since` is the ledger end when this store first knew the feed. */
  apply(tx: Tx, update: Update, since: number): Promise<void>;
  /** History was pruned before we read it. These contracts are all that was active at the end of the gap. */
  reconcile(tx: Tx, contracts: Contract[], since: number): Promise<void>;
}

export interface FeedStatus {
  feed: string;
  offset: number;
  caughtUp: boolean;
  /** History up to this offset was pruned before it could be read. */
  gap?: number;
  problem?: string;
  /** How long the feed has been cut off or catching up, or else how late its last update was applied. */
  lagMs: number;
  /** What the participant paid for the party's own transactions, as far as this process applied them. */
  trafficCost: number;
}

export interface Follower {
  status(): FeedStatus;
  /** The store holds everything that happened before it existed, so what it lacks does not exist. */
  primed(): boolean;
  /** For how long it has not been caught up. */
  behindMs(): number;
  /** Resolves when the feed is caught up. Like the next two, it also resolves when the follower stops. */
  ready(): Promise<void>;
  /** Resolves when the store holds the update at this offset. */
  reached(offset: number): Promise<void>;
  /** Resolves when the store holds everything that the ledger held at the time of the call. */
  sync(): Promise<void>;
  stop(): Promise<void>;
}

interface FollowerOptions {
  feed: string;
  query: Query;
  projection: Projection;
  ledger: Ledger;
  store: Store;
  log: Logger;
}

/** A filtered stream says nothing of updates that it leaves out, so a wait this long asks for the ledger end instead. */
const STREAM_PATIENCE_MS = 2000;
/** A stream that lasted this long ended for a routine reason, such as its token's expiry. */
const HEALTHY_STREAM_MS = 1000;

export async function startFollower({
  feed,
  query,
  projection,
  ledger,
  store,
  log,
}: FollowerOptions): Promise<Follower> {
  const stopping = new AbortController();
  const waiters = new Map<() => void, () => boolean>();
  const cursor = await openCursor(store, feed, wakeWaiters);
  const { offset } = cursor;
  let live = new AbortController();
  let caughtUp = false;
  let problem: string | undefined;
  let roundsBegun = 0;
  let roundDone = 0;
  let behindSince = Date.now();
  let [delayMs, trafficCost] = [0, 0];

  const behindMs = () => (caughtUp ? 0 : Date.now() - behindSince);

  function until(condition: () => boolean): Promise<void> {
    if (condition() || stopping.signal.aborted) return Promise.resolve();
    return new Promise((resolve) => waiters.set(resolve, condition));
  }

  function wakeWaiters(): void {
    for (const [resolve, condition] of waiters) {
      if (!condition() && !stopping.signal.aborted) continue;
      waiters.delete(resolve);
      resolve();
    }
  }

  function apply(tx: Tx, update: Update, since: number): Promise<void> {
    if (!update.whole) return projection.apply(tx, update, since);
    return projection.reconcile(tx, createdIn(update.events), since);
  }

  async function read(end: number | undefined, signal: AbortSignal): Promise<void> {
    for await (const run of ledger.updates(query, { after: offset(), until: end }, signal)) {
      const last = run.at(-1);
      if (!last) continue;
      const marked = run.findLast(({ updateId, events }) => updateId && events.length > 0);
      const change = { position: last.offset, ...(marked && { mark: `${marked.offset} ${marked.updateId}` }) };
      await cursor.advance(change, async (tx, { position, since }) => {
        const updates = run.filter((update) => update.offset > position);
        if ((updates[0]?.follows ?? position) !== position) throw new Error('Another replica read part of an update.');
        for (const update of updates) await apply(tx, update, since);
        tx.afterCommit(() => {
          for (const update of updates) trafficCost += update.trafficCost ?? 0;
        });
      });
      delayMs = last.recordTime ? Math.max(0, Date.now() - Date.parse(last.recordTime)) : 0;
    }
  }

  /** A participant that was reset may since have grown past our offset, so the last update that we read is looked for. */
  async function holdsOurPast(end: number, pruned: number): Promise<boolean> {
    const [at = '', id] = cursor.get()?.mark?.split(' ') ?? [];
    const [after, until] = [Number(at) - 1, Number(at)];
    if (!id || ledger.historyless || after < pruned || until > end) return true;
    const everything = { ...query, interfaces: [], templates: [], others: true };
    for await (const run of ledger.updates(everything, { after, until }, stopping.signal)) {
      if (run.some(({ updateId }) => updateId === id)) return true;
    }
    return false;
  }

  async function catchUp(): Promise<void> {
    // Taken first, since another replica may read on while we ask.
    const known = offset();
    const end = await ledger.end();
    if (!cursor.get() && known <= end) await cursor.register(end);
    const pruned = known < end || !caughtUp ? await ledger.prunedUpTo() : 0;
    if (end < known || !(caughtUp || (await holdsOurPast(end, pruned)))) {
      throw new Error(
        `This store has read to offset ${known}, but the ledger, which ends at offset ${end}, lacks what it read. ` +
          'The participant was reset or replaced: use the right one, or a new data folder or database.',
      );
    }
    if (offset() < pruned) {
      log.warn({ feed, from: offset(), to: pruned }, 'history was pruned before it was read; using a snapshot');
      const contracts = await ledger.snapshot(query, pruned, stopping.signal);
      await cursor.advance({ position: pruned, gap: pruned }, (tx, { since }) =>
        projection.reconcile(tx, contracts, since),
      );
    }
    if (offset() < end) await read(end, stopping.signal);
    await cursor.advance({ position: end });
  }

  async function round(): Promise<void> {
    const number = ++roundsBegun;
    live = new AbortController();
    await catchUp();
    [caughtUp, problem, roundDone, delayMs] = [true, undefined, number, 0];
    wakeWaiters();
    if (stopping.signal.aborted) return;
    await read(undefined, live.signal).catch((error) => {
      if (!live.signal.aborted) throw error;
    });
  }

  async function run(): Promise<void> {
    let failures = 0;
    while (!stopping.signal.aborted) {
      const began = Date.now();
      try {
        await round();
      } catch (error) {
        if (stopping.signal.aborted) return;
        if (caughtUp && Date.now() - began > HEALTHY_STREAM_MS) failures = 0;
        if (caughtUp) behindSince = Date.now();
        [caughtUp, problem] = [false, messageOf(error)];
        log[failures === 0 ? 'debug' : 'warn']({ feed, reason: problem }, 'reconnecting to the ledger');
        await pause(backoffMs(failures++), stopping.signal);
      }
    }
  }

  function sync(): Promise<void> {
    const next = roundsBegun + 1;
    live.abort();
    return until(() => roundDone >= next);
  }

  const running = run();
  return {
    status() {
      const gap = cursor.get()?.gap ?? undefined;
      return { feed, offset: offset(), caughtUp, gap, problem, lagMs: behindMs() || delayMs, trafficCost };
    },
    primed: () => offset() >= (cursor.get()?.since ?? Number.POSITIVE_INFINITY),
    behindMs,
    ready: () => until(() => caughtUp),
    async reached(target) {
      const impatience = setTimeout(sync, STREAM_PATIENCE_MS);
      await until(() => offset() >= target);
      clearTimeout(impatience);
    },
    sync,
    async stop() {
      stopping.abort();
      live.abort();
      wakeWaiters();
      await running;
    },
  };
}
