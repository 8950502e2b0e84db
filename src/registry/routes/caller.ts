import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Access, Caller } from '../../access/access.js';

/**
 * Identifies the caller of a route whose answer depends on it, and tells caches so. The headers depend on the
 * request alone, so they say nothing about any agent, and they stay on an error.
 */
export function callerOf(access: Access, request: IncomingMessage, response: ServerResponse): Caller | undefined {
  response.setHeader('vary', 'Authorization, X-API-Key, X-Canton-As, X-Canton-Network');
  // A2A asks for a max-age on cards. A role can be revoked at any moment, so every use must revalidate.
  response.setHeader('cache-control', 'private, no-cache, max-age=0');
  const caller = access.identify(request.headers);
  if (!caller) response.setHeader('cache-control', 'no-cache, max-age=0');
  return caller;
}
