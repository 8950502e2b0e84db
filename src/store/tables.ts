import type { Generated, Kysely } from 'kysely';
import type { AccessTables } from './access-tables.js';
import type { MandateTables } from './mandate-tables.js';
import type { ReplicaTables } from './replica-tables.js';
import type { TallyTables } from './tally-tables.js';
import type { TraceTables } from './trace-tables.js';

export type Db = Kysely<Tables>;

/** Columns are what queries filter on. The rest of a row is one JSON document, in `data`. */
export interface Tables extends AccessTables, MandateTables, ReplicaTables, TallyTables, TraceTables {
  /** How far each feed has read. `since` is the ledger end when this store first knew the feed. `mark` is an update's offset and id. */
  cursors: { feed: string; position: number; since: number; gap: number | null; mark: string | null };
  /** The role contracts and public listings that each of our parties can see. */
  directory: { viewer: string; contract_id: string; data: string };
  quotas: { contract_id: string; consumer: string; owner: string; quota_id: string };
  tasks: {
    id: string;
    consumer: string;
    owner: string;
    agent_id: string;
    context_id: string;
    state: string;
    updated_at: string;
    /** The task's active request or record. */
    contract_id: string | null;
    may_have_run: number;
    /** These four are for usage figures. `fee` is JSON, and is set once there is a record. */
    caller: string | null;
    subject: string | null;
    traffic_cost: number;
    fee: string | null;
    /** When its deadline must be acted on. */
    due: number | null;
    data: string;
  };
  /** Tasks that were deleted for their age. Their ids stay, so that a late retry does not run again. */
  deleted_tasks: { id: string };
  /** Each funded request. Its three contract ids become null as those contracts end, and `id` stays the escrow's. */
  escrows: {
    party: string;
    id: string;
    escrow_id: string | null;
    request_id: string | null;
    allocation_id: string | null;
    owner: string;
    instrument: string;
    expiry: number;
    /** When the gateway must release it. Null while that release is in the outbox. */
    due: number | null;
  };
  /** What must still be written to the ledger. `sent` marks the rows that are in their lane's batch. */
  outbox: { seq: Generated<number>; lane: string; party: string; subject: string; sent: number; data: string };
  /** The one submission that each lane may have in flight, stored before it is first sent. */
  batches: { lane: string; data: string };
  /** The notifications that each webhook is still owed, by the version of the task that caused them. */
  pushes: { task_id: string; webhook_id: string; version: number; data: string };
  jobs: { id: string; party: string; phase: string; contract_id: string | null; flagged: number; data: string };
  /** The agent's own id for each of a consumer's conversations. */
  contexts: { id: string; upstream_id: string };
  /** The agents that the operator put behind the worker with `expose`. */
  exposures: { agent_id: string; party: string; url: string; protocol: string };
  /** The last change to each agent that each audience saw, numbered per audience. `version` is empty after a removal. */
  changes: { audience: string; owner: string; agent_id: string; seq: number; version: string };
  /** The store's few values of its own, such as the random id by which another store's cursor is told from ours. */
  epochs: { name: string; id: string };
  /** One row for each request that a party can see, under its latest contract. `agent_id` is empty where it names none. */
  evidence: {
    viewer: string;
    contract_id: string;
    owner: string;
    agent_id: string;
    agent: string;
    at: string;
    data: string;
  };
  /** The registry's copy of each quota contract. `quota` is its owner and its id. */
  usage: { consumer: string; contract_id: string; quota: string; data: string };
}
