/** Reads the SDK's request objects as the gateway's. */
import { randomUUID } from 'node:crypto';
import {
  type ListTasksRequest,
  Message,
  type SendMessageRequest,
  type TaskPushNotificationConfig,
  taskStateToJSON,
} from '@a2a-js/sdk';
import type { SendRequest } from '../../bridge/gateway/intake.js';
import type { TaskFilter } from '../../bridge/gateway/listing.js';
import type { Webhook } from '../../bridge/gateway/task.js';
import { State } from '../../bridge/protocol.js';
import { CantonA2AError } from '../../util/errors.js';
import { isObject } from '../../util/json.js';
import { schemaCheck } from '../../util/schemas.js';
import { traceIdIn } from '../../util/traceparent.js';
import type { Guard } from '../outbound/guard.js';
import type { Call } from './call.js';

const checkPart = schemaCheck('exchange.schema.json', 'part');
const checkWebhook = schemaCheck<Webhook>('exchange.schema.json', 'webhook');
const checkId = schemaCheck<string>('exchange.schema.json', 'id');

const invalid = (message: string) => new CantonA2AError('invalid', message);

export function historyLengthOf(length: number | undefined): number | undefined {
  if (length === undefined || (Number.isInteger(length) && length >= 0)) return length;
  throw invalid('historyLength must be a whole number, 0 or more.');
}

export function taskIdOf(id: string | undefined): string {
  if (typeof id === 'string' && id !== '') return id;
  throw invalid('The task id is missing.');
}

/** A name that cannot be resolved now may be later, and each delivery is checked anyway. */
export async function webhookOf(config: TaskPushNotificationConfig, version: string, guard: Guard): Promise<Webhook> {
  const { id, url, token, authentication } = config;
  const given = { id: id || randomUUID(), url, token: token || undefined, authentication, version };
  const webhook = checkWebhook(given, 'pushNotificationConfig');
  await guard.check(url).catch((error: CantonA2AError) => {
    if (error.code === 'invalid') throw error;
  });
  return webhook;
}

/** The SDK turns any `text` into a string and keeps one content of a part that has two, which would lose the rest. */
function checkWireParts(message: unknown): void {
  if (!isObject(message) || !Array.isArray(message.parts)) return;
  for (const [index, part] of message.parts.entries()) {
    const set = isObject(part) ? Object.fromEntries(Object.entries(part).filter(([, value]) => value !== null)) : part;
    checkPart(set, `message.parts.${index}`);
  }
}

export function sendRequestOf(
  { message, configuration, metadata }: SendMessageRequest,
  call: Pick<Call, 'headers' | 'wireMessage'>,
): SendRequest {
  if (!message) throw invalid('message is missing.');
  checkWireParts(call.wireMessage);
  const key = call.headers['idempotency-key'];
  const modes = configuration?.acceptedOutputModes;
  return {
    message: Message.toJSON(message),
    idempotencyKey: key === undefined ? undefined : checkId(key, 'Idempotency-Key'),
    traceId: traceIdIn(call.headers.traceparent),
    metadata: metadata && Object.keys(metadata).length > 0 ? metadata : undefined,
    acceptedOutputModes: modes?.length ? modes : undefined,
  };
}

export function filterOf(request: ListTasksRequest): TaskFilter {
  const { contextId, status, pageSize, pageToken, statusTimestampAfter: after } = request;
  const state = status ? Object.values(State).find((name) => name === taskStateToJSON(status)) : undefined;
  if (status && !state) throw invalid(`status must be one of: ${Object.values(State).join(', ')}.`);
  const updatedSince = after ? (new Date(after).toJSON() as string | null) : undefined;
  if (updatedSince === null) throw invalid('statusTimestampAfter must be a time, such as 2030-01-31T09:30:00Z.');
  return { contextId, state, pageSize, pageToken, updatedSince };
}
