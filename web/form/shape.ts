/** Reads a JSON Schema as the controls that it needs. What no control fits is typed as JSON. */
import { isObject, type JsonObject } from '../../src/util/json.js';

export interface Member {
  name: string;
  shape: Shape;
  required: boolean;
}

export type Shape = { description?: string; title?: string } & (
  | { kind: 'text'; format?: string; minLength?: number; maxLength?: number }
  | { kind: 'number'; whole: boolean; minimum?: number; maximum?: number }
  | { kind: 'options'; values: unknown[] }
  | { kind: 'fixed'; value: unknown }
  /** A tuple is a record that is sent as an array. */
  | { kind: 'record'; members: Member[]; tuple?: boolean }
  | { kind: 'list'; item: Shape; minItems?: number; maxItems?: number }
  | { kind: 'map'; item: Shape }
  | { kind: 'variant'; cases: Shape[] }
  | { kind: 'json' }
);

/** A few references can describe a form of millions of fields. */
const MAX_SHAPES = 2000;
const MAX_DEPTH = 32;
const AS_JSON: Shape = { kind: 'json' };

const textIn = (value: unknown) => (typeof value === 'string' ? value : undefined);
const numberIn = (value: unknown) => (typeof value === 'number' ? value : undefined);
const listIn = (value: unknown): unknown[] | undefined =>
  Array.isArray(value) && value.length > 0 ? value : undefined;

function resolve(root: JsonObject, reference: string): unknown {
  const [start, ...steps] = reference.split('/').map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  return start === '#'
    ? steps.reduce<unknown>((node, step) => (isObject(node) ? node[step] : undefined), root)
    : undefined;
}

function formatOf(schema: JsonObject): string | undefined {
  const daml = textIn(schema['x-daml'])?.split(' ')[0];
  return daml === 'Numeric'
    ? 'decimal'
    : daml === 'Int64'
      ? 'int64'
      : daml === 'Time'
        ? 'date-time'
        : textIn(schema.format);
}

/** A field that may be left out needs no second way to say nothing. */
function withoutNull(shape: Shape): Shape {
  if (shape.kind !== 'variant') return shape;
  const cases = shape.cases.filter((each) => each.kind !== 'fixed' || each.value !== null);
  const [only] = cases;
  if (only && cases.length === 1) return { ...only, description: shape.description ?? only.description };
  return only ? { ...shape, cases } : shape;
}

export function shapeOf(root: JsonObject): Shape {
  let made = 0;

  function read(schema: unknown, above: unknown[]): Shape {
    // A recursive type is JSON from the point where it repeats.
    if (++made > MAX_SHAPES || !isObject(schema) || above.includes(schema) || above.length > MAX_DEPTH) return AS_JSON;
    const shape = bare(schema, (child) => read(child, [...above, schema]));
    return {
      ...shape,
      title: textIn(schema.title) ?? shape.title,
      description: textIn(schema.description) ?? shape.description,
    };
  }

  function bare(schema: JsonObject, inner: (schema: unknown) => Shape): Shape {
    const { type, properties } = schema;
    if (typeof schema.$ref === 'string') return inner(resolve(root, schema.$ref));
    if ('const' in schema) return { kind: 'fixed', value: schema.const };
    const values = listIn(schema.enum);
    if (values) return values.length === 1 ? { kind: 'fixed', value: values[0] } : { kind: 'options', values };
    const all = listIn(schema.allOf);
    if (all) return all.length === 1 && !properties ? inner(all[0]) : AS_JSON;
    const cases =
      listIn(schema.oneOf ?? schema.anyOf) ??
      listIn(type)?.map((each) => ({ ...schema, type: each, title: undefined, description: undefined }));
    if (cases && (!properties || Array.isArray(type))) return { kind: 'variant', cases: cases.map(inner) };

    switch (type ?? (properties ? 'object' : undefined)) {
      case 'null':
        return { kind: 'fixed', value: null };
      case 'boolean':
        return { kind: 'options', values: [true, false] };
      case 'string':
        return {
          kind: 'text',
          format: formatOf(schema),
          minLength: numberIn(schema.minLength),
          maxLength: numberIn(schema.maxLength),
        };
      case 'integer':
      case 'number':
        return {
          kind: 'number',
          whole: type === 'integer',
          minimum: numberIn(schema.minimum),
          maximum: numberIn(schema.maximum),
        };
      case 'array':
        return ofArray(schema, inner);
      case 'object':
        return ofObject(schema, inner);
      default:
        return AS_JSON;
    }
  }

  const shape = read(root, []);
  return made > MAX_SHAPES ? AS_JSON : shape;
}

function ofArray(schema: JsonObject, inner: (schema: unknown) => Shape): Shape {
  const places = listIn(schema.prefixItems ?? schema.items);
  if (!places) {
    return {
      kind: 'list',
      item: inner(schema.items),
      minItems: numberIn(schema.minItems),
      maxItems: numberIn(schema.maxItems),
    };
  }
  const members = places.map((place, index) => ({ name: String(index), shape: inner(place), required: true }));
  return { kind: 'record', members, tuple: true };
}

function ofObject(
  { properties, required, additionalProperties }: JsonObject,
  inner: (schema: unknown) => Shape,
): Shape {
  if (!isObject(properties) && additionalProperties !== false)
    return { kind: 'map', item: inner(additionalProperties) };
  const members = Object.entries(isObject(properties) ? properties : {}).map(([name, schema]) => {
    const isRequired = listIn(required)?.includes(name) ?? false;
    return { name, shape: isRequired ? inner(schema) : withoutNull(inner(schema)), required: isRequired };
  });
  return { kind: 'record', members };
}
