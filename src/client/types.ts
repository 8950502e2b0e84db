/** What the client takes and gives. It names no server module, so that a user's compiler needs none of their types. */
import type { Task as A2aTask, State } from '../bridge/protocol.js';
import type { CantonA2AError } from '../util/errors.js';

export interface ClientOptions {
  /** The server's address, with any path that it is mounted under. */
  url: string;
  /** An API key or an OIDC token. Without one, only public agents can be browsed. */
  key?: string | undefined;
  /** Where the server has several. */
  network?: string | undefined;
  /** Another of the key's parties. */
  as?: string | undefined;
  /** How long a call is tried again while the server is away or the key is over its rate. The default is 30. */
  retrySeconds?: number | undefined;
  /** Told of each failure that will be tried again. */
  onRetry?(error: CantonA2AError): void;
}

export interface Abortable {
  signal?: AbortSignal | undefined;
}

export interface AgentName {
  owner: string;
  agentId: string;
}

/** `AGENT_ID` where only one owner uses it, `OWNER/AGENT_ID`, or an agent from a list. */
export type AgentRef = string | AgentName;

export interface AgentQuery extends Abortable {
  /** Words to search for. */
  q?: string | undefined;
  owner?: string | undefined;
  skill?: string | undefined;
  tag?: string | undefined;
  /** Only the agents that the key may call, or only those that it may not. */
  granted?: boolean | undefined;
  /** The default is 100. */
  limit?: number | undefined;
}

export interface AgentSummary extends AgentName {
  name: string;
  description: string;
  version: string;
  network: string;
  cardUrl: string;
  callable: boolean;
  public: boolean;
  access: { granted: boolean; howToAsk?: string };
  tags: string[];
  skills: { id: string; name: string }[];
  terms: {
    maxRequestsPerDay: string;
    maxAmountPerRequest?: string;
    capCurrency?: string;
    feePerRequest: string;
    feeCurrency: string;
    latencyTargetMs?: string;
  };
}

export interface AgentDetail extends AgentSummary {
  skills: { id: string; name: string; description: string; inputSchema?: object; outputSchema?: object }[];
  trackRecord?: { records: number; outcomes: { success: number; partial: number; failure: number } };
}

/** A message has `text`, `data` or both. */
export interface Input {
  text?: string | undefined;
  /** Such as the input of a typed skill. Give decimals as strings. */
  data?: unknown;
  /** The same id gives the same task, and runs nothing again. By default it is random. */
  messageId?: string | undefined;
  /** Where several skills fit. */
  skillId?: string | undefined;
  /** The task whose question this answers. */
  taskId?: string | undefined;
  contextId?: string | undefined;
  traceId?: string | undefined;
  /** Goes to the agent with the message. */
  metadata?: Record<string, unknown> | undefined;
}

export interface WaitOptions extends Abortable {
  /** Told of each change while the task runs. */
  onProgress?(task: Task): void;
}

export interface TaskQuery extends Abortable {
  state?: State | undefined;
  contextId?: string | undefined;
  /** The default is 50. */
  limit?: number | undefined;
}

/** What the ledger says of a task. */
export interface LedgerFacts {
  traceId: string;
  requestId: string;
  recordId?: string;
  updateId?: string;
  outcome?: 'Success' | 'Partial' | 'Failure';
  metrics?: { latencyMs?: string; accuracyPct?: string; slaConformance: boolean };
  attested?: boolean;
  disputed?: boolean;
  feeOwed?: { amount: string; currency: string };
  feePaid?: { amount: string; currency: string };
  /** The task was cancelled or failed, and the agent may have acted all the same. */
  mayHaveRun?: boolean;
  cancelRequested?: boolean;
}

export type Task = A2aTask;

export interface ListedTask extends Task, AgentName {}

export interface Result {
  task: Task;
  facts: LedgerFacts;
  /** The answer's text parts. */
  text: string;
  /** The answer's first data part. A typed skill's result is here. */
  data?: unknown;
}

export interface Client {
  /** Lists or searches the agents that the key can see. */
  agents(query?: AgentQuery): Promise<AgentSummary[]>;
  agent(agent: AgentRef, options?: Abortable): Promise<AgentDetail>;
  /** Sends a message and waits. It fails with a `TaskError` unless the task completes. */
  call(agent: AgentRef, input: Input, options?: WaitOptions): Promise<Result>;
  /** Resolves once the gateway has stored the message. */
  send(agent: AgentRef, input: Input, options?: Abortable): Promise<Task>;
  /** Resolves when the task has ended, in whatever way, or needs its caller. */
  wait(taskId: string, options?: WaitOptions): Promise<Task>;
  task(taskId: string, options?: Abortable): Promise<Task>;
  /** Newest first, without history or artifacts. */
  tasks(query?: TaskQuery): Promise<ListedTask[]>;
  cancel(taskId: string, options?: Abortable): Promise<Task>;
  /** Attests the task's Service Record. */
  confirm(taskId: string, options?: Abortable): Promise<Task>;
  /** Disputes the task's Service Record. The reason goes on the ledger. */
  dispute(taskId: string, reason: string, options?: Abortable): Promise<Task>;
}
