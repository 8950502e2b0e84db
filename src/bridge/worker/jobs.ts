/** Where jobs are kept and found. */
import { prepared } from '../../store/prepared.js';
import type { Db, Store, Tx } from '../../store/store.js';
import type { Tables } from '../../store/tables.js';
import type { Job, Phase } from './job.js';

export type Jobs = ReturnType<typeof createJobs>;

type Row = Tables['jobs'];

const selectBy = (column: 'id' | 'contract_id') =>
  prepared((db, { value }: { value: string }) => db.selectFrom('jobs').select('data').where(column, '=', value));
const SELECT = { id: selectBy('id'), contract_id: selectBy('contract_id') };
const insert = prepared((db, row: Row) => db.insertInto('jobs').values(row));
const update = prepared((db, { id, ...row }: Omit<Row, 'party'>) =>
  db.updateTable('jobs').set(row).where('id', '=', id),
);

/** `onSaved` hears of each change once it is durable. */
export function createJobs(store: Store, onSaved: (job: Job) => void) {
  const saved = store.topic('job', onSaved);

  async function find(db: Db, column: 'id' | 'contract_id', value: string): Promise<Job | undefined> {
    const row = await SELECT[column](db, { value });
    return row && JSON.parse(row.data);
  }

  async function save(tx: Tx, job: Job, isNew = false): Promise<void> {
    const row = {
      id: job.id,
      phase: job.phase,
      contract_id: job.contract?.id ?? null,
      flagged: Number(job.flag !== undefined),
      data: JSON.stringify(job),
    };
    await (isNew ? insert(tx.db, { ...row, party: job.party }) : update(tx.db, row));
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
