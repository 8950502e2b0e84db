import { isSafeNumber } from 'lossless-json';
import { CantonA2AError } from '../util/errors.js';
import { excerpt, isObject, type JsonObject } from '../util/json.js';

const PLACEHOLDER = /\{\{\s*([^{}|\s]+)\s*(\|\s*number\s*)?\}\}/g;
const ONLY_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);

/**
 * Fills the placeholders of a JSON template in one pass, so that a value is never read as a template itself.
 * A string that is only `{{a.b}}` becomes that value, or null where there is none. `{{a.b|number}}` becomes a
 * JSON number. Within longer text, a placeholder becomes the value's text.
 */
export function render(template: unknown, scope: JsonObject): unknown {
  if (Array.isArray(template)) return template.map((child) => render(child, scope));
  if (isObject(template)) {
    return Object.fromEntries(Object.entries(template).map(([key, child]) => [key, render(child, scope)]));
  }
  if (typeof template !== 'string') return template;
  const [, path, asNumber] = ONLY_PLACEHOLDER.exec(template) ?? [];
  if (path === undefined) return renderText(template, scope);
  const value = lookUp(scope, path);
  return asNumber && typeof value === 'string' ? exactNumber(value, path) : value;
}

/** The path of each placeholder in a template. */
export function pathsIn(template: unknown): string[] {
  if (typeof template === 'string') return [...template.matchAll(PLACEHOLDER)].map(([, path = '']) => path);
  return typeof template === 'object' && template !== null ? Object.values(template).flatMap(pathsIn) : [];
}

export const renderText = (template: string, scope: JsonObject): string =>
  template.replace(PLACEHOLDER, (_all, path: string) => {
    const value = lookUp(scope, path) ?? '';
    return typeof value === 'string' ? value : JSON.stringify(value);
  });

function lookUp(scope: JsonObject, path: string): unknown {
  let value: unknown = scope;
  for (const key of path.split('.')) {
    const found = typeof value === 'object' && value !== null && Object.hasOwn(value, key);
    value = found ? (value as JsonObject)[key] : null;
  }
  return value ?? null;
}

function exactNumber(digits: string, path: string): number {
  if (Number.isFinite(Number(digits)) && isSafeNumber(digits)) return Number(digits);
  throw new CantonA2AError('invalid', `${path} is ${excerpt(digits)}, which a JSON number cannot hold exactly.`);
}
