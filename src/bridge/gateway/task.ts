import type { TypeId } from '../../ledger/ledger.js';
import type { JsonObject } from '../../util/json.js';
import { type Conversation, emptyConversation } from '../conversation.js';
import type { AgentKey } from '../directory.js';
import type { Metrics, Outcome } from '../model.js';
import { isInterrupted, type Message, State, type Status } from '../protocol.js';

/** A further message from the caller. */
export interface Turn {
  /** Its idempotency key. */
  key: string;
  messageId: string;
  hash: string;
  onLedger?: boolean;
  fate?: 'delivered' | 'undelivered';
}

export interface Webhook {
  id: string;
  url: string;
  token?: string;
  authentication?: { scheme?: string; credentials?: string };
  /** The A2A version in which it was registered, and is called. */
  version: string;
}

export interface TimelineEntry {
  kind:
    | 'accepted'
    | 'requested'
    | 'in-progress'
    | 'progress'
    | 'turn'
    | 'cancel-asked'
    | 'recorded'
    | 'confirmed'
    | 'disputed'
    | 'canceled'
    | 'refused'
    | 'unreadable'
    | 'lost';
  at: string;
  updateId?: string;
  contractId?: string;
  detail?: string;
}

/** Fixed when the task begins. */
export interface TaskIdentity extends AgentKey {
  id: string;
  consumer: string;
  contextId: string;
  requestId: string;
  traceId: string;
  capability: string;
  inputHash?: string;
}

/** Everything that the gateway knows of one task. */
export interface GatewayTask extends TaskIdentity {
  /** `queued`: not yet seen on the ledger. `open`: its request is active. */
  stage: 'queued' | 'open' | 'closed';
  /** Counts the stored changes, so that a stream can tell which of them its snapshot holds. */
  version: number;
  createdAt: string;
  /** When the status last changed. */
  updatedAt: string;
  conversation: Conversation;
  timeline: TimelineEntry[];
  turns: Turn[];
  webhooks: Webhook[];
  lastNote: number;
  bytesSent: number;
  bytesReceived: number;
  /** The active request, then the active record. Only a `tracked` request can be asked to stop. */
  contract?: { id: string; template: TypeId; tracked: boolean };
  /** No agent starts it after this. `due` is when the gateway next acts on that. */
  deadline?: string;
  due?: number;
  cancel?: 'queued' | 'asked' | 'refused';
  record?: { id: string; updateId?: string; outcome: Outcome; metrics: Metrics; attested: boolean };
  dispute?: { id: string; by: string; reason: string };
  fee?: { amount: string; currency: string; paid?: true };
  payment?: { instrument: string; receiptId: string };
  /** The fee that a mandate or a spending policy allowed. The request is not sent at another. */
  agreedFee?: { amount: string; currency: string };
  mayHaveRun?: boolean;
  skill?: string;
  /** The key or token that began it. Absent on a task that was found on the ledger. */
  caller?: { id: string; subject: string };
  /** Its share of the traffic that the consumer's participant paid for, in bytes. */
  trafficCost?: number;
  /** What checks beside the bridge have to say. It is shown with the ledger's facts. */
  extras?: JsonObject;
}

export function newTask(identity: TaskIdentity, at: string, first?: Message): GatewayTask {
  return {
    ...identity,
    stage: 'queued',
    version: 0,
    createdAt: at,
    updatedAt: at,
    conversation: { ...emptyConversation(), history: first ? [first] : [] },
    timeline: [],
    turns: [],
    webhooks: [],
    lastNote: 0,
    bytesSent: 0,
    bytesReceived: 0,
  };
}

/** A question whose answer is on its way to the agent is no longer open, so the task shows as working. */
export function statusOf({ conversation: { status }, turns }: GatewayTask): Status {
  return isInterrupted(status.state) && turns.some((turn) => !turn.fate) ? { state: State.working } : status;
}
