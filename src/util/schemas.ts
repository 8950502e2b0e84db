import { readFileSync } from 'node:fs';
import { Ajv2020, type Options, type ValidateFunction } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { CantonA2AError } from './errors.js';
import type { JsonObject } from './json.js';
import { explain } from './schema-errors.js';

export const schemasUrl = new URL('../../schemas/', import.meta.url);

export const readSchema = (name: string): JsonObject => JSON.parse(readFileSync(new URL(name, schemasUrl), 'utf8'));

export function createAjv(options?: Options): Ajv2020 {
  const ajv = new Ajv2020({ useDefaults: true, verbose: true, strictTypes: false, strictRequired: false, ...options });
  addFormats.default(ajv);
  return ajv;
}

/** Returns the value if it is valid, and otherwise throws an error that names the field, as part of `subject`. */
export type Check<T> = (value: unknown, subject: string) => T;

/** Compiles on first use, so that a command pays only for the schemas that it needs. */
export function createCheck<T>(compile: () => ValidateFunction): Check<T> {
  let validate: ValidateFunction | undefined;
  return (value, subject) => {
    validate ??= compile();
    if (validate(value)) return value as T;
    throw new CantonA2AError('invalid', explain(validate, subject));
  };
}

/** With Ajv's defaults, compiling takes three times as long, on every start. A test validates the files themselves. */
const SHIPPED: Options = { validateSchema: false, inlineRefs: false, code: { optimize: false } };

/** A check against a file in `schemas/`, or against one of its `$defs`. */
export const schemaCheck = <T>(name: string, definition?: string): Check<T> =>
  createCheck<T>(() => {
    const schema = readSchema(name);
    return createAjv(SHIPPED).compile(definition ? { $defs: schema.$defs, $ref: `#/$defs/${definition}` } : schema);
  });
