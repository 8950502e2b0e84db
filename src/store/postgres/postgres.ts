/** A store in one PostgreSQL schema, which any number of replicas share. One lock orders all their writes. */
import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import pLimit from 'p-limit';
import { pause } from '../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { keptValue, markRestored, recoverIfRestored, setValue, storedValue } from '../epochs.js';
import { migrate } from '../migrations.js';
import type { Store, StoreOptions } from '../store.js';
import type { Db } from '../tables.js';
import { type Commit, createWriter } from '../writer.js';
import { append, type Break, type Link, lastLink, listen, readOn, trim } from './bulletins.js';
import { type Address, connect } from './connection.js';

export interface PostgresOptions extends Address, StoreOptions {
  /** Fills a store that is new. */
  seed?(db: Db): Promise<void>;
  /** What this process remembers no longer fits the store, and only a new start mends that. */
  onLost(error: CantonA2AError): void;
}

const READERS = 4;
const POLL_MS = 1000;
const TRIM_EVERY = 15;
const UNDEFINED_TABLE = '42P01';

const BREAKS: Record<Break | 'gone', string> = {
  missed: 'This replica was cut off from the database for too long',
  forked: 'The database was restored or replaced',
  gone: 'The database has lost its tables',
};

export async function openPostgresStore(options: PostgresOptions): Promise<Store> {
  const { schema, leaseMs, recover, seed, onLost } = options;
  const [db, urgent] = [connect(options, READERS), connect(options, 2)];
  const disconnect = () => Promise.all([db.destroy(), urgent.destroy()]);
  const closing = new AbortController();
  /** Commits and reads of the chain take turns, so that news is heard once and in order. */
  const inTurn = pLimit(1);
  let last: Link;
  let generation: string;
  /** A commit whose reply never came. Only the chain can say whether it happened. */
  let doubt: { commit: Commit; link: Link; error: unknown } | undefined;
  let lost: CantonA2AError | undefined;
  let problem: string | undefined;

  const locked = <T>(work: (db: Db) => Promise<T>): Promise<T> =>
    urgent.connection().execute(async (connection) => {
      try {
        await sql`begin; select pg_advisory_xact_lock(hashtext(${sql.lit(schema)}))`.execute(connection);
        const result = await work(connection);
        await sql`commit`.execute(connection);
        return result;
      } catch (error) {
        await sql`rollback`.execute(connection).catch(() => {});
        throw error;
      }
    });

  /** Loading a dump makes new tables, with new ids, so a restore needs no word from the operator. */
  async function open(db: Db): Promise<void> {
    const { rows } = await sql`select from pg_namespace where nspname = ${schema}`.execute(db);
    if (rows.length === 0) await sql`create schema ${sql.id(schema)}`.execute(db);
    if (await migrate(db, 'postgres')) await seed?.(db);
    const table = await sql<{ id: string }>`select 'epochs'::regclass::oid::text as id`.execute(db);
    const place = String(table.rows[0]?.id);
    if ((await keptValue(db, 'place', () => place)) !== place) await markRestored(db);
    await setValue(db, 'place', place);
    if (await recoverIfRestored(db, recover)) {
      await setValue(db, 'generation', randomUUID());
      await sql`delete from bulletins; delete from leases; delete from replicas`.execute(db);
    }
    generation = await keptValue(db, 'generation', randomUUID);
    last = await append(db, schema, await lastLink(db), []);
  }

  function settleDoubt(link?: Link): boolean {
    const was = doubt;
    doubt = undefined;
    if (was && was.link.id === link?.id) was.commit.committed();
    else was?.commit.failed(was.error);
    return was !== undefined && was.link.id === link?.id;
  }

  async function catchUp(connection: Db): Promise<void> {
    if (lost) throw lost;
    const broken = await readOn(connection, last, (link, news) => {
      last = link;
      if (!settleDoubt(link)) for (const each of news()) writer.hear(each);
    }).catch((error) => (error.code === UNDEFINED_TABLE ? ('gone' as const) : Promise.reject(error)));
    if (!broken) return;
    // A failover to a standby that lagged looks like this, and leaves no other sign.
    if (broken === 'forked' && (await storedValue(db, 'generation')) === generation) await markRestored(db);
    lost = new CantonA2AError('unavailable', `${BREAKS[broken]}, so this process must be started again.`);
    settleDoubt();
    onLost(lost);
    throw lost;
  }

  async function transact(commit: Commit): Promise<void> {
    let link: Link | undefined;
    try {
      last = await locked(async (connection) => {
        await catchUp(connection);
        // The earlier transaction has let go of the lock, and is not in the chain.
        settleDoubt();
        link = await append(connection, schema, last, await commit.run(connection));
        return link;
      });
    } catch (error) {
      if (link && !closing.signal.aborted) doubt = { commit, link, error };
      else commit.failed(error);
      return;
    }
    commit.committed();
  }

  const writer = createWriter((commit) => inTurn(transact, commit), ['release work; savepoint work']);

  let refreshing: Promise<void> | undefined;
  function refresh(): Promise<void> {
    refreshing ??= inTurn(() => {
      refreshing = undefined;
      return catchUp(urgent);
    });
    return refreshing;
  }

  async function poll(): Promise<void> {
    for (let round = 1; await pause(POLL_MS, closing.signal).then(() => !closing.signal.aborted); round++) {
      try {
        await (doubt ? writer.write(async () => {}) : refresh());
        if (round % TRIM_EVERY === 0) await trim(db);
        problem = undefined;
      } catch (error) {
        problem = messageOf(error);
      }
    }
  }

  await locked(open).catch(async (error) => {
    await disconnect();
    if (error instanceof CantonA2AError && !error.cause) throw error;
    const reason = messageOf(error.cause ?? error) || error.cause?.code;
    throw new CantonA2AError('unavailable', `Cannot open the schema ${schema} at database.url: ${reason}`);
  });
  const wake = (id?: string) => id !== last.id && refresh().catch(() => {});
  const background = Promise.all([poll(), listen(options, wake, closing.signal)]);

  return {
    db,
    write: writer.write,
    topic: writer.topic,
    shared: { leaseMs, urgent, refresh, problem: () => problem },
    async close() {
      closing.abort();
      await Promise.all([background, inTurn(settleDoubt), writer.finish()]);
      await disconnect();
    },
  };
}
