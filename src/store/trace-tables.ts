import type { Generated } from 'kysely';
import type { Schema } from './schema.js';

export interface TraceTables {
  /** What each audited party saw, numbered in ledger order. `ends` is 1 on a step that only archived its contract. */
  steps: { seq: Generated<number>; viewer: string; trace_id: string; contract_id: string; ends: number; data: string };
}

export async function createTraceTables({ table, index }: Schema): Promise<void> {
  const text = 'text';
  await table('steps', [], {
    seq: 'serial',
    viewer: text,
    trace_id: text,
    contract_id: text,
    ends: 'integer',
    data: text,
  });
  await index('steps', ['viewer', 'trace_id', 'seq']).execute();
  await index('steps', ['viewer', 'contract_id', 'ends']).unique().execute();
}
