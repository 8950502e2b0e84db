/** Says which field failed a schema, and how to mend it. A value is never quoted, as it may be a secret. */
import type { AnySchemaObject, ErrorObject, ValidateFunction } from 'ajv/dist/2020.js';
import { excerpt, isObject } from './json.js';

const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
  object: 'an object',
};
const FORMATS: Record<string, string> = {
  'date-time': 'a time such as 2030-01-31T09:30:00Z',
  date: 'a date such as 2030-01-31',
};

const kindOf = (value: unknown) => (value === null ? 'empty' : Array.isArray(value) ? 'a list' : KINDS[typeof value]);
const squeezed = (name: string) => name.toLowerCase().replace(/[\s_-]/g, '');

/** With those that it takes from another definition. */
function fieldsOf(schema: AnySchemaObject, root: AnySchemaObject): string[] {
  const base = root.$defs?.[String(schema.$ref).replace('#/$defs/', '')];
  return Object.keys({ ...base?.properties, ...schema.properties });
}

function unknownField(path: string, name: string, fields: string[]): string {
  const meant = fields.find((field) => squeezed(field) === squeezed(name));
  const list = fields.length > 0 ? ` Its fields are: ${fields.join(', ')}.` : '';
  return `${path} has no field "${excerpt(name)}".${meant ? ` Write it as "${meant}".` : list}`;
}

function typeRemedy({ params: { type }, data, parentSchema: schema = {} }: ErrorObject, fields: string[]): string {
  if (type === 'object' && fields.length > 0) return ` Its fields are: ${fields.join(', ')}.`;
  if (type === 'object' && isObject(schema.additionalProperties)) return ' Give each entry under its name.';
  if (type === 'array') return ' Write it as [first, second].';
  if (type === 'boolean') return ' Write true or false.';
  if (type === 'string' && data !== null && typeof data !== 'object') return ' Put it in quotes.';
  return /integer|number/.test(type) && typeof data === 'string' ? ' Write digits, with no quotes or unit.' : '';
}

export function explain({ errors, schema: root }: ValidateFunction, subject: string): string {
  // The last error is the outermost, so a failed choice between shapes is reported as such.
  const error = errors?.at(-1);
  if (!error) return `${subject} is not valid.`;
  const { keyword, params, data, parentSchema: schema = {} } = error;
  const path = subject + excerpt(error.instancePath.replaceAll('/', '.'), 200);
  const fields = fieldsOf(schema, root as AnySchemaObject);
  switch (keyword) {
    case 'required': {
      const misspelt = Object.keys(data as object).find((name) => squeezed(name) === squeezed(params.missingProperty));
      const remedy = misspelt ? ` Write "${excerpt(misspelt)}" as "${params.missingProperty}".` : '';
      return `${path}.${params.missingProperty} is missing.${remedy}`;
    }
    case 'additionalProperties':
    case 'unevaluatedProperties':
      return unknownField(path, params.additionalProperty ?? params.unevaluatedProperty, fields);
    case 'propertyNames':
      return `${path} has the name "${excerpt(params.propertyName)}", which must be ${errors?.at(-2)?.parentSchema?.title ?? 'another'}.`;
    case 'enum':
      return `${path} must be one of: ${params.allowedValues.join(', ')}.`;
    case 'type':
      if (data === undefined) break;
      if (params.type === 'integer' && typeof data === 'number') return `${path} must be a whole number.`;
      return `${path} ${error.message}, but is ${kindOf(data)}.${typeRemedy(error, fields)}`;
    case 'format':
      if (FORMATS[params.format]) return `${path} must be ${FORMATS[params.format]}.`;
      break;
    case 'minItems':
      if (params.limit === 1) return `${path} must have at least one item.`;
      break;
    case 'pattern':
    case 'oneOf':
    case 'anyOf':
      if (schema.title) return `${path} must be ${schema.title}.`;
  }
  return `${path} ${error.message}.`;
}
