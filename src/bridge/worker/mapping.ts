/** Puts an unchanged agent behind a typed capability: its input becomes a message, and the reply its result. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt, isObject, type JsonObject, parseExactJson } from '../../util/json.js';
import type { Capability } from '../capabilities.js';
import type { Conversation } from '../conversation.js';
import type { Message, Part } from '../protocol.js';
import { pathsIn, render, renderText } from '../template.js';
import { toDecimal } from '../values.js';

interface Condition {
  value: string;
  equals: unknown;
}

/** Strings are templates over `input`, and for the reply also over `text`, `data`, `match` and `metadata`. */
export interface Mapping {
  skillId?: string;
  message?: { text?: string; data?: unknown };
  /** A regular expression over the reply's text. Its named groups are `match`. */
  pattern?: string;
  result?: JsonObject;
  partialWhen?: Condition;
  failedWhen?: Condition;
  accuracyPct?: string;
}

export interface TypedResult {
  outcome: 'Success' | 'Partial';
  result: JsonObject;
  accuracyPct?: string;
}

/** The first placeholder that can never have a value. A misspelt payee or amount would go out empty. */
export function strayPath({ message, result, partialWhen, failedWhen, accuracyPct }: Mapping, inputs: string[]) {
  const isInput = (path: string) =>
    path === 'input' || inputs.some((field) => `${path}.`.startsWith(`input.${field}.`));
  const ofReply = pathsIn([result, partialWhen?.value, failedWhen?.value, accuracyPct]);
  const others = ofReply.filter((path) => !/^(text$|(data|match|metadata)(\.|$))/.test(path));
  return [...pathsIn(message), ...others].find((path) => !isInput(path));
}

export function typedMessage(messageId: string, id: string, input: JsonObject, mapping: Mapping = {}): Message {
  const { text, data } = mapping.message ?? { data: '{{input}}' };
  const parts: Part[] = [
    ...(text === undefined ? [] : [{ text: renderText(text, { input }) }]),
    ...(data === undefined ? [] : [{ data: render(data, { input }), mediaType: 'application/json' }]),
  ];
  return { messageId, role: 'ROLE_USER', parts, metadata: { skillId: mapping.skillId ?? id } };
}

/** The artifacts are the answer. An agent that makes none answers in its last message. */
function answerOf({ artifacts, reply, status }: Conversation) {
  const pieces = artifacts.length > 0 ? artifacts : [reply ?? status.message ?? { parts: [] }];
  // The parts of one artifact are often the chunks of one text, cut anywhere.
  const text = pieces.map(({ parts }) => parts.map((part) => part.text ?? '').join('')).join('\n');
  const objects = pieces.flatMap(({ parts }) => parts.map((part) => part.data)).filter(isObject);
  if (objects.length > 0) return { text, data: objects.reduce((all, each) => Object.assign(all, each), {}) };
  return { text, data: unlessInvalid(() => parseExactJson(text.trim(), 'quote')) };
}

function unlessInvalid<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof CantonA2AError) return undefined;
    throw error;
  }
}

/** Fails with a `CantonA2AError` where the reply is no result. */
export function typedResult(
  heard: Conversation,
  input: JsonObject,
  capability: Capability,
  mapping: Mapping = {},
): TypedResult {
  const { pattern, partialWhen = { value: '{{data.outcome}}', equals: 'Partial' } } = mapping;
  const { failedWhen = { value: '{{data.outcome}}', equals: 'Failure' } } = mapping;
  const { text, data } = answerOf(heard);
  const match = pattern === undefined ? undefined : new RegExp(pattern, 'u').exec(text);
  const scope = { input, text, data, match: match?.groups, metadata: { ...heard.metadata, ...heard.reply?.metadata } };
  const holds = ({ value, equals }: Condition) => renderText(value, scope) === String(equals);
  if (holds(failedWhen)) {
    throw new CantonA2AError('invalid', `It reports a failure: ${excerpt(text || JSON.stringify(data), 500)}`);
  }
  if (match === null) throw new CantonA2AError('invalid', 'Its text does not match the configured pattern.');

  const fields = { ...(isObject(data) && data), ...(render(mapping.result ?? {}, scope) as JsonObject) };
  const result = capability.result.check(capability.result.pick(fields), 'result');
  // The estimate is optional, so a bad one must not fail work that was done.
  const accuracy = unlessInvalid(() => toDecimal(render(mapping.accuracyPct ?? '{{data.accuracyPct}}', scope)));
  const accuracyPct = accuracy && /^(100\.0|\d\d?\.\d+)$/.test(accuracy) ? accuracy : undefined;
  return { outcome: holds(partialWhen) ? 'Partial' : 'Success', result, accuracyPct };
}
