/** The JSON Schema of Daml values as Canton 3's JSON Ledger API spells them. `x-daml` is checked in ../values.ts. */
import { type Dar, entityOf, type Field, type LfType } from '../../ledger/dar/types.js';
import { CantonA2AError } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';

export type FieldsSchema = JsonObject & { properties: JsonObject };

const MAX_TYPES = 10_000;
/** A level of Daml takes up to four of JSON Schema, and a card that holds the schema must stay readable. */
const MAX_DEPTH = 32;
const NUMERIC_DIGITS = 38;

const exactly = (properties: JsonObject, required = Object.keys(properties)): FieldsSchema => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});

const matching = (title: string, pattern: string) => ({ type: 'string', title, pattern });

const SCALARS: Partial<Record<LfType['kind'], JsonObject>> = {
  Unit: exactly({}),
  Bool: { type: 'boolean' },
  Text: { type: 'string', 'x-daml': 'Text' },
  Int64: { ...matching('a whole number of 64 bits', '^-?0*[0-9]{1,19}$'), 'x-daml': 'Int64' },
  Time: { type: 'string', format: 'date-time', 'x-daml': 'Time' },
  Date: { ...matching('a date, such as "2030-01-31"', '^(?!0000)[0-9]{4}-[0-9]{2}-[0-9]{2}$'), format: 'date' },
  Party: matching('a party id', '^[A-Za-z0-9:_ -]{1,255}$'),
  ContractId: matching('a contract id', '^([0-9a-f]{2})+$'),
};

function numeric(scale: number): JsonObject {
  const whole = NUMERIC_DIGITS - scale;
  const fraction = `[0-9]{0,${scale}}0*`;
  const title = `a decimal with up to ${whole} digits before the point and ${scale} after it`;
  return { ...matching(title, `^-?0*[0-9]{1,${whole}}(\\.${fraction})?$`), 'x-daml': `Numeric ${scale}` };
}

/** The type inside an Optional that may be left out. Nested Optionals are lists, so they may not. */
function omissible({ kind, args: [inner] }: LfType): LfType | undefined {
  return kind === 'Optional' && inner?.kind !== 'Optional' ? inner : undefined;
}

/** `subject` names the fields' owner in errors. */
export function fieldsSchema(dar: Dar, fields: Field[], subject: string): FieldsSchema {
  const refusal = (problem: string) => new CantonA2AError('invalid', `${subject} ${problem}.`);
  const $defs: JsonObject = {};
  /** The names of the types that contain themselves, by key. */
  const recursive = new Map<string, string>();
  const open = new Set<string>();
  let budget = MAX_TYPES;

  function spend(depth: number): void {
    if (depth > MAX_DEPTH) throw refusal(`nests its types over ${MAX_DEPTH} levels deep`);
    if (--budget < 0) throw refusal(`is made of over ${MAX_TYPES} types`);
  }

  function keyOf(type: LfType, depth: number): string {
    spend(depth);
    const head = type.kind === 'Defined' ? type.packageId + type.id : type.kind === 'Nat' ? type.value : type.kind;
    return `${head}(${type.args.map((arg) => keyOf(arg, depth + 1))})`;
  }

  function record(members: Field[], depth: number): FieldsSchema {
    const properties = members.map(({ name, type }) => [name, schemaOf(omissible(type) ?? type, depth + 1)]);
    const required = members.filter(({ type }) => !omissible(type)).map(({ name }) => name);
    return exactly(Object.fromEntries(properties), required);
  }

  function expand(type: LfType & { kind: 'Defined' }, depth: number): JsonObject {
    const definition = dar.definitionOf(type);
    if (definition.form === 'interface') throw refusal('has an interface value, which JSON cannot hold');
    if (definition.form === 'enum') return { type: 'string', enum: definition.constructors };
    if (definition.form === 'record') return record(definition.fields, depth);
    const { fields: cases } = definition;
    return {
      title: `{"tag", "value"} with the tag ${cases.map(({ name }) => name).join(' or ')}, and that tag's value`,
      oneOf: cases.map(({ name, type }) => exactly({ tag: { const: name }, value: schemaOf(type, depth + 1) })),
    };
  }

  function defined(type: LfType & { kind: 'Defined' }, depth: number): JsonObject {
    const key = keyOf(type, depth);
    if (open.has(key) && !recursive.has(key)) {
      recursive.set(key, `${entityOf(type).replaceAll('$', '_')}${recursive.size + 1}`);
    }
    if (!recursive.has(key)) {
      open.add(key);
      const schema = expand(type, depth);
      open.delete(key);
      const name = recursive.get(key);
      if (!name) return schema;
      $defs[name] = schema;
    }
    return { $ref: `#/$defs/${recursive.get(key)}` };
  }

  function nestedOptional({ args: [inner] }: LfType, depth: number): JsonObject {
    spend(depth);
    const items = inner?.kind === 'Optional' ? nestedOptional(inner, depth + 1) : schemaOf(inner, depth + 1);
    return { type: 'array', items, maxItems: 1 };
  }

  function schemaOf(type: LfType | undefined, depth: number): JsonObject {
    spend(depth);
    const [first, second] = type?.args ?? [];
    const inner = (child?: LfType) => schemaOf(child, depth + 1);
    switch (type?.kind) {
      case 'Defined':
        return defined(type, depth);
      case 'Optional':
        return omissible(type) ? { anyOf: [{ type: 'null' }, inner(first)] } : nestedOptional(type, depth);
      case 'List':
        return { type: 'array', items: inner(first) };
      case 'TextMap':
        return { type: 'object', propertyNames: { pattern: '^[^\\u0000]*$' }, additionalProperties: inner(first) };
      case 'Map':
        return {
          type: 'array',
          description: 'A map, as [key, value] pairs with distinct keys.',
          'x-unique-keys': true,
          items: { type: 'array', prefixItems: [inner(first), inner(second)], minItems: 2, maxItems: 2 },
        };
      case 'Numeric':
        if (first?.kind === 'Nat' && first.value >= 0 && first.value < NUMERIC_DIGITS) return numeric(first.value);
    }
    const scalar = type && SCALARS[type.kind];
    if (!scalar) throw refusal('has a type that a contract cannot hold');
    return scalar;
  }

  const schema = record(fields, 0);
  return recursive.size > 0 ? { ...schema, $defs } : schema;
}
