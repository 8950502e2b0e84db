/** Makes tables and indexes that behave alike on both databases. */
import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import type { Db } from './tables.js';

export type Dialect = 'sqlite' | 'postgres';

/** `serial` numbers the rows, and is the table's key. */
type ColumnType = 'text' | 'integer' | 'bigint' | 'serial';

const TYPES: Record<Dialect, Record<ColumnType, string>> = {
  sqlite: { text: 'text', integer: 'integer', bigint: 'bigint', serial: 'integer primary key autoincrement' },
  postgres: { text: 'text collate "C"', integer: 'integer', bigint: 'bigint', serial: 'bigserial primary key' },
};

export const MAX_KEY_LENGTH = 320;

/** For an indexed column whose text others choose. PostgreSQL refuses a long key, which would stop a feed for good. */
export const asKey = (text: string): string =>
  text.length <= MAX_KEY_LENGTH ? text : text.slice(0, 256) + createHash('sha256').update(text).digest('hex');

export type Schema = ReturnType<typeof schemaOf>;

export function schemaOf(db: Db, dialect: Dialect) {
  const run = (statement: string) => sql.raw(statement).execute(db);

  /** A column whose name ends in `?` may be null. */
  function table(name: string, key: string[], columns: Record<string, ColumnType>) {
    let builder = db.schema.createTable(name);
    for (const [column, type] of Object.entries(columns)) {
      const mayBeNull = column.endsWith('?');
      builder = builder.addColumn(column.replace('?', ''), sql.raw(TYPES[dialect][type]), (c) =>
        mayBeNull ? c : c.notNull(),
      );
    }
    return (key.length > 0 ? builder.addPrimaryKeyConstraint(`${name}_key`, key as never[]) : builder).execute();
  }

  const index = (name: string, columns: string[]) =>
    db.schema
      .createIndex(`${name}_by_${columns.join('_')}`)
      .on(name)
      .columns(columns);

  /** `body` is SQL statements over `old` and `new`. */
  async function trigger(name: string, event: string, when: string, body: string): Promise<void> {
    const head = `create trigger ${name} after ${event} for each row when (${when})`;
    if (dialect === 'sqlite') return void (await run(`${head} begin ${body} end`));
    await run(`create function ${name}() returns trigger language plpgsql as $$ begin ${body} return null; end $$`);
    await run(`${head} execute function ${name}()`);
  }

  return { db, dialect, run, table, index, trigger };
}
