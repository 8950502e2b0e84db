/** Where tasks are kept, found and watched. */
import { sql } from 'kysely';
import type { Db, Store, Tx } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Capabilities } from '../capabilities.js';
import type { AgentKey } from '../directory.js';
import type { State, StreamResponse } from '../protocol.js';
import type { Moment } from './editor.js';
import { fold, type Step } from './fold.js';
import { type GatewayTask, statusOf } from './task.js';

export interface Change {
  task: GatewayTask;
  events: StreamResponse[];
}

export interface TaskFilter {
  consumer?: string;
  agent?: AgentKey;
  /** Each as `keyOf` gives it. */
  agents?: string[];
  contextId?: string;
  state?: State;
  updatedSince?: string;
  mayHaveRun?: boolean;
  pageSize?: number;
  pageToken?: string;
}

export interface TaskPage {
  tasks: GatewayTask[];
  pageSize: number;
  totalSize: number;
  nextPageToken: string;
}

/** Runs in the write that makes the change, so that what it stores is never lost or early. It may add to the task. */
export type ChangeHook = (tx: Tx, change: Change) => Promise<void>;

const PAGE_SIZE = { usual: 50, most: 100 };

export async function findTask(db: Db, column: 'id' | 'contract_id', value: string): Promise<GatewayTask | undefined> {
  const row = await db.selectFrom('tasks').select('data').where(column, '=', value).executeTakeFirst();
  return row && JSON.parse(row.data);
}

export type Tasks = ReturnType<typeof createTasks>;

export function createTasks(store: Store, capabilities: Capabilities, onChange?: ChangeHook) {
  const watchers = new Map<string, Set<(change: Change) => void>>();

  async function save(tx: Tx, task: GatewayTask, events: StreamResponse[] = []): Promise<void> {
    const isNew = task.version++ === 0;
    await onChange?.(tx, { task, events });
    const { id, consumer, owner, contextId } = task;
    const row = {
      agent_id: task.agentId,
      state: statusOf(task).state,
      updated_at: task.updatedAt,
      contract_id: task.contract?.id ?? null,
      may_have_run: Number(task.mayHaveRun ?? false),
      caller: task.caller?.id ?? null,
      subject: task.caller?.subject ?? null,
      traffic_cost: task.trafficCost ?? 0,
      fee: task.record && task.fee ? JSON.stringify(task.fee) : null,
      data: JSON.stringify(task),
    };
    await (isNew
      ? tx.db.insertInto('tasks').values({ id, consumer, owner, context_id: contextId, ...row })
      : tx.db.updateTable('tasks').set(row).where('id', '=', id)
    ).execute();
    tx.afterCommit(() => {
      for (const watcher of watchers.get(id) ?? []) watcher({ task, events });
    });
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

  async function list(filter: TaskFilter): Promise<TaskPage> {
    const { consumer, agent, contextId, state, updatedSince, pageSize = PAGE_SIZE.usual, pageToken } = filter;
    if (!Number.isInteger(pageSize) || pageSize < 1 || pageSize > PAGE_SIZE.most) {
      throw new CantonA2AError('invalid', `pageSize must be a whole number from 1 to ${PAGE_SIZE.most}.`);
    }
    let matching = store.db.selectFrom('tasks');
    if (consumer) matching = matching.where('consumer', '=', consumer);
    if (agent) matching = matching.where('owner', '=', agent.owner).where('agent_id', '=', agent.agentId);
    if (filter.agents) matching = matching.where(sql<string>`owner || '/' || agent_id`, 'in', filter.agents);
    if (contextId) matching = matching.where('context_id', '=', contextId);
    if (state) matching = matching.where('state', '=', state);
    if (updatedSince) matching = matching.where('updated_at', '>=', updatedSince);
    if (filter.mayHaveRun) matching = matching.where((row) => row('may_have_run', '=', row.lit(1)));

    const after = pageToken ? readPageToken(pageToken) : undefined;
    const rest = after
      ? matching.where((row) => row(row.refTuple('updated_at', 'id'), '<', row.tuple(...after)))
      : matching;
    const newest = rest.select('data').orderBy('updated_at', 'desc').orderBy('id', 'desc');
    const rows = await newest.limit(pageSize + 1).execute();
    const { total } = await matching.select((row) => row.fn.countAll<number>().as('total')).executeTakeFirstOrThrow();
    const tasks: GatewayTask[] = rows.slice(0, pageSize).map((row) => JSON.parse(row.data));
    const last = rows.length > pageSize ? tasks.at(-1) : undefined;
    const nextPageToken = last ? Buffer.from(`${last.updatedAt} ${last.id}`).toString('base64url') : '';
    return { tasks, pageSize, totalSize: total, nextPageToken };
  }

  return {
    get: (db: Db, id: string) => findTask(db, 'id', id),
    byContract: (db: Db, contractId: string) => findTask(db, 'contract_id', contractId),
    save,
    apply: (tx: Tx, task: GatewayTask, step: Step, moment: Moment = { at: new Date().toISOString() }) =>
      save(tx, task, fold(task, step, moment, capabilities)),
    watch,
    list,
  };
}

function readPageToken(token: string): [string, string] {
  const [, updatedAt, id] = /^([\dTZ:.-]+) ([\da-f-]{36})$/.exec(Buffer.from(token, 'base64url').toString()) ?? [];
  if (!updatedAt || !id) throw new CantonA2AError('invalid', 'pageToken must be the nextPageToken of an earlier page.');
  return [updatedAt, id];
}
