import type { Generated } from 'kysely';
import { table } from './schema.js';
import type { Db } from './tables.js';

export interface AccessTables {
  /** The keys that the admin made. `data` holds hashes, and never a key. */
  keys: { id: string; data: string };
  /** How often each key or token subject has called. */
  calls: { id: string; subject: string; calls: number; last_call: string };
  audit: { seq: Generated<number>; data: string };
}

export async function createAccessTables(db: Db): Promise<void> {
  await table(db, 'keys', ['id'], { id: 'text', data: 'text' });
  await table(db, 'calls', ['id', 'subject'], { id: 'text', subject: 'text', calls: 'bigint', last_call: 'text' });
  await db.schema
    .createTable('audit')
    .addColumn('seq', 'integer', (column) => column.primaryKey().autoIncrement())
    .addColumn('data', 'text', (column) => column.notNull())
    .execute();
}
