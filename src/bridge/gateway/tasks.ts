/** Where tasks are kept and watched. */
import { LRUCache } from 'lru-cache';
import { prepared } from '../../store/prepared.js';
import { asKey } from '../../store/schema.js';
import type { Db, Store, Tx } from '../../store/store.js';
import type { Tables } from '../../store/tables.js';
import type { Capabilities } from '../capabilities.js';
import { State, type StreamResponse } from '../protocol.js';
import type { Moment } from './editor.js';
import { fold, type Step } from './fold.js';
import { type GatewayTask, statusOf } from './task.js';

export interface Change {
  task: GatewayTask;
  events: StreamResponse[];
}

/** Runs in the write that makes the change, so that what it stores is never lost or early. It may add to the task. */
export type ChangeHook = (tx: Tx, change: Change) => Promise<void>;

type Row = Tables['tasks'];

const selectBy = (column: 'id' | 'contract_id') =>
  prepared((db, { value }: { value: string }) => db.selectFrom('tasks').select('data').where(column, '=', value));
const SELECT = { id: selectBy('id'), contract_id: selectBy('contract_id') };
const insert = prepared((db, row: Row) => db.insertInto('tasks').values(row));
const update = prepared((db, { id, ...row }: Omit<Row, 'consumer' | 'owner' | 'context_id'>) =>
  db.updateTable('tasks').set(row).where('id', '=', id),
);

export async function findTask(db: Db, column: 'id' | 'contract_id', value: string): Promise<GatewayTask | undefined> {
  const row = await SELECT[column](db, { value });
  return row && JSON.parse(row.data);
}

/** Callers poll, and parsing a large task again would cost as much as sending it. */
const POLLED = { maxSize: 16 * 1024 * 1024, max: 1000 };

export type Tasks = ReturnType<typeof createTasks>;

export function createTasks(store: Store, capabilities: Capabilities, onChange?: ChangeHook) {
  const watchers = new Map<string, Set<(change: Change) => void>>();
  const polled = new LRUCache<string, GatewayTask>(POLLED);
  let changes = 0;

  function forget(id: string): void {
    changes++;
    polled.delete(id);
  }

  /** For reading alone. A replica keeps none, since it hears of another's write only after that one's caller has. */
  async function read(id: string): Promise<GatewayTask | undefined> {
    const [known, before] = [polled.get(id), changes];
    const row = known ? undefined : await SELECT.id(store.db, { value: id });
    if (!row) return known;
    const task = JSON.parse(row.data);
    if (!store.shared && changes === before) polled.set(id, task, { size: row.data.length });
    return task;
  }

  const changed = store.topic<Change>('task', (change) => {
    forget(change.task.id);
    for (const watcher of watchers.get(change.task.id) ?? []) watcher(change);
  });

  async function save(tx: Tx, task: GatewayTask, events: StreamResponse[] = []): Promise<void> {
    const isNew = task.version++ === 0;
    await onChange?.(tx, { task, events });
    const { id, consumer, owner, contextId } = task;
    const { state } = statusOf(task);
    if (state !== State.submitted) task.due = undefined;
    const row = {
      id,
      agent_id: asKey(task.agentId),
      state,
      due: task.due ?? null,
      updated_at: task.updatedAt,
      contract_id: task.contract?.id ?? null,
      may_have_run: Number(task.mayHaveRun ?? false),
      caller: task.caller ? asKey(task.caller.id) : null,
      subject: task.caller ? asKey(task.caller.subject) : null,
      traffic_cost: task.trafficCost ?? 0,
      fee: task.record && task.fee ? JSON.stringify(task.fee) : null,
      data: JSON.stringify(task),
    };
    await (isNew ? insert(tx.db, { ...row, consumer, owner, context_id: asKey(contextId) }) : update(tx.db, row));
    changed(tx, { task, events });
  }

  /**
   * Yields the task as it stands, with no events, then its changes. Those that a slow reader has missed come as one,
   * so that it holds their events and not a copy of the task for each. It ends when the signal fires.
   */
  async function* watch(id: string, signal: AbortSignal): AsyncGenerator<Change> {
    let waiting: { version: number; events: StreamResponse[] }[] = [];
    let latest: GatewayTask | undefined;
    let wake = () => {};
    const watcher = (change: Change) => {
      latest = change.task;
      waiting.push({ version: latest.version, events: change.events });
      wake();
    };
    const onAbort = () => wake();
    const others = watchers.get(id) ?? new Set();
    watchers.set(id, others.add(watcher));
    signal.addEventListener('abort', onAbort);
    try {
      const task = await findTask(store.db, 'id', id);
      if (!task) return;
      yield { task, events: [] };
      while (!signal.aborted) {
        if (waiting.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        const news = waiting.filter(({ version }) => version > task.version);
        waiting = [];
        if (latest && news.length > 0) yield { task: latest, events: news.flatMap(({ events }) => events) };
      }
    } finally {
      signal.removeEventListener('abort', onAbort);
      others.delete(watcher);
      if (others.size === 0) watchers.delete(id);
    }
  }

  return {
    get: (db: Db, id: string) => findTask(db, 'id', id),
    byContract: (db: Db, contractId: string) => findTask(db, 'contract_id', contractId),
    read,
    save,
    /** Its id stays, so that a late retry does not run again. */
    async delete({ db, afterCommit }: Tx, id: string): Promise<void> {
      await db.deleteFrom('tasks').where('id', '=', id).execute();
      await db.insertInto('deleted_tasks').values({ id }).execute();
      afterCommit(() => forget(id));
    },
    apply: (tx: Tx, task: GatewayTask, step: Step, moment: Moment = { at: new Date().toISOString() }) =>
      save(tx, task, fold(task, step, moment, capabilities)),
    watch,
  };
}
