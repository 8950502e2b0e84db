/** Finds and counts tasks. */
import { type SelectQueryBuilder, sql } from 'kysely';
import { prepared } from '../../store/prepared.js';
import { asKey } from '../../store/schema.js';
import type { Db } from '../../store/store.js';
import type { Tables } from '../../store/tables.js';
import { CantonA2AError } from '../../util/errors.js';
import type { AgentKey } from '../directory.js';
import { State } from '../protocol.js';
import type { GatewayTask } from './task.js';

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

const PAGE_SIZE = { usual: 50, most: 100 };

type Rows<Table extends keyof Tables> = SelectQueryBuilder<Tables, Table, object>;

const isRare = (state: State | undefined) => state !== undefined && state !== State.completed;

/** SQLite takes the index that matches most columns, however many rows it has. It takes none for an expression. */
const column = (name: string, isIndexed: boolean) =>
  isIndexed ? sql.ref<string>(name) : sql<string>`${sql.ref(name)} || ''`;

/** By the columns that tasks and their counts both have. */
function narrowed<Table extends 'tasks' | 'task_counts'>(db: Db, table: Table, filter: TaskFilter): Rows<Table> {
  const { consumer, agent, agents, state, contextId, mayHaveRun } = filter;
  const hasOwnIndex = Boolean(contextId || mayHaveRun);
  const byAgent = !hasOwnIndex && !isRare(state);
  let rows = db.selectFrom(table as 'task_counts');
  if (consumer) rows = rows.where(column('consumer', !hasOwnIndex), '=', consumer);
  if (agent)
    rows = rows
      .where(column('owner', byAgent), '=', agent.owner)
      .where(column('agent_id', byAgent), '=', asKey(agent.agentId));
  if (agents) rows = rows.where(sql<string>`owner || '/' || agent_id`, 'in', agents);
  if (state) rows = rows.where('state', '=', state);
  return rows as unknown as Rows<Table>;
}

/** It ignores `contextId`, `updatedSince` and `mayHaveRun`. */
async function countTasks(db: Db, filter: TaskFilter): Promise<number> {
  const sum = narrowed(db, 'task_counts', filter).select(({ fn }) => fn.sum<number | null>('tasks').as('total'));
  return (await sum.executeTakeFirstOrThrow()).total ?? 0;
}

export const countByState = (db: Db) =>
  db
    .selectFrom('task_counts')
    .select(({ fn }) => ['state', fn.sum<number>('tasks').as('tasks')])
    .groupBy('state')
    .execute();

const selectCount = prepared((db, key: Omit<Tables['task_counts'], 'tasks'>) =>
  db
    .selectFrom('task_counts')
    .select('tasks')
    .where((row) => row.and(key)),
);

/** A consumer's tasks that an agent has not started. */
export async function countWaiting(db: Db, consumer: string, { owner, agentId }: AgentKey): Promise<number> {
  return (await selectCount(db, { consumer, owner, agent_id: asKey(agentId), state: State.submitted }))?.tasks ?? 0;
}

export async function listTasks(db: Db, filter: TaskFilter): Promise<TaskPage> {
  const { contextId, state, updatedSince, mayHaveRun, pageSize = PAGE_SIZE.usual, pageToken } = filter;
  if (!Number.isInteger(pageSize) || pageSize < 1 || pageSize > PAGE_SIZE.most) {
    throw new CantonA2AError('invalid', `pageSize must be a whole number from 1 to ${PAGE_SIZE.most}.`);
  }
  let matching = narrowed(db, 'tasks', filter);
  // A partial index is used only where the query repeats its condition.
  if (isRare(state) && !contextId) matching = matching.where('state', '!=', sql.lit(State.completed));
  if (mayHaveRun) matching = matching.where('may_have_run', '=', sql.lit(1));
  if (contextId) matching = matching.where('context_id', '=', asKey(contextId));
  if (updatedSince) matching = matching.where('updated_at', '>=', updatedSince);

  const after = pageToken ? readPageToken(pageToken) : undefined;
  const rest = after
    ? matching.where((row) => row(row.refTuple('updated_at', 'id'), '<', row.tuple(...after)))
    : matching;
  const newest = rest.select('data').orderBy('updated_at', 'desc').orderBy('id', 'desc');
  const rows = await newest.limit(pageSize + 1).execute();
  const counting = matching.select(({ fn }) => fn.countAll<number>().as('total'));
  const total =
    contextId || updatedSince || mayHaveRun
      ? (await counting.executeTakeFirstOrThrow()).total
      : await countTasks(db, filter);
  const tasks: GatewayTask[] = rows.slice(0, pageSize).map((row) => JSON.parse(row.data));
  const last = rows.length > pageSize ? tasks.at(-1) : undefined;
  const nextPageToken = last ? Buffer.from(`${last.updatedAt} ${last.id}`).toString('base64url') : '';
  return { tasks, pageSize, totalSize: total, nextPageToken };
}

function readPageToken(token: string): [string, string] {
  const [, updatedAt, id] = /^([\dTZ:.-]+) ([\da-f-]{36})$/.exec(Buffer.from(token, 'base64url').toString()) ?? [];
  if (!updatedAt || !id) throw new CantonA2AError('invalid', 'pageToken must be the nextPageToken of an earlier page.');
  return [updatedAt, id];
}
