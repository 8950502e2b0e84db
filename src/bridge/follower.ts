import type { Logger } from 'pino';
import type { Contract, Ledger, Query, Update } from '../ledger/ledger.js';
import type { Store, Tx } from '../store/store.js';
import { backoffMs, pause } from '../util/backoff.js';
import { messageOf } from '../util/errors.js';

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
}

export interface Follower {
  status(): FeedStatus;
  /** The store holds everything that happened before it existed, so what it lacks does not exist. */
  primed(): boolean;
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

/** Notes the ledger end as the moment from which this store has known a feed, unless it knew the feed before. */
export async function registerFeed(store: Store, feed: string, since: number) {
  return store.write(async ({ db }) => {
    await db
      .insertInto('cursors')
      .values({ feed, position: 0, since })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return db.selectFrom('cursors').selectAll().where('feed', '=', feed).executeTakeFirstOrThrow();
  });
}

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
  let cursor = await store.db.selectFrom('cursors').selectAll().where('feed', '=', feed).executeTakeFirst();
  let live = new AbortController();
  let caughtUp = false;
  let problem: string | undefined;
  let roundsBegun = 0;
  let roundDone = 0;

  const offset = () => cursor?.position ?? 0;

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

  async function advance(change: { position: number; gap?: number }, work?: (tx: Tx) => Promise<void>): Promise<void> {
    await store.write(async (tx) => {
      await work?.(tx);
      await tx.db.updateTable('cursors').set(change).where('feed', '=', feed).execute();
    });
    if (cursor) Object.assign(cursor, change);
    wakeWaiters();
  }

  async function read(since: number, end: number | undefined, signal: AbortSignal): Promise<void> {
    for await (const run of ledger.updates(query, { after: offset(), until: end }, signal)) {
      const updates = run.filter((update) => update.offset > offset());
      const last = updates.at(-1);
      if (!last) continue;
      await advance({ position: last.offset }, async (tx) => {
        for (const update of updates) await projection.apply(tx, update, since);
      });
    }
  }

  async function catchUp(since: number, end: number): Promise<void> {
    if (end < offset()) {
      throw new Error(
        `The ledger ends at offset ${end}, but this store has read to ${offset()}. ` +
          'The participant was reset or replaced: use the right one, or a new data folder.',
      );
    }
    const pruned = offset() < end ? await ledger.prunedUpTo() : 0;
    if (offset() < pruned) {
      log.warn({ feed, from: offset(), to: pruned }, 'history was pruned before it was read; using a snapshot');
      const contracts = await ledger.snapshot(query, pruned, stopping.signal);
      await advance({ position: pruned, gap: pruned }, (tx) => projection.reconcile(tx, contracts, since));
    }
    if (offset() < end) await read(since, end, stopping.signal);
    if (offset() < end) await advance({ position: end });
  }

  async function round(): Promise<void> {
    const number = ++roundsBegun;
    live = new AbortController();
    const end = await ledger.end();
    cursor ??= await registerFeed(store, feed, end);
    await catchUp(cursor.since, end);
    [caughtUp, problem, roundDone] = [true, undefined, number];
    wakeWaiters();
    if (stopping.signal.aborted) return;
    await read(cursor.since, undefined, live.signal).catch((error) => {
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
    status: () => ({ feed, offset: offset(), caughtUp, gap: cursor?.gap ?? undefined, problem }),
    primed: () => cursor !== undefined && cursor.position >= cursor.since,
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
