/** Our errors, in A2A's terms. */
import { A2AError, RequestMalformedError, TaskNotFoundError, UnsupportedOperationError } from '@a2a-js/sdk/errors';
import type { Logger } from 'pino';
import { access } from '../../access/access.js';
import type { ErrorCode } from '../../util/errors.js';
import { STATUSES, shownError } from '../../util/statuses.js';
import type { Call } from './call.js';

export type Meanings = Partial<Record<ErrorCode, (new (message: string) => A2AError) | undefined>>;

const USUAL: Meanings = {
  invalid: RequestMalformedError,
  'too-large': RequestMalformedError,
  'not-found': TaskNotFoundError,
  conflict: UnsupportedOperationError,
};

export function toA2aError(
  error: unknown,
  call: Pick<Call, 'transport' | 'setStatus' | 'headers'>,
  log: Logger,
  meanings?: Meanings,
): A2AError {
  if (error instanceof A2AError) return error;
  access.report(call.headers, error);
  const { code, message, details = {} } = shownError(error, log);
  const Meaning = code === 'internal' ? undefined : { ...USUAL, ...meanings }[code];
  if (Meaning) return new Meaning(message);
  const { http, grpc, name: reason } = STATUSES[code];
  call.setStatus?.(http);
  // These fields are how the SDK's REST and gRPC layers learn a status.
  const transport = call.transport === 'grpc' ? 'grpc' : 'rest';
  const metadata = Object.fromEntries(Object.entries(details).map(([name, value]) => [name, String(value)]));
  return Object.assign(new A2AError({ message, metadata }), { reason, transport, statusCode: http, status: grpc });
}
