/** Daml's types, as functions that check a JSON value and return it in the form that Canton sends. */
import { excerpt, isObject, type JsonObject } from '../../../util/json.js';
import { invalidArgument } from '../errors.js';

export type Type<T> = (value: unknown) => T;
export type Fields = Record<string, Type<unknown>>;
export type Value<T> = T extends Type<infer V> ? V : never;
export type RecordOf<F extends Fields> = { [Name in keyof F]: Value<F[Name]> };

const SCALE = 10;
const DECIMAL = /^([+-]?)(\d{1,60})(?:\.(\d{1,60}))?(?:[eE]([+-]?\d{1,2}))?$/;
const TIME = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/;

const mismatch = (expected: string, value: unknown) =>
  invalidArgument(`Expected ${expected} but got ${excerpt(JSON.stringify(value) ?? 'nothing')}`);

const matching =
  (expected: string, pattern: RegExp): Type<string> =>
  (value) => {
    if (typeof value !== 'string' || !pattern.test(value)) throw mismatch(expected, value);
    return value;
  };

export const party = matching('a party', /^[\w :-]{1,255}$/);
export const contractId = matching('a contract id', /^00(?:[0-9a-f]{2}){32,126}$/);

export const text: Type<string> = (value) => {
  if (typeof value !== 'string') throw mismatch('a text', value);
  if (value.includes('\0')) throw invalidArgument('Text contains null character');
  return value.toWellFormed();
};

export const bool: Type<boolean> = (value) => {
  if (typeof value !== 'boolean') throw mismatch('a boolean', value);
  return value;
};

const digitsOf = (value: unknown) => (typeof value === 'number' ? String(value) : value);

export const int: Type<string> = (value) => {
  const number = BigInt(matching('an Int64', /^[+-]?\d{1,40}$/)(digitsOf(value)));
  if (BigInt.asIntN(64, number) !== number) throw mismatch('an Int64', value);
  return String(number);
};

/** A decimal as a whole number of its smallest unit, which is how decimals are compared. */
export function units(value: unknown): bigint {
  const digits = digitsOf(value);
  const match = typeof digits === 'string' && DECIMAL.exec(digits);
  if (!match) throw mismatch('a decimal', value);
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  const shift = SCALE + Number(exponent) - fraction.length;
  const written = BigInt(`${sign}${whole}${fraction}`);
  const factor = 10n ** BigInt(Math.abs(shift));
  if (shift < 0 && written % factor !== 0n) throw mismatch(`at most ${SCALE} decimal places`, value);
  const result = shift < 0 ? written / factor : written * factor;
  if (result >= 10n ** 38n || result <= -(10n ** 38n)) throw mismatch('at most 28 digits before the point', value);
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
  const [, local = '', fraction = '', zone] = (typeof value === 'string' && TIME.exec(value)) || [];
  const instant = new Date(local + zone);
  if (!isOnCalendar(local) || Number.isNaN(instant.getTime())) throw mismatch('a time', value);
  const micros = `.${fraction.padEnd(6, '0').slice(0, 6)}`.replace(/(\.000)?000$/, '');
  return `${instant.toISOString().slice(0, 19)}${micros}Z`;
};

export const date: Type<string> = (value) => {
  const day = matching('a date', /^\d{4}-\d\d-\d\d$/)(value);
  if (!isOnCalendar(`${day}T00:00:00`)) throw mismatch('a date', value);
  return day;
};

export const optional =
  <T>(type: Type<T>): Type<T | null | undefined> =>
  (value) =>
    value === undefined || value === null ? null : type(value);

export const list =
  <T>(type: Type<T>): Type<T[]> =>
  (value) => {
    if (!Array.isArray(value)) throw mismatch('a list', value);
    return value.map((item) => type(item));
  };

export const textMap: Type<Record<string, string>> = (value) => {
  if (!isObject(value)) throw mismatch('a map', value);
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [text(key), text(value[key])]));
};

export const enumeration =
  <const Name extends string>(...names: Name[]): Type<Name> =>
  (value) => {
    if (!names.includes(value as Name)) throw mismatch(`one of ${names.join(', ')}`, value);
    return value as Name;
  };

export function record<F extends Fields>(fields: F): Type<RecordOf<F>> {
  const entries = Object.entries(fields);
  return (value) => {
    if (!isObject(value)) throw mismatch('a record', value);
    const unknown = Object.keys(value).filter((name) => !Object.hasOwn(fields, name) && value[name] !== null);
    if (unknown.length > 0) throw invalidArgument(`Unexpected fields: ${excerpt(unknown.join(', '))}`);
    const values = entries.map(([name, type]) => {
      try {
        return type(value[name]);
      } catch (error) {
        throw value[name] === undefined ? invalidArgument(`Missing non-optional fields: Set(${name})`) : error;
      }
    });
    while (values.at(-1) === null) values.pop();
    const result: JsonObject = {};
    for (const [index, [name]] of entries.entries()) if (index < values.length) result[name] = values[index];
    return result as RecordOf<F>;
  };
}

export function variant<T>(constructors: Record<string, Type<T>>): Type<{ tag: string; value: T }> {
  const tagOf = enumeration(...Object.keys(constructors));
  return (value) => {
    if (!isObject(value)) throw mismatch('a variant', value);
    const tag = tagOf(value.tag);
    return { tag, value: (constructors[tag] as Type<T>)(value.value) };
  };
}
