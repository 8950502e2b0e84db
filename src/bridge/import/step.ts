/** Works out one step of a capability: which template a choice creates, and what goes into the choice's argument. */
import { type Choice, type Dar, entityOf, type Field, type LfType, type Template } from '../../ledger/dar/types.js';
import type { TypeId } from '../../ledger/ledger.js';
import { canonicalJson, type JsonObject } from '../../util/json.js';
import { type FieldsSchema, fieldsSchema } from './json-schema.js';

/** What tells the request step from the record step. */
export interface StepKind {
  /** The standard's interface on the template that the step creates. */
  creates: TypeId;
  /** The placeholder of the capability's own fields. */
  scope: 'input' | 'result';
  /** The placeholder for a parameter that the adapter fills by itself. */
  supplied(parameter: Field): string | undefined;
}

export interface Step {
  choice: Choice;
  /** One template, unless the types do not tell. */
  candidates: Template[];
  argument: JsonObject;
  fields: Field[];
  schema: FieldsSchema;
  /** The fields that the first candidate does not hold under the same name and type. */
  strays: string[];
}

const RETURN_DEPTH = 3;

function recordFields(dar: Dar, type: LfType): Field[] | undefined {
  const definition = type.kind === 'Defined' ? dar.definitionOf(type) : undefined;
  return definition?.form === 'record' ? definition.fields : undefined;
}

/** What a choice returns contract ids of: directly, or inside a record, tuple, list or Optional. */
function returnedIds(dar: Dar, returns: LfType): Set<TypeId> {
  const ids = new Set<TypeId>();
  let level = new Set([returns]);
  for (let depth = 0; depth <= RETURN_DEPTH; depth++) {
    const next = new Set<LfType>();
    for (const type of level) {
      const [target] = type.args;
      if (type.kind === 'ContractId' && target?.kind === 'Defined') ids.add(target.id);
      else for (const inner of recordFields(dar, type)?.map((field) => field.type) ?? type.args) next.add(inner);
    }
    level = new Set([...next].slice(0, 100));
  }
  return ids;
}

/** `RequestNav`, `NavRequest_Complete` and `NavRecord` all come to `nav`. */
export const stemOf = (name: string): string =>
  name
    .replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])/g, '$1$3-$2$4')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter((word) => !['', 'request', 'record', 'complete', 'service'].includes(word))
    .join('-');

/** Keeps those that pass, unless none does. */
export function preferring<T>(items: T[], passes: (item: T) => boolean): T[] {
  const passing = items.filter(passes);
  return passing.length > 0 ? passing : items;
}

/** Nothing, if the choice does not return a contract of the step's kind. `hint` is a name that the template may share. */
export function stepOf(dar: Dar, choice: Choice, kind: StepKind, hint: string): Step | undefined {
  const returned = returnedIds(dar, choice.returns);
  const conforming = dar.templates.filter(({ interfaces }) => interfaces.includes(kind.creates));
  const named = conforming.filter(({ id }) => returned.has(id));
  const possible = named.length === 0 && returned.has(kind.creates) ? conforming : named;
  if (possible.length === 0) return undefined;

  const shapeOf = (field: Field) => canonicalJson({ ...fieldsSchema(dar, [field], choice.name), required: undefined });
  const straysIn = (template: Template, fields: Field[]) =>
    fields.filter(
      (field) => !template.fields.some((its) => its.name === field.name && shapeOf(its) === shapeOf(field)),
    );

  // The fields are the choice's own parameters, or those of the one record that wraps them.
  const own = choice.parameters.filter((parameter) => !kind.supplied(parameter));
  const wrapped = own.length === 1 && own[0] ? recordFields(dar, own[0].type) : undefined;
  const fitting = (fields: Field[]) => possible.filter((template) => straysIn(template, fields).length === 0);
  const isWrapped = wrapped !== undefined && fitting(own).length === 0;
  const fields = isWrapped ? wrapped : own;

  const fit = fitting(fields);
  const candidates = preferring(fit.length > 0 ? fit : possible, (each) => stemOf(entityOf(each)) === stemOf(hint));
  const placeholder = (parameter: Field) =>
    kind.supplied(parameter) ?? (isWrapped ? kind.scope : `${kind.scope}.${parameter.name}`);
  return {
    choice,
    candidates,
    argument: Object.fromEntries(choice.parameters.map((each) => [each.name, `{{${placeholder(each)}}}`])),
    fields,
    schema: fieldsSchema(dar, fields, choice.name),
    strays: straysIn(candidates[0] as Template, fields).map(({ name }) => name),
  };
}
