/** Keeps this replica known as alive, and gives up for dead those that have been silent for a whole lease. */
import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Logger } from 'pino';
import { pause } from '../util/backoff.js';
import { messageOf } from '../util/errors.js';
import type { Sharing, Store, Tx } from './store.js';

interface Options {
  store: Store;
  sharing: Sharing;
  log: Logger;
  /** Its leases have gone with it. It may be this replica, which then joins again. */
  onGone(replica: string): void;
}

const BEATS_PER_LEASE = 4;
const NOW = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;

export async function joinReplicas({ store, sharing: { leaseMs, urgent }, log, onGone }: Options) {
  const me = randomUUID();
  const leaving = new AbortController();
  const expires = sql<number>`${NOW} + ${leaseMs}`;
  let all: string[] = [];

  const announce = store.topic<{ all: string[]; gone: string[] }>('replicas', (news) => {
    all = news.all;
    if (news.gone.includes(me) && !leaving.signal.aborted) log.warn('this replica was silent, and lost its work');
    for (const replica of news.gone) onGone(replica);
  });

  async function tell(tx: Tx, gone: string[] = []): Promise<void> {
    for (const holder of gone) await tx.db.deleteFrom('leases').where('holder', '=', holder).execute();
    const rows = await tx.db.selectFrom('replicas').select('id').orderBy('id').execute();
    announce(tx, { all: rows.map(({ id }) => id), gone });
  }

  /** Joins, unless this replica is known already. */
  async function present(tx: Tx): Promise<string> {
    if (all.includes(me)) return me;
    await tx.db
      .insertInto('replicas')
      .values({ id: me, expires })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await tell(tx);
    return me;
  }

  async function reap(): Promise<void> {
    const silent = urgent.selectFrom('replicas').select('id').where('expires', '<', NOW);
    if (!(await silent.executeTakeFirst())) return;
    await store.write(async (tx) => {
      const rows = await tx.db
        .deleteFrom('replicas')
        .where('expires', '<', NOW)
        .where('id', '!=', me)
        .returning('id')
        .execute();
      if (rows.length > 0) log.warn({ replicas: rows.length }, 'taking over the work of silent replicas');
      await tell(
        tx,
        rows.map(({ id }) => id),
      );
    });
  }

  /** An outage silences everyone, so only a replica that has been heard for a whole lease judges the others. */
  async function beat(): Promise<void> {
    let [steadySince, lastBeat] = [performance.now(), performance.now()];
    while (await pause(leaseMs / BEATS_PER_LEASE, leaving.signal).then(() => !leaving.signal.aborted)) {
      try {
        await urgent.updateTable('replicas').set({ expires }).where('id', '=', me).execute();
        const now = performance.now();
        if (now - lastBeat > leaseMs) steadySince = now;
        lastBeat = now;
        const chore = !all.includes(me) ? store.write(present) : now - steadySince >= leaseMs ? reap() : undefined;
        // The next beat must not wait behind writes.
        chore?.catch((error) => log.debug({ reason: messageOf(error) }, 'the replicas could not be checked'));
      } catch (error) {
        lastBeat = Number.NEGATIVE_INFINITY;
        log.warn({ reason: messageOf(error) }, 'the lease could not be renewed');
      }
    }
  }

  await store.write(present);
  const beating = beat();
  return {
    me: () => me,
    all: () => all,
    present,
    async leave(): Promise<void> {
      leaving.abort();
      await beating;
      await store
        .write(async (tx) => {
          await tx.db.deleteFrom('replicas').where('id', '=', me).execute();
          await tell(tx, [me]);
        })
        .catch((error) => log.warn({ reason: messageOf(error) }, 'the leases were not given back, and will run out'));
    },
  };
}
