/**
 * Checks what an agent returned, in any wire form, and gives it as A2A 1.0 with no other fields. A missing label
 * (role, message id, artifact id) is filled in, since the work was done. A missing state or content is an error.
 */
import { createHash } from 'node:crypto';
import {
  type Artifact,
  type Message,
  type Part,
  State,
  type Status,
  type StreamResponse,
  type Task,
} from '../../bridge/protocol.js';
import { excerpt, isObject, type JsonObject } from '../../util/json.js';
import { badReply, quote } from './faults.js';
import type { Form } from './transport.js';
import { WRAPPED_DATA } from './write.js';

export function readEvent(form: Form, value: unknown): StreamResponse {
  const reply = object(value, 'the result');
  const event = form === 'legacy-json' ? { [legacyKind(reply)]: reply } : reply;
  if (event.task) return { task: readTask(form, event.task) };
  if (event.message) {
    const message = readMessage(form, event.message, 'message');
    if (message.parts.length === 0) throw badReply('the message has no parts.');
    return { message };
  }
  if (event.statusUpdate) {
    const update = object(event.statusUpdate, 'statusUpdate');
    return { statusUpdate: { ...readUpdate(update), status: readStatus(form, update.status) } };
  }
  if (!event.artifactUpdate) throw badReply('it holds no task, message or update.');
  const update = object(event.artifactUpdate, 'artifactUpdate');
  const artifact = readArtifact(form, update.artifact, 0);
  const flags = { append: update.append === true || undefined, lastChunk: update.lastChunk === true || undefined };
  return { artifactUpdate: compact({ ...readUpdate(update), artifact, ...flags }) };
}

/** By shape, as early 0.2 agents send no `kind`. */
function legacyKind(reply: JsonObject): string {
  if (reply.artifact) return 'artifactUpdate';
  if (reply.status) return reply.taskId && reply.kind !== 'task' ? 'statusUpdate' : 'task';
  return reply.parts ? 'message' : 'other';
}

export function readTask(form: Form, value: unknown): Task {
  const task = object(value, 'task');
  return compact({
    id: id(task.id, 'task.id'),
    contextId: text(task.contextId, 'task.contextId') ?? '',
    status: readStatus(form, task.status),
    artifacts: list(task.artifacts, 'task.artifacts', (item, index) => readArtifact(form, item, index)),
    history: list(task.history, 'task.history', (item) => readMessage(form, item, 'task.history[]')),
    metadata: metadataOf(task),
  });
}

const readUpdate = (update: JsonObject) =>
  compact({
    taskId: id(update.taskId, "the update's taskId"),
    contextId: text(update.contextId, "the update's contextId") ?? '',
    metadata: metadataOf(update),
  });

const STATES = new Map<unknown, State>([
  ...Object.values(State).flatMap((state): [string, State][] => [
    [state, state],
    [state.slice('TASK_STATE_'.length).toLowerCase().replace('_', '-'), state],
  ]),
  ['TASK_STATE_CANCELLED', State.canceled],
]);

function readStatus(form: Form, value: unknown): Status {
  const status = object(value, 'status');
  const state = STATES.get(status.state);
  if (!state) throw badReply(`status.state is ${quote(excerpt(JSON.stringify(status.state) ?? 'missing'))}.`);
  const message = status.message ? readMessage(form, status.message, 'status.message') : undefined;
  return compact({ state, message, timestamp: text(status.timestamp, 'status.timestamp') });
}

function readMessage(form: Form, value: unknown, at: string): Message {
  const message = object(value, at);
  const parts = readParts(form, form === 'legacy-proto' ? (message.content ?? message.parts) : message.parts, at);
  return compact({
    // The same on every poll, so that the message is not taken for a new one.
    messageId: text(message.messageId, `${at}.messageId`) ?? digest(parts),
    role: message.role === 'ROLE_USER' || message.role === 'user' ? 'ROLE_USER' : 'ROLE_AGENT',
    parts,
    contextId: text(message.contextId, `${at}.contextId`),
    taskId: text(message.taskId, `${at}.taskId`),
    metadata: metadataOf(message),
    extensions: ids(message.extensions, `${at}.extensions`),
    referenceTaskIds: ids(message.referenceTaskIds, `${at}.referenceTaskIds`),
  });
}

function readArtifact(form: Form, value: unknown, index: number): Artifact {
  const artifact = object(value, 'artifact');
  return compact({
    artifactId: text(artifact.artifactId, 'artifact.artifactId') ?? `artifact-${index}`,
    parts: readParts(form, artifact.parts, 'artifact'),
    name: text(artifact.name, 'artifact.name'),
    description: text(artifact.description, 'artifact.description'),
    metadata: metadataOf(artifact),
    extensions: ids(artifact.extensions, 'artifact.extensions'),
  });
}

const readParts = (form: Form, value: unknown, at: string): Part[] =>
  list(value, `${at}.parts`, (item) => readPart(form, object(item, `${at}.parts[]`))) ?? [];

function readPart(form: Form, part: JsonObject): Part {
  const file = isObject(part.file) ? part.file : {};
  const labels = compact({
    filename: text(part.filename ?? file.name, 'filename'),
    mediaType: text(part.mediaType ?? file.mimeType, 'mediaType'),
    metadata: metadataOf(part),
  });
  const raw = part.raw ?? file.bytes ?? file.fileWithBytes;
  const url = part.url ?? file.uri ?? file.fileWithUri;
  if (typeof part.text === 'string') return { text: part.text, ...labels };
  if (typeof raw === 'string') return { raw, ...labels };
  if (typeof url === 'string') return { url, ...labels };
  if (part.data === undefined) throw badReply('a part has no text, file or data.');
  if (form === 'current') return { data: part.data, ...labels };
  const data = form === 'legacy-proto' ? (object(part.data, 'data').data ?? {}) : part.data;
  const { [WRAPPED_DATA]: wrapped, ...metadata } = labels.metadata ?? {};
  if (wrapped !== true || !isObject(data) || !('value' in data)) return { data, ...labels };
  return compact({ data: data.value, ...labels, metadata: metadataOf({ metadata }) });
}

function object(value: unknown, at: string): JsonObject {
  if (isObject(value)) return value;
  throw badReply(`${at} must be an object.`);
}

/** Null and empty stand for absent, as they do in protobuf. */
function text(value: unknown, at: string): string | undefined {
  if (value === undefined || value === null || value === '') return undefined;
  if (typeof value === 'string') return value;
  throw badReply(`${at} must be a string.`);
}

function id(value: unknown, at: string): string {
  const found = text(value, at);
  if (found?.isWellFormed()) return found;
  throw badReply(`${at} is missing.`);
}

function list<T>(value: unknown, at: string, read: (item: unknown, index: number) => T): T[] | undefined {
  if (value === undefined || value === null) return undefined;
  if (!Array.isArray(value)) throw badReply(`${at} must be a list.`);
  return value.length > 0 ? value.map(read) : undefined;
}

const ids = (value: unknown, at: string) => list(value, at, (item) => id(item, `${at}[]`));

const metadataOf = ({ metadata }: JsonObject) =>
  isObject(metadata) && Object.keys(metadata).length > 0 ? metadata : undefined;

const digest = (parts: Part[]) => createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);

function compact<const T extends object>(value: T): T {
  const kept: Partial<T> = {};
  for (const key in value) if (value[key] !== undefined) kept[key] = value[key];
  return kept as T;
}
