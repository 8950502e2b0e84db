export type ErrorCode =
  /** The input is wrong, and the message says how. */
  | 'invalid'
  | 'unauthenticated'
  /** The caller is known, and may not do this. */
  | 'forbidden'
  /** Missing, or someone else's: callers cannot tell which. */
  | 'not-found'
  /** The request is well formed, but the thing that it names is in the wrong state for it. */
  | 'conflict'
  | 'too-large'
  | 'rate-limited'
  /** Worth trying again later. */
  | 'unavailable';

/** An error whose message is written for the user, and is safe to show. */
export class CantonA2AError extends Error {
  override readonly name: string = 'CantonA2AError';
  /** What a program needs of the message, as fields. */
  declare readonly details?: Record<string, string | number>;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
