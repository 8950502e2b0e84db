/** What only a shared store has. */
import type { Schema } from './schema.js';

export interface ReplicaTables {
  /** The replicas that take work. `expires` is in milliseconds, by the database's clock. */
  replicas: { id: string; expires: number };
  /** A `pool` is a set of leases of which only so many may be held. */
  leases: { name: string; holder: string; pool: string };
  /** The calls that replicas have allowed each key, for its rate. */
  permits: { id: string; at: number; calls: number };
}

export async function createReplicaTables({ run, table, index }: Schema): Promise<void> {
  await run(`create table bulletins (
    seq bigint primary key, id text not null, previous text not null, at timestamptz not null, data text not null)`);
  await table('replicas', ['id'], { id: 'text', expires: 'bigint' });
  await table('leases', ['name'], { name: 'text', holder: 'text', pool: 'text' });
  await table('permits', ['id', 'at'], { id: 'text', at: 'bigint', calls: 'bigint' });
  await index('permits', ['at']).execute();
}
