import { CantonA2AError, messageOf } from '../util/errors.js';
import { excerpt, isObject, type JsonObject } from '../util/json.js';
import { connectionProblem, type Tls } from '../util/tls.js';
import type { TokenSource } from '../util/tokens.js';

export type LedgerErrorKind =
  /** Trying again may work. A submission may have committed, so it must keep its command id. */
  | 'transient'
  /** This command id has committed before. */
  | 'duplicate'
  /** Something that the command names is gone or unknown, such as a contract that has been replaced. */
  | 'stale'
  | 'unauthorized'
  | 'pruned'
  /** This attempt did not commit, and the same commands never will. */
  | 'rejected';

export class LedgerError extends CantonA2AError {
  override readonly name = 'LedgerError';

  constructor(
    readonly kind: LedgerErrorKind,
    message: string,
    /** Canton's error id, where Canton answered. */
    readonly ledgerCode?: string,
  ) {
    super(kind === 'rejected' || kind === 'stale' ? 'conflict' : 'unavailable', message);
  }
}

export const unreachable = (error: unknown): LedgerError =>
  error instanceof LedgerError
    ? error
    : new LedgerError('transient', `The ledger cannot be reached: ${messageOf(error)}`);

/** Why a call or a stream failed. A token that was to blame is not used again. */
export function failureOf(cause: unknown, tokens: TokenSource | undefined, tls: Tls | undefined): LedgerError {
  const error = unreachable(cause instanceof CantonA2AError ? cause : connectionProblem(cause, tls));
  if (error.kind === 'unauthorized' || error.ledgerCode === 'ACCESS_TOKEN_EXPIRED') tokens?.discard();
  return error;
}

/** Canton files these as rejections, but they tell of an outage, which ends with no change to the commands. */
const OUTAGES = [
  'NOT_CONNECTED_TO_ANY_SYNCHRONIZER',
  'NOT_CONNECTED_TO_SYNCHRONIZER',
  'NOT_CONNECTED_TO_ALL_CONTRACT_SYNCHRONIZERS',
  'PARTY_ALLOCATION_WITHOUT_CONNECTED_SYNCHRONIZER',
  'SUBMISSION_SYNCHRONIZER_NOT_READY',
  'SYNCHRONIZER_WITHOUT_MEDIATOR',
  'UNABLE_TO_GET_TOPOLOGY_SNAPSHOT',
  'UNABLE_TO_GET_STATIC_PARAMETERS',
  'PARTY_CURRENTLY_ONBOARDING',
  'SEQUENCER_SUBMISSION_AFTER_UPGRADE_TIME',
  'SEQUENCER_NOT_ENOUGH_TRAFFIC_CREDIT',
  'OUTDATED_TRAFFIC_COST',
];

/** A contract is archived or on the move, which the API does not show yet. A later attempt finds out which. */
const AHEAD_OF_API = ['UNKNOWN_CONTRACT_SYNCHRONIZER', 'UNKNOWN_CONTRACT_SYNCHRONIZERS'];

const KIND_BY_CODE: Record<string, LedgerErrorKind> = {
  ...Object.fromEntries([...OUTAGES, ...AHEAD_OF_API].map((code) => [code, 'transient'])),
  DUPLICATE_COMMAND: 'duplicate',
  PARTICIPANT_PRUNED_DATA_ACCESSED: 'pruned',
};

/** Canton's error categories. Those not listed are transient, or leave the outcome unknown. */
const KIND_BY_CATEGORY: Record<number, LedgerErrorKind> = {
  6: 'unauthorized',
  7: 'unauthorized',
  8: 'rejected',
  9: 'rejected',
  10: 'rejected',
  11: 'stale',
};

const GRPC_PERMISSION_DENIED = 7;
const GRPC_UNAUTHENTICATED = 16;
const ASSERTION = /AssertionFailed \(error category \d+\): (.*)/s;
/** Canton reports a JSON value of the wrong type as its own failure. Only the exception tells the two apart. */
const UNREADABLE_VALUE = /ujson\.Value\$InvalidData|DateTimeParseException|Exception: Unexpected case/;

/** How a gRPC status from Canton words its error id, category, correlation id and cause. */
const STATUS_TEXT = /^(?:[A-Z_]+: )?([A-Z][A-Z_\d]*)\((\d+),[^)]*\): (.*)/s;
const UNKNOWN_TO_V1 = /(Cannot|Could not) resolve (any )?template ?ID/i;

const isV1Error = (body: JsonObject): boolean => Array.isArray(body.errors) && typeof body.status === 'number';

export const isCantonError = (body: unknown): boolean =>
  isObject(body) && (('code' in body && 'errorCategory' in body) || isV1Error(body));

export const unknownToV1 = (detail: string): LedgerError =>
  new LedgerError(
    'stale',
    `The participant lacks a template. Upload the canton-a2a DARs to it. (${excerpt(detail, 500)})`,
    'PACKAGE_NAMES_NOT_FOUND',
  );

/** JSON API v1 gives some of Canton's errors as text alone, and answers a bad token with HTTP 500. */
function fromV1({ errors, status, ledgerApiError }: JsonObject): LedgerError {
  const text = String(errors);
  const [, code, errorCategory, cause] = STATUS_TEXT.exec(text) ?? [];
  const grpcCodeValue = isObject(ledgerApiError) ? ledgerApiError.code : undefined;
  if (code) return toLedgerError({ code, errorCategory, cause });
  if (grpcCodeValue === GRPC_UNAUTHENTICATED) return fromStatus(401, text);
  return UNKNOWN_TO_V1.test(text) ? unknownToV1(text) : fromStatus(Number(status), text);
}

/** Reads an error reply, or an error frame of a stream (which has no HTTP status). */
export function toLedgerError(body: unknown, status?: number): LedgerError {
  if (!isObject(body) || !isCantonError(body)) return fromStatus(status, String(body));
  if (isV1Error(body)) return fromV1(body);
  const code = String(body.code);
  const cause = String(body.cause);
  // Canton hides the cause of these, and logs it under the correlation id.
  if (body.grpcCodeValue === GRPC_UNAUTHENTICATED || body.grpcCodeValue === GRPC_PERMISSION_DENIED) {
    const hint =
      body.grpcCodeValue === GRPC_UNAUTHENTICATED
        ? 'The token is missing, wrong or expired, or lives longer than the participant allows (5 minutes by default).'
        : 'The ledger user probably lacks the right to act or read as the party, or to administer the participant.';
    const reference = body.correlationId ?? body.traceId;
    return new LedgerError(
      'unauthorized',
      `The ledger refused access. ${hint} Its log has more under ${reference}.`,
      code,
    );
  }
  const context = isObject(body.context) ? body.context : {};
  if (code === 'LEDGER_API_INTERNAL_ERROR' && UNREADABLE_VALUE.test(String(context.throwableO))) {
    return new LedgerError('rejected', excerpt(`A value does not fit its Daml type: ${cause}`, 1000), code);
  }
  const kind = KIND_BY_CODE[code] ?? KIND_BY_CATEGORY[Number(body.errorCategory)] ?? 'transient';
  const parties = context.unknownInformees ? ` Unknown: ${context.unknownInformees}` : '';
  return new LedgerError(kind, excerpt(ASSERTION.exec(cause)?.[1] ?? `${code}: ${cause}${parties}`, 1000), code);
}

/** A reply from the HTTP layer or a proxy, which never reached the Ledger API. */
function fromStatus(status: number | undefined, text: string): LedgerError {
  const message = `The ledger answered HTTP ${status}: ${excerpt(text, 300)}`;
  if (status === 401 || status === 403) return new LedgerError('unauthorized', message);
  return new LedgerError(status === 400 || status === 413 ? 'rejected' : 'transient', message);
}
