/** Daml's types, as functions that check a JSON value and return it in the form that Canton sends. */
import { excerpt, isObject, type JsonObject } from '../../../util/json.js';
import { invalidArgument, invalidField, preprocessingFailed, unreadable } from '../errors.js';

export type Type<T> = (value: unknown) => T;
export type Fields = Record<string, Type<unknown>>;
export type Value<T> = T extends Type<infer V> ? V : never;
export type RecordOf<F extends Fields> = { [Name in keyof F]: Value<F[Name]> };

const SCALE = 10;
const TOO_LARGE = 10n ** 38n;
const DECIMAL = /^([+-]?)(\d{1,60})(?:\.(\d{0,60}))?$/;
const TIME = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/;
const LONE_SURROGATE = /\p{Surrogate}/gu;

const mismatch = (expected: string, value: unknown) =>
  `Expected ${expected} but got ${excerpt(JSON.stringify(value) ?? 'nothing')}`;
const wrongType = (expected: string, value: unknown) =>
  unreadable('ujson.Value$InvalidData', mismatch(expected, value));
const notOnCalendar = (expected: string, value: unknown) =>
  unreadable('java.time.format.DateTimeParseException', mismatch(expected, value));

const string: Type<string> = (value) => {
  if (typeof value !== 'string') throw wrongType('a string', value);
  return value;
};

const matching =
  (expected: string, pattern: RegExp, refuse = invalidArgument): Type<string> =>
  (value) => {
    if (!pattern.test(string(value))) throw refuse(mismatch(expected, value));
    return value as string;
  };

export const party = matching('a party', /^[\w :-]{1,255}$/);
export const contractId = matching('a contract id', /^00(?:[0-9a-f]{2}){32,126}$/, (why) =>
  invalidField('contract_id', why),
);

export const text: Type<string> = (value) => {
  const given = string(value);
  if (given.includes('\0')) throw preprocessingFailed('Text contains null character');
  return given.isWellFormed() ? given : given.replace(LONE_SURROGATE, '?');
};

export const bool: Type<boolean> = (value) => {
  if (typeof value !== 'boolean') throw wrongType('a boolean', value);
  return value;
};

const digits = matching('an Int64', /^[+-]?\d{1,40}$/);

export const int: Type<string> = (value) => {
  const number = BigInt(digits(value));
  if (BigInt.asIntN(64, number) !== number) throw invalidArgument(mismatch('an Int64', value));
  return String(number);
};

/** Canton reads a JSON number as Java prints a double, which has an exponent outside this range. */
const isPlain = (value: unknown) =>
  typeof value === 'number' && (value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7));

/** A decimal as a whole number of its smallest unit, which is how decimals are compared. */
export function units(value: unknown): bigint {
  const match = (typeof value === 'string' || isPlain(value)) && DECIMAL.exec(String(value));
  if (!match) throw invalidArgument(mismatch('a decimal', value));
  const [, sign, whole, fraction = ''] = match;
  const result = BigInt(`${sign}${whole}${fraction.slice(0, SCALE).padEnd(SCALE, '0')}`);
  if (/[1-9]/.test(fraction.slice(SCALE)))
    throw preprocessingFailed(mismatch(`at most ${SCALE} decimal places`, value));
  if (result >= TOO_LARGE || result <= -TOO_LARGE) {
    throw preprocessingFailed(mismatch('at most 28 digits before the point', value));
  }
  return result;
}

export const decimal: Type<string> = (value) => {
  const amount = units(value);
  const digits = String(amount < 0n ? -amount : amount).padStart(SCALE + 1, '0');
  return `${amount < 0n ? '-' : ''}${digits.slice(0, -SCALE)}.${digits.slice(-SCALE)}`;
};

/** Daml's `show` of a normalised decimal. */
export const showDecimal = (value: string): string => value.replace(/(\.\d\d*?)0*$/, '$1');

/** JavaScript would read 30 February as a day in March. */
function isOnCalendar(localTime: string): boolean {
  const parsed = new Date(`${localTime}Z`);
  return parsed.getUTCFullYear() > 0 && parsed.toISOString().startsWith(localTime);
}

export const time: Type<string> = (value) => {
  const [, local = '', fraction = '', zone] = TIME.exec(string(value)) ?? [];
  const instant = new Date(local + zone);
  if (!isOnCalendar(local) || Number.isNaN(instant.getTime())) throw notOnCalendar('a time', value);
  const micros = `.${fraction.slice(0, 6)}`.replace(/\.?0*$/, '');
  return `${instant.toISOString().slice(0, 19)}${micros}Z`;
};

export const date: Type<string> = (value) => {
  const day = string(value);
  if (!isOnCalendar(`${day}T00:00:00`)) throw notOnCalendar('a date', value);
  return day;
};

export const optional =
  <T>(type: Type<T>): Type<T | null | undefined> =>
  (value) =>
    value === undefined || value === null ? null : type(value);

export const list =
  <T>(type: Type<T>): Type<T[]> =>
  (value) => {
    if (!Array.isArray(value)) throw wrongType('a list', value);
    return value.map((item) => type(item));
  };

export const textMap: Type<Record<string, string>> = (value) => {
  if (!isObject(value)) throw wrongType('a map', value);
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [text(key), text(value[key])]));
};

export const enumeration =
  <const Name extends string>(...names: Name[]): Type<Name> =>
  (value) => {
    if (!names.includes(string(value) as Name))
      throw unreadable('Exception', `Unexpected case: ${excerpt(`${value}`)}`);
    return value as Name;
  };

export function record<F extends Fields>(fields: F): Type<RecordOf<F>> {
  const entries = Object.entries(fields);
  return (value) => {
    if (!isObject(value)) throw wrongType('a record', value);
    const unknown = Object.keys(value).filter((name) => !Object.hasOwn(fields, name) && value[name] !== null);
    if (unknown.length > 0) throw invalidArgument(`Unexpected fields: ${excerpt(unknown.join(', '))}`);
    const values = entries.map(([name, type]) => {
      try {
        return type(value[name]);
      } catch (error) {
        throw value[name] === undefined ? preprocessingFailed(`Missing non-optional fields: Set(${name})`) : error;
      }
    });
    while (values.at(-1) === null) values.pop();
    const result: JsonObject = {};
    for (const [index, [name]] of entries.entries()) if (index < values.length) result[name] = values[index];
    return result as RecordOf<F>;
  };
}

export function variant<T>(constructors: Record<string, Type<T>>): Type<{ tag: string; value: T }> {
  return (value) => {
    if (!isObject(value) || !('tag' in value && 'value' in value)) throw invalidArgument(mismatch('a variant', value));
    const tag = string(value.tag);
    if (!Object.hasOwn(constructors, tag)) throw invalidArgument(`Unexpected variant tag: ${excerpt(tag)}`);
    return { tag, value: (constructors[tag] as Type<T>)(value.value) };
  };
}
