import { readdirSync } from 'node:fs';
import type { TypeId } from '../ledger/ledger.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { canonicalJson, type JsonObject } from '../util/json.js';
import { type Check, readSchema, schemaCheck, schemasUrl } from '../util/schemas.js';
import { sha256 } from './ids.js';
import { valueCheck } from './values.js';

interface Step {
  template: TypeId;
  choice: string;
  argument: JsonObject;
  batchTag?: string;
}

type FieldsSchema = JsonObject & { properties: JsonObject };

/** A file in the form of `schemas/capability.schema.json`. */
export interface Manifest {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: JsonObject[];
  role: TypeId;
  request: Step;
  record: Step;
  input: FieldsSchema;
  output: FieldsSchema;
}

/** A capability's input or its result. */
export interface Fields {
  check: Check<JsonObject>;
  /** Picks the fields that have a value out of a contract's payload, or out of an agent's reply. */
  pick(source: JsonObject): JsonObject;
  /** What the ledger holds, in our spelling. The ledger has vouched for it, so a value that our schema refuses stays as it is. */
  tidy(value: JsonObject): JsonObject;
  /** As the ledger takes them: every field, with null for those left out. */
  encode(value: JsonObject): JsonObject;
  /** The same as `digest` in the Daml model. */
  hash(value: JsonObject): string;
}

export interface Capability {
  manifest: Manifest;
  input: Fields;
  result: Fields;
}

export interface Capabilities {
  get(id: string): Capability | undefined;
  /** The capability with this request or record template. */
  ofTemplate(template: TypeId): Capability | undefined;
  /** What a role can be asked for. A role with no offer has every capability of its template. */
  ofRole(role: { template: TypeId; offer?: { capabilities: string[] } }): Capability[];
}

const checkManifest = schemaCheck<Manifest>('capability.schema.json');

function fieldsOf(schema: FieldsSchema): Fields {
  const names = Object.keys(schema.properties).sort();
  const hashOf = (field: unknown) => sha256(typeof field === 'string' ? field : canonicalJson(field));
  const check = valueCheck(schema);
  return {
    check,
    tidy(value) {
      try {
        return check(value, 'value');
      } catch {
        return value;
      }
    },
    pick: (source) => Object.fromEntries(names.flatMap((name) => (source[name] == null ? [] : [[name, source[name]]]))),
    encode: (value) => Object.fromEntries(names.map((name) => [name, value[name] ?? null])),
    hash: (value) => sha256(names.map((name) => (value[name] == null ? '-' : hashOf(value[name]))).join('')),
  };
}

const capabilityOf = (manifest: Manifest): Capability => ({
  manifest,
  input: fieldsOf(manifest.input),
  result: fieldsOf(manifest.output),
});

/** Compiles the schemas now, so that a fault in them stops the start and not a task. */
function importedCapability(source: string, content: unknown): Capability {
  const capability = capabilityOf(checkManifest(content, source));
  for (const fields of [capability.input, capability.result]) {
    try {
      fields.check({}, source);
    } catch (error) {
      if (!(error instanceof CantonA2AError)) throw new CantonA2AError('invalid', `${source}: ${messageOf(error)}`);
    }
  }
  return capability;
}

/** The built-in capabilities, and those whose manifests are given, by the name to use in errors. */
export function loadCapabilities(imported: Record<string, unknown> = {}): Capabilities {
  const builtIn = readdirSync(new URL('capabilities/', schemasUrl)).map((name) =>
    capabilityOf(readSchema(`capabilities/${name}`) as unknown as Manifest),
  );
  const all = [...builtIn, ...Object.entries(imported).map(([source, content]) => importedCapability(source, content))];
  const byId = new Map<string, Capability>();
  const byTemplate = new Map<TypeId, Capability>();
  for (const capability of all) {
    const { id, request, record } = capability.manifest;
    if (byId.has(id)) throw new CantonA2AError('invalid', `Two capabilities have the id "${id}". Rename one.`);
    byId.set(id, capability);
    byTemplate.set(request.template, capability).set(record.template, capability);
  }
  return {
    get: (id) => byId.get(id),
    ofTemplate: (template) => byTemplate.get(template),
    ofRole: ({ template, offer }) =>
      all.filter(({ manifest }) => manifest.role === template && (offer?.capabilities.includes(manifest.id) ?? true)),
  };
}
