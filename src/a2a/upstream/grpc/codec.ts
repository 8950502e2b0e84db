/** Between the JSON forms of read.ts and write.ts, and the objects that the SDK's protobuf codecs take. */
import { SendMessageRequest, StreamResponse, Task, taskStateToJSON } from '@a2a-js/sdk';
import { LegacyA2AService } from '@a2a-js/sdk/compat/v0_3/server/grpc';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import type { Message, Part } from '../../../bridge/protocol.js';
import { isObject, type JsonObject } from '../../../util/json.js';
import type { Operation } from '../transport.js';
import { asObject } from '../write.js';

export interface Method {
  path: string;
  requestSerialize(request: never): Buffer;
  responseDeserialize(bytes: Buffer): unknown;
}

export interface Codec {
  methods: Record<Operation, Method>;
  /** `json` is what `writeSendRequest` made of the message. */
  sendRequest(json: JsonObject, message: Message): object;
  taskRequest(taskId: string): object;
  eventJson(reply: unknown): unknown;
  taskJson(reply: unknown): unknown;
}

const methodsOf = (service: typeof A2AService | typeof LegacyA2AService): Record<Operation, Method> => ({
  send: service.sendMessage,
  stream: service.sendStreamingMessage,
  subscribe: 'subscribeToTask' in service ? service.subscribeToTask : service.taskSubscription,
  get: service.getTask,
  cancel: service.cancelTask,
});

export const currentCodec = (tenant = ''): Codec => ({
  methods: methodsOf(A2AService),
  sendRequest(json, { parts }) {
    const request = SendMessageRequest.fromJSON({ ...json, tenant });
    // fromJSON takes null data for no content.
    for (const part of request.message?.parts.filter((_, index) => parts[index]?.data === null) ?? []) {
      part.content ??= { $case: 'data', value: null };
    }
    return request;
  },
  taskRequest: (id) => ({ tenant, id }),
  eventJson: (reply) => StreamResponse.toJSON(reply as StreamResponse),
  taskJson: (reply) => Task.toJSON(reply as Task),
});

const ROLES = ['ROLE_UNSPECIFIED', 'ROLE_USER', 'ROLE_AGENT'];

/** 0.3's protobuf cannot leave the length unset, and some servers take 0 for none. */
const WHOLE_HISTORY = 2 ** 31 - 1;

export const legacyCodec = (): Codec => ({
  methods: methodsOf(LegacyA2AService),
  sendRequest: ({ configuration, metadata }, message) => ({
    request: {
      ...message,
      contextId: message.contextId ?? '',
      taskId: message.taskId ?? '',
      extensions: message.extensions ?? [],
      role: ROLES.indexOf(message.role),
      content: message.parts.map((part) => ({ part: legacyPart(part) })),
    },
    configuration: { ...(configuration as JsonObject), historyLength: WHOLE_HISTORY },
    metadata,
  }),
  taskRequest: (id) => ({ name: `tasks/${id}`, historyLength: WHOLE_HISTORY }),
  eventJson: legacyJson,
  taskJson: legacyJson,
});

function legacyPart({ text, raw, url, data, mediaType = '' }: Part) {
  if (text !== undefined) return { $case: 'text', value: text };
  if (raw === undefined && url === undefined) return { $case: 'data', value: { data: asObject(data) } };
  const file =
    raw === undefined
      ? { $case: 'fileWithUri', value: url }
      : { $case: 'fileWithBytes', value: Buffer.from(raw, 'base64') };
  return { $case: 'file', value: { file, mimeType: mediaType } };
}

/** The SDK exports no toJSON for 0.3. Its states have the numbers that they have in 1.0. */
function legacyJson(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Array.isArray(value)) return value.map(legacyJson);
  if (!isObject(value)) return value;
  const fields = Object.entries(value).map(([key, field]) => {
    const [name, content] =
      key !== 'metadata' && isObject(field) && '$case' in field ? [`${field.$case}`, field.value] : [key, field];
    // These hold the user's own JSON.
    if (name === 'metadata' || name === 'data') return [name, content];
    if (name === 'state') return [name, taskStateToJSON(content as number)];
    if (name === 'role') return [name, ROLES[content as number]];
    return [name === 'msg' || name === 'update' ? 'message' : name, legacyJson(content)];
  });
  return Object.fromEntries(fields);
}
