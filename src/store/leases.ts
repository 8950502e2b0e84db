/** Gives each piece of work to one replica at a time. In a store that is not shared, a lease is a lock in memory. */
import { createHash } from 'node:crypto';
import { EventEmitter, once, setMaxListeners } from 'node:events';
import { sql } from 'kysely';
import type { Logger } from 'pino';
import { backoffMs, pause } from '../util/backoff.js';
import { CantonA2AError } from '../util/errors.js';
import { joinReplicas } from './replicas.js';
import { asKey } from './schema.js';
import type { Store, Tx, Write } from './store.js';

export interface Lease {
  /** Fires when another replica may get the lease, or with the signal that it was taken under. */
  signal: AbortSignal;
  /** Fails once the lease is lost, so a replica that was given up for dead changes nothing when it wakes. */
  write: Write;
  release(): void;
}

export interface Terms {
  signal: AbortSignal;
  pool?: string;
  /** How many of the pool's leases may be held, this one included. */
  most?: number;
  /** Spreads work: each name falls to one replica, and the others try only after a moment. */
  spread?: boolean;
}

export type Leases = Awaited<ReturnType<typeof openLeases>>;

type Claim = { name: string; holder: string; pool: string };

const COURTESY_MS = 50;
const FREED = Symbol('freed');

export async function openLeases(store: Store, log: Logger) {
  const claims = new Map<string, Claim>();
  /** Ours, from the moment that we ask for them. */
  const own = new Map<string, AbortController>();
  const pools = new Map<string, number>();
  const changes = new EventEmitter().setMaxListeners(0);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);

  const count = (pool: string, change: number) => pools.set(pool, (pools.get(pool) ?? 0) + change);

  function onTaken(claim: Claim): void {
    claims.set(claim.name, claim);
    count(claim.pool, 1);
    changes.emit(`taken ${claim.name}`);
  }

  function onFreed(name: string): void {
    const claim = claims.get(name);
    if (!claim) return;
    claims.delete(name);
    count(claim.pool, -1);
    changes.emit(`freed ${name}`);
    changes.emit(FREED, name);
  }

  function onGone(replica: string): void {
    const theirs = [...claims.values()].filter(({ holder }) => holder === replica);
    for (const { name } of theirs) if (replica === replicas?.me()) own.get(name)?.abort();
    for (const { name } of theirs) onFreed(name);
  }

  const [taken, freed] = [store.topic('lease taken', onTaken), store.topic('lease freed', onFreed)];
  async function load({ db, afterCommit }: Tx): Promise<void> {
    const rows = await db.selectFrom('leases').selectAll().execute();
    afterCommit(() => {
      claims.clear();
      pools.clear();
      for (const row of rows) onTaken(row);
    });
  }
  let replicas: Awaited<ReturnType<typeof joinReplicas>> | undefined;
  if (store.shared) {
    await store.write(load);
    replicas = await joinReplicas({ store, sharing: store.shared, log, onGone });
  }

  const isFree = (name: string) => !claims.has(name) && !own.has(name);

  function fallsToMe(name: string): boolean {
    const all = replicas?.all() ?? [];
    return (
      all.length < 2 || all[createHash('sha1').update(name).digest().readUInt32BE() % all.length] === replicas?.me()
    );
  }

  const claim = (name: string, { pool = '', most }: Terms) =>
    store.write(async (tx) => {
      const holder = await replicas?.present(tx);
      if (!holder || claims.has(name)) return undefined;
      const room = most === undefined ? sql`true` : sql`(select count(*) from leases where pool = ${pool}) < ${most}`;
      const added = await sql`insert into leases select ${name}, ${holder}, ${pool} where ${room}`.execute(tx.db);
      if (!added.numAffectedRows) return undefined;
      const row = { name, holder, pool };
      taken(tx, row);
      return row;
    });

  /** What is not given back here goes when this replica leaves. */
  async function giveBack(row: Claim): Promise<void> {
    for (let failures = 0; claims.get(row.name) === row && !stopping.signal.aborted; failures++) {
      await store
        .write(async (tx) => {
          if (claims.get(row.name) !== row) return;
          await tx.db.deleteFrom('leases').where('name', '=', row.name).execute();
          freed(tx, row.name);
        })
        .catch(() => pause(backoffMs(failures), stopping.signal));
    }
  }

  async function awaitOthers(name: string): Promise<void> {
    const control = new AbortController();
    const end = () => control.abort();
    changes.once(`taken ${name}`, end);
    await pause(COURTESY_MS, control.signal);
    changes.off(`taken ${name}`, end);
  }

  /** Resolves to nothing where another has it, or its pool is full. */
  async function take(given: string, terms: Terms): Promise<Lease | undefined> {
    const name = asKey(given);
    if (terms.spread && isFree(name) && !fallsToMe(name)) await awaitOthers(name);
    if (!isFree(name) || terms.signal.aborted) return undefined;
    const control = new AbortController();
    const abort = () => control.abort();
    setMaxListeners(0, control.signal);
    terms.signal.addEventListener('abort', abort);
    own.set(name, control);

    let row: Claim | undefined;
    function release(): void {
      if (own.get(name) !== control) return;
      own.delete(name);
      terms.signal.removeEventListener('abort', abort);
      // Aborting costs an error's stack trace, and only a replica gives a lease up in the middle of its work.
      if (replicas) abort();
      if (!row || claims.get(name) !== row) changes.emit(`freed ${name}`);
      else if (replicas) void giveBack(row);
      else onFreed(name);
    }
    try {
      if (replicas) row = await claim(name, terms);
      else {
        row = { name, holder: '', pool: terms.pool ?? '' };
        onTaken(row);
      }
    } finally {
      if (!row) release();
    }
    const write: Write = (work) =>
      store.write((tx) => {
        if (claims.get(name) === row || !replicas) return work(tx);
        throw new CantonA2AError('unavailable', 'Another replica has taken this work over.');
      });
    return row && { signal: control.signal, write, release };
  }

  return {
    take,
    /** Waits for the lease, for as long as it is wanted. */
    async wait(name: string, terms: Terms, isWanted = () => true): Promise<Lease | undefined> {
      const { signal } = terms;
      while (isWanted() && !signal.aborted) {
        const lease = await take(name, terms);
        if (lease) return lease;
        if (!isFree(asKey(name))) await once(changes, `freed ${asKey(name)}`, { signal }).catch(() => {});
      }
      return undefined;
    },
    isHeld: (name: string): boolean => claims.has(asKey(name)),
    held: (pool: string): number => pools.get(pool) ?? 0,
    onFreed: (listener: (name: string) => void) => void changes.on(FREED, listener),
    /** Hands over at once whatever this replica still holds. */
    async close(): Promise<void> {
      stopping.abort();
      await replicas?.leave();
    },
  };
}
