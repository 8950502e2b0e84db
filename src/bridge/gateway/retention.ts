/** Deletes finished tasks for their age. The ledger keeps its own copy until the participant is pruned. */

import { prepared } from '../../store/prepared.js';
import type { Db, Store, Tx } from '../../store/store.js';
import { isTerminal, State } from '../protocol.js';
import type { Tasks } from './tasks.js';

const DAY_MS = 86_400_000;
const SWEEP_ROWS = 200;

const selectDeleted = prepared((db, { id }: { id: string }) =>
  db.selectFrom('deleted_tasks').select('id').where('id', '=', id),
);

export const wasDeleted = async (db: Db, id: string): Promise<boolean> =>
  (await selectDeleted(db, { id })) !== undefined;

/** A task stays while it may have run unrecorded, or while the ledger or a webhook is still owed something of it. */
export async function deleteOld(
  store: Store,
  tasks: Tasks,
  consumer: string,
  days: number,
  signal: AbortSignal,
): Promise<void> {
  const old = ({ db }: Pick<Tx, 'db'>) =>
    db
      .selectFrom('tasks')
      .select('id')
      .where('consumer', '=', consumer)
      .where('updated_at', '<', new Date(Date.now() - days * DAY_MS).toISOString())
      .where('state', 'in', Object.values(State).filter(isTerminal))
      .where('may_have_run', '=', 0)
      .where(({ not, exists, selectFrom, and }) =>
        and([
          not(exists(selectFrom('outbox').select('seq').whereRef('subject', '=', 'tasks.id'))),
          not(exists(selectFrom('pushes').select('version').whereRef('task_id', '=', 'tasks.id'))),
        ]),
      )
      .limit(SWEEP_ROWS)
      .execute();

  while (!signal.aborted && (await old(store)).length > 0) {
    await store.write(async (tx) => {
      for (const { id } of await old(tx)) await tasks.delete(tx, id);
    });
  }
}
