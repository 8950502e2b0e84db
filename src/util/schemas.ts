import { readFileSync } from 'node:fs';
import { Ajv2020, type ErrorObject, type ValidateFunction } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { CantonA2AError } from './errors.js';
import { excerpt, type JsonObject } from './json.js';

export const schemasUrl = new URL('../../schemas/', import.meta.url);

export const readSchema = (name: string): JsonObject => JSON.parse(readFileSync(new URL(name, schemasUrl), 'utf8'));

export function createAjv(): Ajv2020 {
  const ajv = new Ajv2020({ useDefaults: true, verbose: true, strictTypes: false, strictRequired: false });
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
    // The last error is the outermost, so a failed choice between shapes is reported as such.
    const error = validate.errors?.at(-1);
    throw new CantonA2AError(
      'invalid',
      error ? explain(error, validate.errors?.at(-2), subject) : `${subject} is not valid.`,
    );
  };
}

/** A check against a file in `schemas/`, or against one of its `$defs`. */
export const schemaCheck = <T>(name: string, definition?: string): Check<T> =>
  createCheck<T>(() => {
    const schema = readSchema(name);
    return createAjv().compile(definition ? { $defs: schema.$defs, $ref: `#/$defs/${definition}` } : schema);
  });

function explain(error: ErrorObject, previous: ErrorObject | undefined, subject: string): string {
  const path = subject + excerpt(error.instancePath.replaceAll('/', '.'), 200);
  const schema = error.parentSchema ?? {};
  switch (error.keyword) {
    case 'required':
      return `${path}.${error.params.missingProperty} is missing.`;
    case 'additionalProperties': {
      const known = Object.keys(schema.properties ?? {}).join(', ');
      return `${path} has no field "${excerpt(error.params.additionalProperty)}". Its fields are: ${known}.`;
    }
    case 'unevaluatedProperties':
      return `${path} has no field "${excerpt(error.params.unevaluatedProperty)}".`;
    case 'propertyNames':
      return `${path} has the name "${excerpt(error.params.propertyName)}", which must be ${previous?.parentSchema?.title ?? 'another'}.`;
    case 'enum':
      return `${path} must be one of: ${error.params.allowedValues.join(', ')}.`;
    case 'pattern':
    case 'oneOf':
    case 'anyOf':
      if (schema.title) return `${path} must be ${schema.title}.`;
  }
  return `${path} ${error.message}.`;
}
