import type { Generated } from 'kysely';
import type { Schema } from './schema.js';

export interface AccessTables {
  /** The keys that the admin made. `data` holds hashes, and never a key. */
  keys: { id: string; data: string };
  /** How often each key or token subject has called. */
  calls: { id: string; subject: string; calls: number; last_call: string };
  audit: { seq: Generated<number>; data: string };
}

export async function createAccessTables({ table }: Schema): Promise<void> {
  await table('keys', ['id'], { id: 'text', data: 'text' });
  await table('calls', ['id', 'subject'], { id: 'text', subject: 'text', calls: 'bigint', last_call: 'text' });
  await table('audit', [], { seq: 'serial', data: 'text' });
}
