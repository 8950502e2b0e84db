/** The chain of a shared store's recent commits, with what each published. Every replica reads it in order. */
import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import pg from 'pg';
import { backoffMs, pause } from '../../util/backoff.js';
import type { Db } from '../tables.js';
import type { News } from '../writer.js';
import { type Address, clientOptions } from './connection.js';

export interface Link {
  seq: number;
  id: string;
}

/** `missed`: commits were trimmed before this replica read them. `forked`: the store lacks commits that it has heard. */
export type Break = 'missed' | 'forked';

const PAGE = 64;
/** A replica that is cut off for longer than this, while others write, must start again. */
const KEEP_SECONDS = 120;

export async function append(db: Db, channel: string, last: Link, news: News[]): Promise<Link> {
  const next = { seq: last.seq + 1, id: randomUUID() };
  await sql`
    with added as (insert into bulletins values (${next.seq}, ${next.id}, ${last.id}, now(), ${JSON.stringify(news)}))
    select pg_notify(${channel}, ${next.id})`.execute(db);
  return next;
}

export async function lastLink(db: Db): Promise<Link> {
  const { rows } = await sql<Link>`select seq, id from bulletins order by seq desc limit 1`.execute(db);
  return rows[0] ?? { seq: 0, id: '' };
}

/** Passes each commit after `from` to `hear`, unless the chain does not go on from there. */
export async function readOn(db: Db, from: Link, hear: (link: Link, news: () => News[]) => void) {
  for (let last = from, isFull = true; isFull;) {
    const { rows } = await sql<Link & { previous: string; data: string }>`
      select seq, id, previous, case when seq > ${last.seq} then data end as data
      from bulletins where seq >= ${last.seq} order by seq limit ${sql.lit(PAGE)}`.execute(db);
    const [first] = rows;
    if (first && first.seq > last.seq + 1) return 'missed' satisfies Break;
    if (first?.id !== last.id && first?.previous !== last.id) return 'forked' satisfies Break;
    for (const { seq, id, data } of rows) {
      if (seq === last.seq) continue;
      last = { seq, id };
      hear(last, () => JSON.parse(data));
    }
    isFull = rows.length === PAGE;
  }
  return undefined;
}

/** The newest always stays. */
export const trim = (db: Db) =>
  sql`delete from bulletins where seq < (
    select coalesce(
      (select seq from bulletins where at > now() - ${sql.lit(`${KEEP_SECONDS} seconds`)}::interval order by seq limit 1),
      (select max(seq) from bulletins)))`.execute(db);

/** Calls `wake` with the id of each commit. Some are missed while the connection is down, so it is only a hint. */
export async function listen(address: Address, wake: (id?: string) => void, signal: AbortSignal): Promise<void> {
  for (let failures = 0; !signal.aborted; await pause(backoffMs(failures++), signal)) {
    const client = new pg.Client(clientOptions(address));
    const leave = () => client.connection.stream.destroy();
    const ended = new Promise<void>((resolve) => client.on('error', () => resolve()).on('end', resolve));
    signal.addEventListener('abort', leave);
    try {
      await client.on('notification', ({ payload }) => wake(payload)).connect();
      await client.query(`listen "${address.schema}"`);
      failures = 0;
      wake();
      await ended;
    } catch {
      // The store's own reads meet the same outage, and report it.
    }
    signal.removeEventListener('abort', leave);
    leave();
  }
}
