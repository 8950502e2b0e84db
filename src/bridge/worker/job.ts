import type { TypeId } from '../../ledger/ledger.js';
import type { JsonObject } from '../../util/json.js';
import type { Conversation } from '../conversation.js';
import type { Lane } from '../courier.js';
import type { Failure, Header, Metrics } from '../model.js';
import type { Message } from '../protocol.js';

export type Phase =
  /** An earlier store may have run it, so only the operator can let it go on. */
  | 'held'
  /** The agent has certainly not been called. */
  | 'queued'
  /** The agent may have been called. */
  | 'running'
  /** The agent waits for the caller. */
  | 'parked'
  /** Its verdict is on the way to the ledger. */
  | 'closing'
  | 'done';

/** A further message from the caller. It keeps only its hash once the ledger has been told its fate. */
export interface JobTurn {
  hash: string;
  message?: Message;
  /** It may have reached the agent. */
  sent?: boolean;
}

/** Everything that the worker knows of one request. */
export interface Job {
  id: string;
  /** The agent's party. */
  party: string;
  agentId: string;
  consumer: string;
  traceId: string;
  createdAt: string;
  phase: Phase;
  /** Absent on a request that implements only the standard's interface. */
  header?: Header;
  template: TypeId;
  /** The request, while it is active. */
  contract?: { id: string; inProgress: boolean };
  input?: JsonObject;
  turns: JobTurn[];
  cancelAsked?: boolean;
  /** The agent's own id for the task. */
  upstreamId?: string;
  /** The time that the agent has worked, up to `since`: when the job last began to run or to wait. */
  workedMs: number;
  since: number;
  /** What the progress notes add up to. */
  told?: Conversation;
  notes: { written: number; seen: number; bytes: number };
  /** It was under way in a store that was then restored, so neither side's story of it can be taken up. */
  restored?: true;
  recordId?: string;
  /** Why the operator should look at it. */
  flag?: string;
  /** What the agent answered, where the ledger did not get it. */
  kept?: unknown;
}

export type Verdict = { metrics: Required<Metrics> } & (
  | { outcome: 'Success' | 'Partial'; result: JsonObject }
  | { outcome: 'Failure'; failure: Failure }
);

export type Intent =
  /** Also marks the request as in progress. With no events, it does only that. */
  | { kind: 'progress'; number: number; events?: string }
  /** `unfunded`: the token would not take part, so the record goes without it. */
  | { kind: 'close'; verdict: Verdict; unfunded?: true; failingSince?: number };

export const laneOf = ({ party, consumer }: Job): Lane => ({ id: `${party} for ${consumer}`, party });

/** Not a number, where the request has none. */
export const deadlineOf = ({ header }: Job): number => Date.parse(header?.ticket.deadline ?? '');

/** A finished job stays for ever, so that its id never runs again, and so it keeps only what an operator needs. */
export function finish(job: Job): void {
  Object.assign(job, { phase: 'done', contract: undefined, told: undefined, turns: [] });
  if (!job.flag) job.input = undefined;
}

export const LIVE_PHASES: Phase[] = ['queued', 'running', 'parked'];

export const isLive = ({ phase }: Job): boolean => LIVE_PHASES.includes(phase);

/** Leaves out the time that the job waited for its caller. Nothing, where the agent was never called. */
export const workedMsOf = ({ phase, workedMs, since }: Job): number | undefined =>
  phase === 'queued' ? undefined : workedMs + (phase === 'running' ? Math.max(0, Date.now() - since) : 0);
