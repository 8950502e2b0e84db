import { sql } from 'kysely';
import { CantonA2AError } from '../util/errors.js';
import { createTables } from './format-1.js';
import { addOperations } from './format-2.js';
import { type Dialect, schemaOf } from './schema.js';
import type { Db } from './tables.js';

/** A store's format is the number of these that it has had. Append to the list; never edit a released one. */
const MIGRATIONS = [createTables, addOperations];

/** Runs inside one write transaction, so two processes that start together migrate once. True for a new store. */
export async function migrate(db: Db, dialect: Dialect): Promise<boolean> {
  await sql`create table if not exists migrations (version integer primary key)`.execute(db);
  const { rows } = await sql<{ version: number }>`select version from migrations`.execute(db);
  if (rows.length > MIGRATIONS.length) {
    throw new CantonA2AError(
      'conflict',
      `The store has format ${rows.length}, and this release knows up to ${MIGRATIONS.length}. Use a newer canton-a2a.`,
    );
  }
  for (const [done, migration] of MIGRATIONS.entries()) {
    if (done < rows.length) continue;
    await migration(schemaOf(db, dialect));
    await sql`insert into migrations values (${done + 1})`.execute(db);
  }
  return rows.length === 0;
}
