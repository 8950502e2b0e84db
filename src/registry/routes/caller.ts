import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Access, Caller } from '../../access/access.js';

/**
 * Identifies the caller of a route whose answer depends on it, and tells caches so. The headers depend on the
 * request alone, so they say nothing about any agent, and they stay on an error.
 */
export function callerOf(access: Access, request: IncomingMessage, response: ServerResponse): Caller | undefined {
  response.setHeader('vary', 'Authorization, X-API-Key');
  response.setHeader('cache-control', 'private, no-cache');
  const caller = access.identify(request.headers);
  if (!caller) response.setHeader('cache-control', 'no-cache');
  return caller;
}
