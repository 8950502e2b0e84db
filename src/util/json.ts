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
    if (isExact(digits)) return Number(digits);
    if (inexact === 'quote') return digits;
    throw new CantonA2AError('invalid', `The number ${excerpt(digits)} would be rounded. Send it as a string.`);
  };
  let value: unknown;
  try {
    value = parsedWhole(text) ?? parse(text, null, parseNumber);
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

/** The library refuses every large integer, though some come out of a double with the digits that went in. */
const isExact = (digits: string): boolean => String(Number(digits)) === digits || isSafeNumber(digits);

const STRINGS = /"[^"\\]*(?:\\.[^"\\]*)*"/g;
const NUMBERS = /-?\d[\d.e+-]*/gi;

/** The built-in parser is many times faster. It has lost nothing if each number is exact and each colon left a key. */
function parsedWhole(text: string): unknown {
  try {
    const value = JSON.parse(text);
    const outline = text.replace(STRINGS, '');
    const isWhole = (outline.match(NUMBERS) ?? []).every(isExact) && outline.split(':').length - 1 === keysIn(value);
    return isWhole ? value : undefined;
  } catch {
    return undefined;
  }
}

function keysIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const children = Object.values(value);
  return children.reduce((sum, child) => sum + keysIn(child), Array.isArray(value) ? 0 : children.length);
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
