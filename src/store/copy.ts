/** Moves a SQLite store's rows into a new PostgreSQL one. */
import { sql } from 'kysely';
import type { Db } from './tables.js';

/** The first is made with the tables, and triggers fill the second. */
const LEFT_OUT = ['migrations', 'task_counts'];
/** A row may hold megabytes. */
const ROWS = 100;

export async function copyStore(from: Db, to: Db): Promise<void> {
  const names = (await from.introspection.getTables())
    .map(({ name }) => name)
    .filter((name) => !LEFT_OUT.includes(name));
  // Triggers add to the totals as tasks go in, and the stored totals then replace them.
  for (const name of names.sort((a, b) => Number(b === 'tasks') - Number(a === 'tasks'))) {
    const table = sql.table(name);
    await sql`delete from ${table}`.execute(to);
    for (let after = 0; ;) {
      const { rows } = await sql<{ copied: number }>`
        select rowid as copied, * from ${table} where rowid > ${after} order by rowid limit ${ROWS}`.execute(from);
      if (rows.length === 0) break;
      after = rows.at(-1)?.copied ?? after;
      await to
        .insertInto(name as never)
        .values(rows.map(({ copied: _copied, ...row }) => row) as never)
        .execute();
    }
  }
  for (const name of ['outbox', 'audit', 'steps']) {
    await sql`select setval(pg_get_serial_sequence(${name}, 'seq'), max(seq)) from ${sql.table(name)}`.execute(to);
  }
}
