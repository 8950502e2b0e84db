import { isSafeNumber, parse } from 'lossless-json';
import { CantonA2AError, messageOf } from './errors.js';

export type JsonObject = Record<string, unknown>;

export const MAX_JSON_DEPTH = 64;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/**
 * Parses JSON from outside without rounding. A number that a double would change is refused, or with
 * `inexact: 'quote'` becomes a string of the same digits. A repeated key and deep nesting are refused.
 */
export function parseExactJson(text: string, inexact: 'refuse' | 'quote' = 'refuse'): unknown {
  const parseNumber = (digits: string) => {
    // The library refuses every large integer, though some come out of a double with the digits that went in.
    if (String(Number(digits)) === digits || isSafeNumber(digits)) return Number(digits);
    if (inexact === 'quote') return digits;
    throw new CantonA2AError('invalid', `The number ${excerpt(digits)} would be rounded. Send it as a string.`);
  };
  let value: unknown;
  try {
    value = asWritten(text) ?? parse(text, null, parseNumber);
  } catch (error) {
    if (error instanceof CantonA2AError) throw error;
    if (error instanceof RangeError) throw tooDeep();
    throw new CantonA2AError('invalid', `Not valid JSON: ${excerpt(messageOf(error), 200)}`, {
      cause: new SyntaxError(),
    });
  }
  assertPlainJson(value);
  return value;
}

/** Text that comes back the same from the built-in parser has lost nothing, and that parser is many times faster. */
function asWritten(text: string): unknown {
  try {
    const value = JSON.parse(text);
    return JSON.stringify(value) === text ? value : undefined;
  } catch {
    return undefined;
  }
}

const tooDeep = () => new CantonA2AError('invalid', `JSON may be nested ${MAX_JSON_DEPTH} levels deep at most.`);

/** Refuses deep nesting, and the numbers that JSON has no spelling for. */
export function assertPlainJson(value: unknown, levels = MAX_JSON_DEPTH): void {
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new CantonA2AError('invalid', `JSON has no number ${value}.`);
  }
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
  if (levels === 0) throw tooDeep();
  for (const child of Object.values(value)) assertPlainJson(child, levels - 1);
}

/** JSON with sorted keys, so that equal values give equal text. */
export const canonicalJson = (value: unknown): string =>
  JSON.stringify(value, (_key, child) =>
    isObject(child) ? Object.fromEntries(Object.entries(child).sort(([a], [b]) => (a < b ? -1 : 1))) : child,
  );

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Shortens someone else's text for an error message, and drops what a ledger or terminal cannot take. */
export function excerpt(text: string, length = 60): string {
  const short = text.length > length ? `${text.slice(0, length)}…` : text;
  return short.toWellFormed().replace(/\p{Cc}/gu, ' ');
}
