/** Decides what a failure proves. Whatever is not known to come before the agent's logic is 'unknown'. */
import { UpstreamError, type UpstreamErrorKind } from '../../bridge/upstream.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { excerpt, isObject } from '../../util/json.js';
import type { Redact } from './redact.js';

/** What the agent, or a proxy before it, answered instead of a result. */
export interface Fault {
  /** The HTTP status, or the one that a gRPC status stands for. */
  status?: number;
  /** The JSON-RPC code, which names the error in every binding. */
  code?: number;
  message?: string;
}

/** What a proxy says while the agent behind it is slow or restarting. */
const PASSING_STATUSES = [408, 502, 503, 504];

/** The agent, or a proxy before it, answered with an error or with nonsense. */
export class AnswerError extends UpstreamError {
  override readonly isFinal: boolean;

  constructor(
    kind: UpstreamErrorKind,
    message: string,
    cause?: unknown,
    readonly fault?: Fault,
  ) {
    super(kind, message, { cause });
    this.isFinal = kind !== 'undelivered' && !PASSING_STATUSES.includes(fault?.status ?? 200);
  }
}

/** The codes' names in `google.rpc.ErrorInfo`, which HTTP+JSON and gRPC send. */
const REASONS: Record<string, number> = {
  PARSE_ERROR: -32700,
  INVALID_REQUEST: -32600,
  METHOD_NOT_FOUND: -32601,
  INVALID_PARAMS: -32602,
  INTERNAL_ERROR: -32603,
  TASK_NOT_FOUND: -32001,
  TASK_NOT_CANCELABLE: -32002,
  UNSUPPORTED_OPERATION: -32004,
  CONTENT_TYPE_NOT_SUPPORTED: -32005,
  INVALID_AGENT_RESPONSE: -32006,
  EXTENSION_SUPPORT_REQUIRED: -32008,
  VERSION_NOT_SUPPORTED: -32009,
};

export const codeOfReason = (reason: unknown): number | undefined =>
  typeof reason === 'string' && Object.hasOwn(REASONS, reason) ? REASONS[reason] : undefined;

const REFUSING_CODES = [-32700, -32600, -32601, -32602, -32002, -32005, -32008, -32009];
const REFUSING_STATUSES = [400, 402, 405, 406, 411, 413, 414, 415, 422, 431];
const UNDELIVERED_STATUSES = [401, 403, 404, 407, 429];

/** The official SDKs report these with the codes of a bad request, though the agent's logic has run by then. */
const AFTER_THE_WORK =
  /execution finished|in event doesn't match|ordering violation|received \w+ (before|after) |structured content|tools\/call result/i;
/** "Unsupported operation" is raised at any stage. These two come first. */
const BEFORE_THE_WORK = /terminal state|streaming .{0,40}not supported/i;

function kindOf({ status = 200, code, message = '' }: Fault, aboutTask: boolean): UpstreamErrorKind {
  if (status >= 500 || AFTER_THE_WORK.test(message)) return 'unknown';
  if (code === REASONS.TASK_NOT_FOUND) return aboutTask ? 'lost' : 'unknown';
  if (code === REASONS.UNSUPPORTED_OPERATION) return BEFORE_THE_WORK.test(message) ? 'refused' : 'unknown';
  if (code === REASONS.INTERNAL_ERROR || code === REASONS.INVALID_AGENT_RESPONSE) return 'unknown';
  // Some 0.3 servers give a missing task no code.
  if (status === 404 && aboutTask && /^task\b/i.test(message)) return 'lost';
  if (UNDELIVERED_STATUSES.includes(status)) return 'undelivered';
  if (code !== undefined) return REFUSING_CODES.includes(code) ? 'refused' : 'unknown';
  return REFUSING_STATUSES.includes(status) ? 'refused' : 'unknown';
}

const SUMMARIES: Record<UpstreamErrorKind, string> = {
  undelivered: 'The agent did not admit the call',
  refused: 'The agent refused the call',
  lost: 'The agent does not know the task',
  unknown: 'The agent answered with an error',
};

/** Only a refusal quotes the agent, as the caller needs the cause. Other errors tend to name the provider's insides. */
export function faultError(given: Fault, aboutTask: boolean, redact: Redact): UpstreamError {
  // Cut only afterwards, or half a secret would be left.
  const fault = { ...given, message: given.message && redact(given.message).slice(0, 2000) };
  const kind = kindOf(fault, aboutTask);
  const name = Object.keys(REASONS).find((reason) => REASONS[reason] === fault.code);
  const label = name ?? (fault.code === undefined ? fault.status && `status ${fault.status}` : `code ${fault.code}`);
  const words = kind === 'refused' && fault.message ? `: ${quote(fault.message)}` : '.';
  const cause = fault.message ? new Error(excerpt(fault.message, 1000)) : undefined;
  return new AnswerError(kind, `${SUMMARIES[kind]}${label ? ` (${label})` : ''}${words}`, cause, fault);
}

/** The agent may have been deployed anew, at another path or version. A caller's bad input suggests no such thing. */
export function suggestsNewCard(error: unknown): boolean {
  if (!(error instanceof AnswerError)) return error instanceof UpstreamError && error.kind === 'undelivered';
  const { status = 200, code } = error.fault ?? {};
  if (error.kind === 'lost') return false;
  if (error.kind === 'refused' && code === REASONS.UNSUPPORTED_OPERATION) return true;
  const moved = (status >= 300 && status < 400) || [401, 404, 405, 501].includes(status);
  return moved || code === REASONS.METHOD_NOT_FOUND || code === REASONS.VERSION_NOT_SUPPORTED;
}

const ADDRESS_OR_TOKEN = /\w+:\/\/\S+|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?|\b[a-z][\w.-]*:\d{2,5}\b|\bBearer \S+/gi;

export const quote = (words: string): string => excerpt(words, 500).replace(ADDRESS_OR_TOKEN, '[removed]');

export const badReply = (problem: string, cause?: unknown): UpstreamError =>
  new AnswerError('unknown', `The agent's reply is not valid: ${problem}`, cause);

export const unreachable = (cause: unknown): UpstreamError =>
  new UpstreamError('undelivered', 'The agent could not be reached.', { cause });

export const brokenOff = (cause: unknown, signal: AbortSignal): UpstreamError =>
  new UpstreamError(
    'unknown',
    signal.aborted
      ? 'The call was stopped before the agent had answered.'
      : 'The connection to the agent broke before it had answered.',
    { cause },
  );

export function assertNotStopped(signal: AbortSignal): void {
  if (!signal.aborted) return;
  throw new UpstreamError('undelivered', 'The call was stopped before it was sent.', { cause: signal.reason });
}

/** For a failure while a reply is being read. */
export function readError(error: unknown, signal: AbortSignal): UpstreamError {
  if (error instanceof UpstreamError) return error;
  return error instanceof CantonA2AError ? badReply(error.message) : brokenOff(error, signal);
}

/** For the operator, so it names the address and the cause. */
export function noAnswer({ origin }: URL, error: unknown): CantonA2AError {
  const reason = messageOf(error instanceof Error ? (error.cause ?? error) : error);
  return new CantonA2AError('unavailable', `No answer from ${origin}: ${excerpt(reason, 600)}`);
}

/** Reads a JSON-RPC error, a `google.rpc.Status` (1.0) or a bare `{ code, message }` (0.3). */
export function faultOf(status: number, body: unknown): Fault {
  const outer = isObject(body) ? body : {};
  const { code, message, details } = isObject(outer.error) ? outer.error : outer;
  const reason = Array.isArray(details) ? details.find((detail) => detail?.reason)?.reason : undefined;
  // Only a status line proves that a call was turned away. After a 200, a 429 may be that of the agent's own model.
  const number = typeof code === 'number' && code !== status ? code : undefined;
  return {
    status,
    code: outer.jsonrpc ? number : (codeOfReason(reason) ?? number),
    message: typeof message === 'string' ? message : undefined,
  };
}
