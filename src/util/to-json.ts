import { assertPlainJson } from './json.js';

/** A program's value as JSON text. A bigint becomes a string, and NaN is refused where it would have become null. */
export function toJsonText(value: unknown): string {
  assertPlainJson(value);
  return JSON.stringify(value, (_key, child) => (typeof child === 'bigint' ? String(child) : child));
}
