import type { Schema } from './schema.js';

export interface MandateTables {
  /** What a mandate, or a key in one day, has used. `units` is a whole number that may not fit in 64 bits. */
  spending: { account: string; uses: number; units: string };
  /** One row: when the counting began, in seconds. */
  spending_start: { since: number };
  /** What each open task has taken from those accounts. */
  reservations: { task_id: string; data: string };
}

export async function createMandateTables({ db, table }: Schema): Promise<void> {
  await table('spending', ['account'], { account: 'text', uses: 'bigint', units: 'text' });
  await table('spending_start', ['since'], { since: 'bigint' });
  await table('reservations', ['task_id'], { task_id: 'text', data: 'text' });
  await db
    .insertInto('spending_start')
    .values({ since: Math.floor(Date.now() / 1000) })
    .execute();
}
