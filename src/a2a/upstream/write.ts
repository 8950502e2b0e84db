/** Our message in each wire form. The SDK translates only inside its transports, which round numbers. */
import type { Message, Part } from '../../bridge/protocol.js';
import type { CallContext } from '../../bridge/upstream.js';
import { isObject, type JsonObject } from '../../util/json.js';
import type { Form } from './transport.js';

/** The official SDKs' mark on data that they wrapped as `{ value }`, because 0.3 allows only objects. */
export const WRAPPED_DATA = 'data_part_compat';

export function writeSendRequest(form: Form, message: Message, blocking: boolean, context: CallContext): JsonObject {
  const { metadata, acceptedOutputModes } = context;
  if (form === 'current') {
    return { message, metadata, configuration: { acceptedOutputModes, returnImmediately: !blocking || undefined } };
  }
  // 0.2 requires the list of modes, and an empty one accepts all.
  const configuration = { blocking, acceptedOutputModes: acceptedOutputModes ?? [] };
  const { parts, role, referenceTaskIds, ...rest } = message;
  if (form === 'legacy-proto')
    return { message: { ...rest, role, content: parts.map(protoPart) }, configuration, metadata };
  const legacy = { kind: 'message', role: role === 'ROLE_USER' ? 'user' : 'agent', parts: parts.map(jsonPart) };
  return { message: { ...rest, referenceTaskIds, ...legacy }, configuration, metadata };
}

function jsonPart({ text, raw, url, data, filename, mediaType, metadata }: Part): JsonObject {
  if (text !== undefined) return { kind: 'text', text, metadata };
  if (raw !== undefined || url !== undefined) {
    return { kind: 'file', file: { bytes: raw, uri: url, name: filename, mimeType: mediaType }, metadata };
  }
  if (isObject(data)) return { kind: 'data', data, metadata };
  return { kind: 'data', data: { value: data }, metadata: { ...metadata, [WRAPPED_DATA]: true } };
}

/** 0.3.0's protobuf has no place for a part's metadata or a file's name, and strict servers refuse other fields. */
function protoPart({ text, raw, url, data, mediaType }: Part): JsonObject {
  if (text !== undefined) return { text };
  if (raw !== undefined || url !== undefined) {
    return { file: { fileWithBytes: raw, fileWithUri: url, mimeType: mediaType } };
  }
  return { data: { data: asObject(data) } };
}

export const asObject = (data: unknown): JsonObject => (isObject(data) ? data : { value: data });
