import type { JsonObject } from '../util/json.js';
import type { Message, StreamResponse, Task } from './protocol.js';

/** Who a call is for. The agent is told both. */
export interface CallContext {
  consumer: string;
  traceId: string;
  /** From the caller's SendMessage request. */
  metadata?: JsonObject;
  acceptedOutputModes?: string[];
  /** The worker sets every time limit, through this. */
  signal: AbortSignal;
}

/**
 * The institution's own agent, as the worker sees it, whatever protocol it speaks. Each method fails with an
 * `UpstreamError`, and none ever sends a message twice.
 */
export interface Upstream {
  /**
   * Sends a message and yields what follows, the task's id as early as the agent gives it. It ends after a plain
   * message, a terminal state or an interruption. For a further turn (`message.taskId` is set), the interruption
   * that the turn answers is not yielded again.
   */
  send(message: Message, context: CallContext): AsyncIterable<StreamResponse>;
  /** Yields the task as it stands, then what follows, up to a terminal state or an interruption. */
  follow(taskId: string, context: CallContext): AsyncIterable<StreamResponse>;
  /** Resolves to the task as the agent reports it afterwards. */
  cancel(taskId: string, context: CallContext): Promise<Task>;
  close(): Promise<void>;
}

export type UpstreamErrorKind =
  /** The call certainly did not reach the agent's logic, and a later one may. */
  | 'undelivered'
  /** The agent certainly did not take the call up (bad parameters, say), and would refuse it again. */
  | 'refused'
  /** The agent does not know the task. */
  | 'lost'
  /** Anything else: the agent may have acted. */
  | 'unknown';

/** Its message goes on the ledger, so it holds no address and no secret. Those belong in `cause`. */
export class UpstreamError extends Error {
  override readonly name = 'UpstreamError';
  /** The agent itself answered with an error or with nonsense, so asking again is no use. */
  readonly isFinal: boolean = false;

  constructor(
    readonly kind: UpstreamErrorKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
