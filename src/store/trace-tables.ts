import type { Generated } from 'kysely';
import { index } from './schema.js';
import type { Db } from './tables.js';

export interface TraceTables {
  /** What each audited party saw, numbered in ledger order. `ends` is 1 on a step that only archived its contract. */
  steps: { seq: Generated<number>; viewer: string; trace_id: string; contract_id: string; ends: number; data: string };
}

export async function createTraceTables(db: Db): Promise<void> {
  let steps = db.schema.createTable('steps').addColumn('seq', 'integer', (column) => column.primaryKey());
  const columns = { viewer: 'text', trace_id: 'text', contract_id: 'text', ends: 'integer', data: 'text' } as const;
  for (const [name, type] of Object.entries(columns)) steps = steps.addColumn(name, type, (column) => column.notNull());
  await steps.execute();
  await index(db, 'steps', ['viewer', 'trace_id', 'seq']).execute();
  await index(db, 'steps', ['viewer', 'contract_id', 'ends']).unique().execute();
}
