/** Calls a server's tools, each consumer in a session of its own. */

import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import { EXTENSION_URI, type Message } from '../../../bridge/protocol.js';
import type { CallContext, UpstreamError } from '../../../bridge/upstream.js';
import { unlessAborted } from '../../../util/backoff.js';
import type { JsonObject } from '../../../util/json.js';
import { AnswerError, unreachable } from '../faults.js';
import { callerHeaders } from '../headers.js';
import type { McpServer } from './fetch.js';
import { openSession, type Session, type Step } from './session.js';
import { argumentsOf, chooseTool, listTools } from './tools.js';

const HANDSHAKE_MS = 15_000;

export interface Calls {
  /** Throws if the call was never sent. */
  call(message: Message, context: CallContext): AsyncIterable<Step>;
  endSessions(): Promise<void>;
}

export function createCalls(server: McpServer, listed: Tool[]): Calls {
  /** By consumer, as a server may keep one session's data for its next call. */
  const sessions = new Map<string, Promise<Session>>();
  let tools = listed;

  function sessionOf(context: CallContext): Promise<Session> {
    let session = sessions.get(context.consumer);
    if (session) return session;
    const { traceparent: _, ...headers } = callerHeaders(context);
    session = openSession(server, AbortSignal.timeout(HANDSHAKE_MS), headers);
    sessions.set(context.consumer, session);
    session.catch(() => sessions.delete(context.consumer));
    return session;
  }

  /** The server may have gained the tool since it was listed. */
  async function toolsFor({ metadata }: Message, { signal }: CallContext): Promise<Tool[]> {
    if (metadata?.skillId == null || tools.some(({ name }) => name === metadata.skillId)) return tools;
    try {
      const session = await openSession(server, signal);
      tools = await listTools(session, signal).finally(session.end);
      return tools;
    } catch (error) {
      throw unreachable(error);
    }
  }

  async function* request(params: JsonObject, context: CallContext, mayRenew = true): AsyncGenerator<Step> {
    const opening = sessionOf(context);
    const session = await unlessAborted(opening, context.signal).catch((error) => Promise.reject(unreachable(error)));
    for await (const step of session.request('tools/call', params, context.signal, callerHeaders(context))) {
      if (!('error' in step && session.isStateful && isExpiry(step.error))) yield step;
      else {
        if (sessions.get(context.consumer) === opening) sessions.delete(context.consumer);
        yield* mayRenew ? request(params, context, false) : [step];
      }
    }
  }

  return {
    async *call(message, context) {
      const tool = chooseTool(await toolsFor(message, context), message);
      const { consumer, traceId, metadata, acceptedOutputModes } = context;
      const caller = { consumer, traceId, messageId: message.messageId, metadata, acceptedOutputModes };
      const params = { name: tool.name, arguments: argumentsOf(message, tool), _meta: { [EXTENSION_URI]: caller } };
      yield* request(params, context);
    },
    async endSessions() {
      await Promise.allSettled([...sessions.values()].map(async (session) => (await session).end()));
    },
  };
}

/** The spec says 404. Servers made from the SDK's examples say 400. */
function isExpiry(error: UpstreamError): boolean {
  const { status, message = '' } = (error instanceof AnswerError && error.fault) || {};
  return status === 404 || (status === 400 && /session|not initialized/i.test(message));
}
