/** What the two HTTP bindings share: who calls which agent, and with what body. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { ContentTypeNotSupportedError } from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import type { Logger } from 'pino';
import { access } from '../../access/access.js';
import type { AgentKey } from '../../bridge/directory.js';
import { CantonA2AError } from '../../util/errors.js';
import { drained, keepAlive, readBody, setStatus, untilGone } from '../../util/serve.js';
import type { Call } from './call.js';

export interface EdgeOptions {
  handler: A2ARequestHandler;
  log: Logger;
  stopping: AbortSignal;
  heartbeatMs?: number;
}

/** From two segments of a path that Express has not decoded. */
export function agentAt(owner: string, agentId: string): AgentKey {
  try {
    return { owner: decodeURIComponent(owner), agentId: decodeURIComponent(agentId) };
  } catch {
    throw new CantonA2AError('invalid', 'The path has a broken % escape.');
  }
}

export function openCall(
  transport: Call['transport'],
  agent: AgentKey,
  response: ServerResponse,
  { stopping, heartbeatMs }: EdgeOptions,
): Call {
  const { headers } = response.req;
  const caller = access.require(headers);
  let gone: AbortSignal | undefined;
  function signal(): AbortSignal {
    if (!gone) keepAlive(response, heartbeatMs);
    gone ??= untilGone(response, 'close', stopping, caller.ended());
    return gone;
  }
  return {
    transport,
    caller,
    agent,
    headers,
    signal,
    drained: () => drained(response, signal()),
    setStatus: (status) => setStatus(response, status),
  };
}

export async function readJsonText(request: IncomingMessage, response: ServerResponse): Promise<string> {
  const text = await readBody(request, response);
  if (text === '' || /^application\/(a2a\+)?json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) return text;
  throw new ContentTypeNotSupportedError('Send the header "Content-Type: application/json".');
}
