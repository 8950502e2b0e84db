/** Takes a caller's message in: once, and durably, before anything is sent. */
import { randomUUID } from 'node:crypto';
import type { Store, Tx } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt, isObject, type JsonObject, jsonBytes } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import { checkUserMessage, MAX_TASK_BYTES, type SendOptions, withoutIds } from '../conversation.js';
import { type AgentKey, type Directory, keyOf, type Role } from '../directory.js';
import { type PayerOptions, priceOf } from '../fees/price.js';
import { deriveId, taskIdOf } from '../ids.js';
import { EXCHANGE } from '../model.js';
import type { Outbox } from '../outbox.js';
import { EXTENSION_URI, type Message, State } from '../protocol.js';
import { type Intent, laneOf } from './courier.js';
import { deadlineOf } from './deadlines.js';
import { countWaiting } from './listing.js';
import { carried, contentHash, orderOf } from './order.js';
import { defaultContextId } from './projection.js';
import { wasDeleted } from './retention.js';
import { type GatewayTask, newTask, type Webhook } from './task.js';
import type { Tasks } from './tasks.js';
import { withWebhook } from './webhooks.js';

/** Whose task, at which agent. Without `agent`, any of the consumer's tasks matches. */
export interface Scope {
  consumer: string;
  agent?: AgentKey;
  /** The only agents that the caller may use, each as `keyOf` gives it. */
  agents?: string[];
  /** The only skills whose tasks the caller may begin or change. */
  skills?: string[];
}

export type AgentScope = Scope & { agent: AgentKey };

/** A new message that is about to be stored. A retry of one that is known never gets this far. */
export interface Admission {
  /** Whatever is changed on it is stored with it. */
  task: GatewayTask;
  /** Absent where the agent has been retired since the task began. */
  role?: Role;
  message: Message;
  /** The capability's checked input, and its ticket's `meta` to add to. Absent on a further turn. */
  order?: { input: JsonObject; meta: Record<string, string> };
}

export interface SendRequest extends SendOptions {
  message: unknown;
  idempotencyKey?: string;
  /** From `traceparent`. The message's own comes first. */
  traceId?: string;
  webhook?: Webhook;
  /** Who is charged for the task in usage figures. */
  caller?: GatewayTask['caller'];
  /** Runs in the write that stores the message. If it fails, nothing is stored. */
  admit?(tx: Tx, admission: Admission): Promise<void>;
}

export interface Accepted {
  task: GatewayTask;
  /** Set where the message was a further turn. */
  turnKey?: string;
}

export interface IntakeSettings {
  /** Callers do not keep message ids unique, so only an `Idempotency-Key` marks a retry. */
  reusedMessageIds: boolean;
  /** What one consumer may have waiting at one agent: tasks that it has not started, and writes to the ledger. */
  maxWaiting: number;
  deadlineSeconds: number;
}

interface IntakeOptions {
  tasks: Tasks;
  outbox: Outbox<Intent>;
  directory: Directory;
  capabilities: Capabilities;
  store: Store;
  settings: IntakeSettings;
  fees?: PayerOptions;
}

const MAX_TURNS = 1000;
const TRACE_ID = /^[\x21-\x7e]{1,128}$/;
const AUTHORIZED = 'The caller reports that authorization is complete.';

const taskNotFound = (id: string) => new CantonA2AError('not-found', `There is no task ${excerpt(id)}.`);

export const agentNotFound = () => new CantonA2AError('not-found', 'There is no such agent that this key may call.');

/** Someone else's task looks like a missing one. */
export function within({ consumer, agent, agents }: Scope, id: string, task: GatewayTask | undefined): GatewayTask {
  const atAgent = !agent || (agent.owner === task?.owner && agent.agentId === task.agentId);
  if (task?.consumer !== consumer || !atAgent || (agents && !agents.includes(keyOf(task)))) throw taskNotFound(id);
  return task;
}

const reusedKey = (key: string) =>
  new CantonA2AError('invalid', `The id "${excerpt(key)}" was already used, with other content. Use a new one.`);

function traceIdOf(message: Message, fallback: string | undefined): string {
  const ours = message.metadata?.[EXTENSION_URI];
  const traceId = (isObject(ours) ? ours.traceId : undefined) ?? fallback ?? randomUUID().replaceAll('-', '');
  if (typeof traceId === 'string' && TRACE_ID.test(traceId)) return traceId;
  throw new CantonA2AError('invalid', 'traceId must be 1 to 128 ASCII characters, with no spaces.');
}

export function assertSkill(skill: unknown, { skills }: Scope): void {
  if (!skills || skills.includes(skill as string)) return;
  throw new CantonA2AError(
    'forbidden',
    `This key may use only these skills, named in metadata.skillId: ${skills.join(', ')}.`,
  );
}

function spend(task: GatewayTask, bytes: number): void {
  task.bytesSent += bytes;
  if (task.bytesSent <= MAX_TASK_BYTES) return;
  throw new CantonA2AError(
    'too-large',
    `A task's messages may have ${MAX_TASK_BYTES} bytes in all, and these have ${task.bytesSent}. Send a large file by URL.`,
  );
}

export function createIntake({ tasks, outbox, directory, capabilities, store, settings, fees }: IntakeOptions) {
  const { reusedMessageIds, maxWaiting, deadlineSeconds } = settings;
  const full = (what: string) => new CantonA2AError('unavailable', `${maxWaiting} ${what} already. Try again later.`);

  async function enqueue(tx: Tx, task: GatewayTask, intent: Intent): Promise<void> {
    if (outbox.depth(laneOf(task)) >= maxWaiting) throw full('writes to this agent are waiting for the ledger');
    await outbox.add(tx, laneOf(task), { subject: task.id, intent });
  }

  async function begin(tx: Tx, scope: AgentScope, message: Message, key: string, request: SendRequest) {
    const { consumer, agent } = scope;
    if (scope.agents && !scope.agents.includes(keyOf(agent))) throw agentNotFound();
    const requestId = deriveId('request', consumer, agent.owner, agent.agentId, key);
    const id = taskIdOf({ consumer, ...agent }, requestId);
    const known = await tasks.get(tx.db, id);
    if (!known && (await wasDeleted(tx.db, id))) {
      throw new CantonA2AError(
        'conflict',
        `This id began task ${id}, which has ended and been deleted. It is not run again.`,
      );
    }
    const role = directory.role(consumer, agent);
    // A retry must find its task even after the agent has gone, or the caller would think that it never ran.
    if (!role && known) return { task: known };
    if (!role) throw agentNotFound();

    const { capability, input, skill } = orderOf(message, sendOptions(request), role, capabilities);
    assertSkill(skill, scope);
    const inputHash = capability.input.hash(input);
    const contextId = message.contextId ?? defaultContextId(id);
    if (known?.agentId === '') {
      await tasks.save(tx, Object.assign(known, agent, { requestId }));
    } else if (known) {
      const isSame = known.inputHash === inputHash && known.capability === capability.manifest.id;
      if (!isSame || known.contextId !== contextId) throw reusedKey(key);
    }
    if (known) return { task: known };

    if ((await countWaiting(tx.db, consumer, agent)) >= maxWaiting) {
      throw full('of your tasks are waiting for this agent');
    }
    const price = priceOf(role, fees);
    const deadline = deadlineOf(message, deadlineSeconds);
    const traceId = traceIdOf(message, request.traceId);
    const identity = { id, consumer, ...agent, contextId, requestId, traceId, inputHash };
    const at = new Date().toISOString();
    const task = newTask({ ...identity, capability: capability.manifest.id }, at, withoutIds(message));
    spend(task, jsonBytes(carried(message, sendOptions(request))));
    task.timeline.push({ kind: 'accepted', at });
    Object.assign(task, { skill, caller: request.caller, deadline, due: Date.parse(deadline) });
    if (request.webhook) withWebhook(task, request.webhook);
    const meta = {};
    await request.admit?.(tx, { task, role, message, order: { input, meta } });
    const ticket = { requestId, traceId, contextId, messageId: message.messageId, deadline, meta };
    await enqueue(tx, task, { kind: 'request', input, ticket, price });
    await tasks.save(tx, task);
    return { task };
  }

  async function addTurn(tx: Tx, task: GatewayTask, given: Message, key: string, request: SendRequest) {
    const { messageId } = given;
    const withheld: Message = { messageId, role: 'ROLE_USER', parts: [{ text: AUTHORIZED }] };
    const asGiven = carried(given, sendOptions(request));
    const known = task.turns.find((turn) => turn.key === key);
    if (known && known.hash !== contentHash(asGiven) && known.hash !== contentHash(withheld)) throw reusedKey(key);
    if (known) return { task, turnKey: key };
    if (task.stage === 'closed')
      throw new CantonA2AError('conflict', `Task ${task.id} has ended, and takes no message.`);
    if (task.capability !== EXCHANGE) {
      throw new CantonA2AError('conflict', `The skill "${task.capability}" takes one message for each task.`);
    }
    if (task.turns.length >= MAX_TURNS) throw new CantonA2AError('too-large', `A task may have ${MAX_TURNS} turns.`);

    // An answer to a request for credentials probably holds them, and the ledger shows it to auditors, for ever.
    const message = task.conversation.status.state === State.authRequired ? withheld : asGiven;
    const hash = contentHash(message);
    const twin = task.turns.find((turn) => turn.messageId === messageId && turn.hash === hash);
    if (twin) return { task, turnKey: twin.key };
    const body = JSON.stringify(message);
    spend(task, Buffer.byteLength(body));
    if (request.webhook) withWebhook(task, request.webhook);
    await request.admit?.(tx, { task, role: directory.role(task.consumer, task), message });
    await enqueue(tx, task, { kind: 'turn', key, body });
    await tasks.apply(tx, task, { kind: 'turn', turn: { key, messageId, hash }, message });
    return { task, turnKey: key };
  }

  return function accept(scope: AgentScope, request: SendRequest): Promise<Accepted> {
    const message = checkUserMessage(request.message, 'message');
    const key = request.idempotencyKey ?? (reusedMessageIds ? randomUUID() : message.messageId);
    return store.write(async (tx): Promise<Accepted> => {
      if (!message.taskId) return begin(tx, scope, message, key, request);
      const task = within(scope, message.taskId, await tasks.get(tx.db, message.taskId));
      if (message.contextId && message.contextId !== task.contextId) {
        throw new CantonA2AError('invalid', `message.contextId must be that of its task, ${task.contextId}.`);
      }
      // A plain reply names our task, where the agent's own named none. A client that echoes it means the context.
      const wasPlainReply = task.conversation.reply && task.turns.length === 0;
      if (wasPlainReply) return begin(tx, scope, { ...message, contextId: task.contextId }, key, request);
      for (const skill of [task.skill, message.metadata?.skillId ?? task.skill]) assertSkill(skill, scope);
      return addTurn(tx, task, message, key, request);
    });
  };
}

const sendOptions = ({ metadata, acceptedOutputModes }: SendRequest): SendOptions => ({
  metadata,
  acceptedOutputModes,
});
