/** What a caller does: browse, call, confirm and dispute. Programs and the command line both go through this. */
import { randomUUID } from 'node:crypto';
import { agentPath, parseAgentKey } from '../bridge/agent-path.js';
import { EXTENSION_URI, isInterrupted, isTerminal, State } from '../bridge/protocol.js';
import { CantonA2AError } from '../util/errors.js';
import { excerpt, isObject } from '../util/json.js';
import { InDoubtError, TaskError } from './errors.js';
import type { Http } from './http.js';
import { answerOf, factsOf } from './task.js';
import type { Abortable, AgentName, AgentRef, Client, Input, Result, Task } from './types.js';

const PAGE_SIZE = 100;

const taskPath = (id: string): string => `/v1/tasks/${encodeURIComponent(id)}`;

function messageOf({ text, data, messageId = randomUUID(), skillId, traceId, taskId, contextId, ...rest }: Input) {
  const { metadata: given, ...stray } = rest;
  const [unknown] = Object.keys(stray);
  // Above all a misspelt messageId, which would make a retry run twice.
  if (unknown) throw new CantonA2AError('invalid', `A message has no field "${unknown}". Put a skill's input in data.`);
  const parts = [...(text === undefined ? [] : [{ text }]), ...(data === undefined ? [] : [{ data }])];
  if (parts.length === 0) throw new CantonA2AError('invalid', 'There is nothing to send. Give a text, or data.');
  const ours = given?.[EXTENSION_URI];
  const traced = traceId && { [EXTENSION_URI]: { ...(isObject(ours) && ours), traceId } };
  const metadata = given || skillId || traced ? { ...given, ...(skillId && { skillId }), ...traced } : undefined;
  return { messageId, role: 'ROLE_USER', parts, taskId, contextId, metadata };
}

function resultOf(task: Task): Result {
  if (task.status.state !== State.completed) throw new TaskError(task);
  const pieces = answerOf(task);
  const texts = pieces.map((parts) => parts.map(({ text = '' }) => text).join('')).filter(Boolean);
  const data = pieces.flat().find((part) => part.data !== undefined)?.data;
  return { task, facts: factsOf(task), text: texts.join('\n'), data };
}

export function clientOver(http: Http): Client {
  const repeatable = <Reply>(path: string, { signal }: Abortable = {}, body?: object) =>
    http.call<Reply>(path, { body, signal, isRepeatable: true });

  const list = <Item>(path: string, field: string, { signal, ...filters }: Abortable, limit: number) =>
    http.collect<Item>(path, field, { query: { ...filters, pageSize: PAGE_SIZE }, signal, isRepeatable: true }, limit);

  /** An id alone must fit one agent exactly: a guess could send money to the wrong owner. */
  async function pathOf(name: AgentRef, { signal }: Abortable = {}): Promise<string> {
    if (typeof name !== 'string') return agentPath(name);
    const whole = name.includes('::') ? parseAgentKey(name) : undefined;
    if (whole) return agentPath(whole);
    const hits = await client.agents({ q: name, limit: Number.POSITIVE_INFINITY, signal });
    const [only, ...others]: AgentName[] = hits.filter(({ agentId }) => agentId === name);
    if (!only) throw new CantonA2AError('not-found', `There is no agent "${excerpt(name)}" that this key can see.`);
    if (others.length === 0) return agentPath(only);
    const choices = [only, ...others].map(({ owner }) => `${owner}/${name}`).join(', ');
    throw new CantonA2AError('invalid', `Several owners have an agent "${name}". Name one in full: ${choices}`);
  }

  const client: Client = {
    agents: ({ limit = 100, ...query } = {}) => list('/v1/agents', 'agents', query, limit),
    agent: async (agent, options) => repeatable(`/v1${await pathOf(agent, options)}`, options),
    tasks: ({ limit = 50, ...query } = {}) => list('/v1/tasks', 'tasks', query, limit),
    task: (id, options) => repeatable(taskPath(id), options),
    cancel: (id, options) => repeatable(`${taskPath(id)}/cancel`, options, {}),
    confirm: (id, options) => repeatable(`${taskPath(id)}/confirm`, options, {}),
    dispute: (id, reason, options) => repeatable(`${taskPath(id)}/dispute`, options, { reason }),

    async send(agent, input, { signal } = {}) {
      const message = messageOf(input);
      const path = `${await pathOf(agent, { signal })}/message:send`;
      // A gateway with `reusedMessageIds` knows a retry by this header alone, and a header holds only ASCII.
      const idempotencyKey = /^[!-~]+$/.test(message.messageId) ? message.messageId : undefined;
      let isInDoubt = false;
      try {
        const { task } = await http.call<{ task: Task }>(path, {
          body: { message, configuration: { returnImmediately: true } },
          idempotencyKey,
          isRepeatable: idempotencyKey !== undefined,
          onDoubt: () => (isInDoubt = true),
          signal,
        });
        return task;
      } catch (error) {
        // The refusal of a later try says nothing of an earlier one.
        throw isInDoubt ? new InDoubtError(message.messageId, error) : error;
      }
    },

    wait: (id, { onProgress, signal } = {}) =>
      http.until<Task>(`${taskPath(id)}/events`, { isRepeatable: true, signal }, (task) => {
        const isDue = isTerminal(task.status.state) || isInterrupted(task.status.state);
        if (!isDue) onProgress?.(task);
        return isDue;
      }),

    async call(agent, { messageId = randomUUID(), ...input }, options) {
      const { id } = await client.send(agent, { ...input, messageId }, options);
      const task = await client.wait(id, options).catch((error) => {
        throw new InDoubtError(messageId, error, id);
      });
      return resultOf(task);
    },
  };
  return client;
}
