/** Where jobs are kept and found. */
import type { Db, Store, Tx } from '../../store/store.js';
import type { Job, Phase } from './job.js';

export type Jobs = ReturnType<typeof createJobs>;

/** `onSaved` hears of each change once it is durable. */
export function createJobs(store: Store, onSaved: (job: Job) => void) {
  const saved = store.topic('job', onSaved);

  async function find(db: Db, column: 'id' | 'contract_id', value: string): Promise<Job | undefined> {
    const row = await db.selectFrom('jobs').select('data').where(column, '=', value).executeTakeFirst();
    return row && JSON.parse(row.data);
  }

  async function save(tx: Tx, job: Job, isNew = false): Promise<void> {
    const row = {
      phase: job.phase,
      contract_id: job.contract?.id ?? null,
      flagged: Number(job.flag !== undefined),
      data: JSON.stringify(job),
    };
    await (isNew
      ? tx.db.insertInto('jobs').values({ id: job.id, party: job.party, ...row })
      : tx.db.updateTable('jobs').set(row).where('id', '=', job.id)
    ).execute();
    saved(tx, job);
  }

  return {
    get: (db: Db, id: string) => find(db, 'id', id),
    byContract: (db: Db, contractId: string) => find(db, 'contract_id', contractId),
    save,
    /** One at a time, so that a backlog is never in memory at once. */
    async *inPhases(db: Db, party: string, phases: Phase[]): AsyncGenerator<Job> {
      const ids = db.selectFrom('jobs').select('id').where('party', '=', party).where('phase', 'in', phases);
      for (const { id } of await ids.execute()) {
        const job = await find(db, 'id', id);
        if (job) yield job;
      }
    },
    async flagged(db: Db, after: string, limit: number): Promise<Job[]> {
      const flagged = db.selectFrom('jobs').where((row) => row('flagged', '=', row.lit(1)));
      const rows = await flagged.select('data').where('id', '>', after).orderBy('id').limit(limit).execute();
      return rows.map((row) => JSON.parse(row.data));
    },
  };
}
