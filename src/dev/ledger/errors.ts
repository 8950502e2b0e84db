import { randomBytes } from 'node:crypto';

/** Canton's error categories, with the gRPC code and the HTTP status of each. */
const CATEGORIES = {
  contention: { errorCategory: 2, grpcCodeValue: 10, status: 409 },
  unauthenticated: { errorCategory: -1, grpcCodeValue: 16, status: 401 },
  denied: { errorCategory: -1, grpcCodeValue: 7, status: 403 },
  invalid: { errorCategory: 8, grpcCodeValue: 3, status: 400 },
  state: { errorCategory: 9, grpcCodeValue: 9, status: 400 },
  exists: { errorCategory: 10, grpcCodeValue: 6, status: 409 },
  missing: { errorCategory: 11, grpcCodeValue: 5, status: 404 },
  afterEnd: { errorCategory: 12, grpcCodeValue: 11, status: 400 },
  tooMany: { errorCategory: 2, grpcCodeValue: 10, status: 413 },
  broken: { errorCategory: 4, grpcCodeValue: 13, status: 500 },
  internal: { errorCategory: -1, grpcCodeValue: 13, status: 500 },
} as const;

/** An error that Canton would answer with a `JsCantonError` body. */
export class ApiError extends Error {
  readonly status: number;

  constructor(
    private readonly category: keyof typeof CATEGORIES,
    readonly code: string,
    cause: string,
    private readonly context: Record<string, string> = {},
  ) {
    super(cause);
    this.status = CATEGORIES[category].status;
  }

  toJSON() {
    const { errorCategory, grpcCodeValue } = CATEGORIES[this.category];
    const traceId = randomBytes(16).toString('hex');
    const { code, message: cause, context } = this;
    return { code, cause, correlationId: traceId, traceId, context, resources: [], errorCategory, grpcCodeValue };
  }
}

/** A refusal by the HTTP layer, which Canton sends as plain text. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    text: string,
  ) {
    super(text);
  }
}

export const redacted = (category: 'unauthenticated' | 'denied' | 'internal') =>
  new ApiError(category, 'NA', 'A security-sensitive error has been received');

export const invalidArgument = (why: string) =>
  new ApiError('invalid', 'INVALID_ARGUMENT', `The submitted request has invalid arguments: ${why}`);

/** Final, where the 404 of an unknown route would look like an outage. */
export const unsupported = (what: string) =>
  new ApiError('state', 'NEEDS_CANTON', `The embedded ledger is a stand-in for Canton, and has no ${what}.`);

export const preprocessingFailed = (why: string) => new ApiError('invalid', 'COMMAND_PREPROCESSING_FAILED', why);

/** Canton lets the exceptions of its JSON reader escape as internal errors. */
export const unreadable = (exception: string, why: string) =>
  new ApiError('broken', 'LEDGER_API_INTERNAL_ERROR', why, { throwableO: `Some(${exception}: ${why})` });

export const missingField = (name: string) =>
  new ApiError('invalid', 'MISSING_FIELD', `The submitted command is missing a mandatory field: ${name}`);

export const invalidField = (name: string, why: string) =>
  new ApiError(
    'invalid',
    'INVALID_FIELD',
    `The submitted command has a field with invalid value: Invalid field ${name}: ${why}`,
  );
