/** Makes a store safe that has gone back in time. What it shows as waiting may since have been done, or called off. */
import { dropValue } from '../store/epochs.js';
import type { Db } from '../store/store.js';
import { UNKNOWN } from './cursor.js';
import type { Intent } from './gateway/courier.js';
import type { Job } from './worker/job.js';
import { LIVE_PHASES } from './worker/job.js';

const HELD =
  'The store was restored, and this request may have run since. Check with the agent, then release or decline it.';

async function holdJobs(db: Db): Promise<void> {
  for (const { id } of await db.selectFrom('jobs').select('id').where('phase', 'in', LIVE_PHASES).execute()) {
    const { data } = await db.selectFrom('jobs').select('data').where('id', '=', id).executeTakeFirstOrThrow();
    const job: Job = JSON.parse(data);
    Object.assign(job, job.phase === 'queued' ? { phase: 'held', flag: HELD } : { phase: 'running', restored: true });
    const row = { phase: job.phase, flagged: Number(job.flag !== undefined), data: JSON.stringify(job) };
    await db.updateTable('jobs').set(row).where('id', '=', id).execute();
  }
}

/** Every batch is drafted again once the ledger has been read, which leaves out what the ledger shows as done. */
async function doubtRequests(db: Db): Promise<void> {
  await db.deleteFrom('batches').execute();
  for (const { seq } of await db.selectFrom('outbox').select('seq').execute()) {
    const { data } = await db.selectFrom('outbox').select('data').where('seq', '=', seq).executeTakeFirstOrThrow();
    const intent: Intent = JSON.parse(data);
    if (intent.kind === 'request') intent.restored = true;
    await db
      .updateTable('outbox')
      .set({ sent: 0, data: JSON.stringify(intent) })
      .where('seq', '=', seq)
      .execute();
  }
}

export async function recover(db: Db): Promise<void> {
  await db.updateTable('cursors').set({ since: UNKNOWN }).execute();
  await holdJobs(db);
  await doubtRequests(db);
  // A mandate may have been used since, and a registry's mirror may be ahead of its change feed.
  await db
    .updateTable('spending_start')
    .set({ since: Math.ceil(Date.now() / 1000) })
    .execute();
  await dropValue(db, 'changes');
}
