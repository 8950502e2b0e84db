/** The `traceparent` header of W3C Trace Context. Only the trace id crosses the ledger, so each hop names a new parent. */
import { randomUUID } from 'node:crypto';

/** A later version may add fields. Version ff, and ids of zeros alone, are invalid. */
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(-|$)/;

export const traceIdIn = (header: unknown): string | undefined => TRACEPARENT.exec(String(header))?.[1];

/** None for a trace id in another form than W3C's. */
export function traceHeaders(traceId = ''): { traceparent?: string } {
  if (!/^(?!0+$)[\da-f]{32}$/i.test(traceId)) return {};
  return { traceparent: `00-${traceId.toLowerCase()}-${randomUUID().replaceAll('-', '').slice(16)}-01` };
}
