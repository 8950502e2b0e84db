/** How an error is shown to a caller. */
import type { Logger } from 'pino';
import { CantonA2AError, type ErrorCode } from './errors.js';

export const STATUSES: Record<ErrorCode | 'internal', { http: number; grpc: number; name: string }> = {
  invalid: { http: 400, grpc: 3, name: 'INVALID_ARGUMENT' },
  unauthenticated: { http: 401, grpc: 16, name: 'UNAUTHENTICATED' },
  forbidden: { http: 403, grpc: 7, name: 'PERMISSION_DENIED' },
  'not-found': { http: 404, grpc: 5, name: 'NOT_FOUND' },
  conflict: { http: 409, grpc: 9, name: 'FAILED_PRECONDITION' },
  'too-large': { http: 413, grpc: 8, name: 'RESOURCE_EXHAUSTED' },
  'rate-limited': { http: 429, grpc: 8, name: 'RESOURCE_EXHAUSTED' },
  internal: { http: 500, grpc: 13, name: 'INTERNAL' },
  unavailable: { http: 503, grpc: 14, name: 'UNAVAILABLE' },
};

/** Any error that was not written for users may hold anything, so it goes to the log alone. */
export function shownError(
  err: unknown,
  log: Logger,
): Pick<CantonA2AError, 'message' | 'details'> & { code: ErrorCode | 'internal' } {
  if (err instanceof CantonA2AError) return err;
  log.error({ err }, 'a request failed');
  return { code: 'internal', message: "Something went wrong here. The operator's log has the cause." };
}
