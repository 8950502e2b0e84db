/** Reads the fields of a request. What is absent has its default, as in protobuf; a wrong type is refused. */
import { isObject, type JsonObject } from '../../../util/json.js';
import { HttpError } from '../errors.js';

const badBody = (why: string) => new HttpError(400, `Invalid value for: body (${why})`);

function reader<T>(expected: string, fits: (value: unknown) => boolean) {
  return (parent: JsonObject, name: string): T | undefined => {
    const value = parent[name] ?? undefined;
    if (value !== undefined && !fits(value)) throw badBody(`Expected ${expected} at '${name}'`);
    return value as T | undefined;
  };
}

const isString = (value: unknown) => typeof value === 'string';
const listOf = (fits: (value: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.every(fits);

export const stringAt = reader<string>('a string', isString);
export const integerAt = reader<number>('an integer', Number.isSafeInteger);
export const objectAt = reader<JsonObject>('an object', isObject);
export const stringsAt = reader<string[]>('a list of strings', listOf(isString));
export const objectsAt = reader<JsonObject[]>('a list of objects', listOf(isObject));

export function required<T>(
  read: (parent: JsonObject, name: string) => T | undefined,
  parent: JsonObject,
  name: string,
) {
  const value = read(parent, name);
  if (value === undefined) throw badBody(`Missing required field at '${name}'`);
  return value;
}

/** Reads `{ "Case": { … } }`. */
export function caseOf<const Case extends string>(value: JsonObject, cases: Case[]): [Case, JsonObject] {
  const name = cases.find((each) => each in value);
  if (!name) throw badBody(`Expected one of ${cases.join(', ')}`);
  return [name, required(objectAt, value, name)];
}

export function parseBody(text: string): JsonObject {
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    throw badBody('Not valid JSON');
  }
  if (!isObject(body)) throw badBody('Expected an object');
  return body;
}
