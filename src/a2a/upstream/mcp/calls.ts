/** A tool call as an A2A task. MCP has no way to look a call up, so the task lasts only as long as its `send`. */
import { randomUUID } from 'node:crypto';
import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import {
  EXTENSION_URI,
  type Message,
  type Part,
  State,
  type StreamResponse,
  type Task,
} from '../../../bridge/protocol.js';
import { type CallContext, UpstreamError } from '../../../bridge/upstream.js';
import type { JsonObject } from '../../../util/json.js';
import { unlessAborted } from '../../outbound/http.js';
import type { Agent } from '../agent.js';
import { AnswerError, unreachable } from '../faults.js';
import { callerHeaders } from '../headers.js';
import type { McpServer } from './fetch.js';
import { openSession, type Session, type Step } from './session.js';
import { argumentsOf, chooseTool, listTools, readResult } from './tools.js';

const HANDSHAKE_MS = 15_000;

const gone = () => new UpstreamError('lost', 'An MCP server keeps no task: a call cannot be resumed or continued.');

export function createCalls(server: McpServer, tools: Tool[]): Pick<Agent, 'send' | 'follow' | 'cancel' | 'release'> {
  /** By consumer, as a server may keep one session's data for its next call. */
  const sessions = new Map<string, Promise<Session>>();
  const running = new Map<string, { contextId: string; stop: AbortController }>();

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
  async function toolsFor({ metadata }: Message, context: CallContext): Promise<Tool[]> {
    if (metadata?.skillId === undefined || tools.some(({ name }) => name === metadata.skillId)) return tools;
    try {
      const session = await openSession(server, AbortSignal.any([context.signal, AbortSignal.timeout(HANDSHAKE_MS)]));
      tools = await listTools(session, context.signal).finally(session.end);
      return tools;
    } catch (error) {
      throw unreachable(error);
    }
  }

  async function* call(params: JsonObject, context: CallContext, mayRenew = true): AsyncGenerator<Step> {
    const opening = sessionOf(context);
    const session = await unlessAborted(opening, context.signal).catch((error) => Promise.reject(unreachable(error)));
    for await (const step of session.request('tools/call', params, context.signal, callerHeaders(context))) {
      if (!('error' in step && session.isStateful && isExpiry(step.error))) yield step;
      else {
        if (sessions.get(context.consumer) === opening) sessions.delete(context.consumer);
        yield* mayRenew ? call(params, context, false) : [step];
      }
    }
  }

  async function* send(message: Message, context: CallContext): AsyncGenerator<StreamResponse> {
    if (message.taskId) throw gone();
    const tool = chooseTool(await toolsFor(message, context), message);
    const { consumer, traceId } = context;
    const _meta = { [EXTENSION_URI]: { consumer, traceId, messageId: message.messageId } };
    const params = { name: tool.name, arguments: argumentsOf(message, tool), _meta };
    const ids = { id: randomUUID(), contextId: message.contextId ?? randomUUID() };
    const stop = new AbortController();
    let isAnnounced = false;
    running.set(ids.id, { ...ids, stop });
    try {
      for await (const step of call(params, { ...context, signal: AbortSignal.any([context.signal, stop.signal]) })) {
        if ('result' in step) yield { task: finished(ids, step.result) };
        else if (!('error' in step)) {
          const note = 'progress' in step && step.progress.message;
          if (!isAnnounced) yield { task: taskOf(ids, State.working) };
          isAnnounced = true;
          if (typeof note !== 'string') continue;
          const { status } = taskOf(ids, State.working, [{ text: note }]);
          yield { statusUpdate: { taskId: ids.id, contextId: ids.contextId, status } };
        } else if (stop.signal.aborted) yield { task: taskOf(ids, State.canceled) };
        else if (!isAnnounced || step.error.kind === 'unknown') throw step.error;
        else yield { task: taskOf(ids, State.rejected, [{ text: step.error.message }]) };
      }
    } finally {
      running.delete(ids.id);
    }
  }

  return {
    send,
    follow: () => ({ [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(gone()) }) }),
    async cancel(id) {
      const task = running.get(id);
      if (!task) throw gone();
      task.stop.abort();
      return taskOf({ id, contextId: task.contextId }, State.canceled);
    },
    async release() {
      await Promise.allSettled([...sessions.values()].map(async (session) => (await session).end()));
    },
  };
}

/** The spec says 404. Servers made from the SDK's examples say 400. */
function isExpiry(error: UpstreamError): boolean {
  const { status, message = '' } = (error instanceof AnswerError && error.fault) || {};
  return status === 404 || (status === 400 && /session|not initialized/i.test(message));
}

type Ids = Pick<Task, 'id' | 'contextId'>;

function taskOf(ids: Ids, state: State, parts: Part[] = []): Task {
  const { id: taskId, contextId } = ids;
  const message: Message = { messageId: randomUUID(), role: 'ROLE_AGENT', parts, taskId, contextId };
  return { ...ids, status: { state, ...(parts.length > 0 && { message }) } };
}

function finished(ids: Ids, result: JsonObject): Task {
  const { parts, isError } = readResult(result);
  if (isError) return taskOf(ids, State.failed, parts);
  return { ...taskOf(ids, State.completed), ...(parts.length > 0 && { artifacts: [{ artifactId: 'result', parts }] }) };
}
