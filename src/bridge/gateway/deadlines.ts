/** A task that no agent has started by its deadline is never started, and its caller is told. */
import { sql } from 'kysely';
import type { Store, Tx } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import { isObject } from '../../util/json.js';
import { schemaCheck } from '../../util/schemas.js';
import type { Outbox } from '../outbox.js';
import { EXTENSION_URI, type Message } from '../protocol.js';
import { type Intent, laneOf } from './courier.js';
import type { Tasks } from './tasks.js';

const checkTime = schemaCheck<string>('exchange.schema.json', 'deadline');

/** A worker that is up declines the request itself, which shows that nothing ran. This is its time to do so. */
const GRACE_MS = 60_000;
const SWEEP_ROWS = 200;

/** The caller may bring the deadline forward. */
export function deadlineOf(message: Message, mostSeconds: number): string {
  const ours = message.metadata?.[EXTENSION_URI];
  const given = isObject(ours) && ours.deadline != null ? Date.parse(checkTime(ours.deadline, 'deadline')) : undefined;
  const now = Date.now();
  if (given !== undefined && !(given > now)) {
    throw new CantonA2AError('invalid', `deadline must be later than now, which is ${new Date(now).toISOString()}.`);
  }
  return new Date(Math.min(given ?? Number.POSITIVE_INFINITY, now + mostSeconds * 1000)).toISOString();
}

export async function endOverdue(
  store: Store,
  tasks: Tasks,
  outbox: Outbox<Intent>,
  consumers: string[],
): Promise<void> {
  // The consumer is an expression here, so that the database goes by the index of what is due.
  const overdue = ({ db }: Pick<Tx, 'db'>) =>
    db
      .selectFrom('tasks')
      .select('id')
      .where('due', '<=', Date.now())
      .where(sql<string>`consumer || ''`, 'in', consumers)
      .limit(SWEEP_ROWS)
      .execute();

  async function end(tx: Tx, id: string): Promise<void> {
    const task = await tasks.get(tx.db, id);
    if (!task?.deadline) return;
    const lastCall = Date.parse(task.deadline) + GRACE_MS;
    if (task.stage === 'queued' && (await outbox.withdraw(tx, laneOf(task), id))) {
      return tasks.apply(tx, task, { kind: 'expired' });
    }
    task.due = Date.now() < lastCall ? lastCall : undefined;
    if (!task.due) await outbox.add(tx, laneOf(task), { subject: id, intent: { kind: 'expire' } });
    await tasks.save(tx, task);
  }

  while (consumers.length > 0 && (await overdue(store)).length > 0) {
    await store.write(async (tx) => {
      for (const { id } of await overdue(tx)) await end(tx, id);
    });
  }
}
