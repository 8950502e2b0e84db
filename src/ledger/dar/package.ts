/** Reads the definitions out of one Daml-LF package. Names and types are looked up only when they are asked for. */
import { createHash } from 'node:crypto';
import type { Root } from 'protobufjs';
import { excerpt } from '../../util/json.js';
import type { Definition, LfType, Reference, Template } from './types.js';
import { BUILTINS, type WireDataType, type WirePackage, type WireReference, type WireType } from './wire.js';

export interface LfPackage {
  id: string;
  name: string;
  templates(): Template[];
  definitionOf(id: string, args: LfType[]): Definition;
}

const MAX_TYPE_DEPTH = 100;
const MAX_NAME_LENGTH = 1000;
/** Far more than any model needs. Parts are shared, so a small package could ask for names without end. */
const MAX_NAME_CHARACTERS_READ = 50_000_000;
const LEAST_NAME_COST = 25;

function at<T>(table: T[], index: number): T {
  const found = table[index];
  if (found === undefined) throw new Error('a package points outside its own tables');
  return found;
}

function decode(bytes: Buffer, messages: Root): { id: string; wire: WirePackage } {
  const read = <T>(message: string, from: Uint8Array) => {
    try {
      return messages.lookupType(message).decode(from) as T;
    } catch (cause) {
      throw new Error('a package in it is damaged, or is not Daml-LF', { cause });
    }
  };
  const { payload, hash } = read<{ payload: Uint8Array; hash: string }>('Archive', bytes);
  if (createHash('sha256').update(Buffer.from(payload)).digest('hex') !== hash) {
    throw new Error('a package in it is damaged: its content does not match its id');
  }
  const { lf2 } = read<{ lf2: WirePackage | null }>('Payload', payload);
  if (!lf2) throw new Error('it is not Daml-LF 2, which Canton 3 needs. Build it with Daml 3 and --target=2.1');
  return { id: hash, wire: lf2 };
}

export function readPackage(bytes: Buffer, messages: Root, packageOf: (id: string) => LfPackage): LfPackage {
  const { id: packageId, wire } = decode(bytes, messages);

  let read = 0;

  /** Names become file names, placeholders and terminal output, so only what Daml-LF allows gets through. */
  function word(index: number): string {
    const text = at(wire.strings, index);
    read += Math.max(text.length, LEAST_NAME_COST);
    if (read > MAX_NAME_CHARACTERS_READ) throw new Error('its definitions are too large to read');
    if (text.length > MAX_NAME_LENGTH || !/^[\w$-]+$/.test(text)) throw new Error(`"${excerpt(text)}" is no Daml name`);
    return text;
  }
  function dotted(index: number): string {
    const { segments } = at(wire.dottedNames, index);
    if (segments.length > MAX_TYPE_DEPTH) throw new Error(`a name has over ${MAX_TYPE_DEPTH} parts`);
    return segments.map(word).join('.');
  }
  const name = word(wire.metadata?.name ?? -1);
  const ownId = (module: { name: number }, entity: { name: number }) =>
    `${name}:${dotted(module.name)}:${dotted(entity.name)}`;

  function referenceOf({ module, name: entity }: WireReference): Reference {
    const { by, string, imported } = module.package;
    const home =
      by === 'self' ? packageId : by === 'string' ? word(string) : at(wire.imports?.packageIds ?? [], imported);
    return { packageId: home, id: `${packageOf(home).name}:${dotted(module.name)}:${dotted(entity)}` };
  }

  /** Interned types share their parts, so each is built once: unshared, a small package could describe a vast type. */
  function typeReader(bindings = new Map<string, LfType | undefined>()) {
    const interned = new Map<number, LfType>();
    return function typeOf(type: WireType, depth = 0): LfType {
      if (depth > MAX_TYPE_DEPTH) throw new Error(`a type is nested over ${MAX_TYPE_DEPTH} levels deep`);
      const inner = (child: WireType) => typeOf(child, depth + 1);
      const apply = (head: LfType, args: WireType[]): LfType => ({ ...head, args: [...head.args, ...args.map(inner)] });
      const unserializable: LfType = { kind: 'Unserializable', args: [] };
      switch (type.form) {
        case 'variable':
          return apply(bindings.get(word(type.variable.name)) ?? unserializable, type.variable.args);
        case 'defined':
          return { kind: 'Defined', ...referenceOf(type.defined.reference), args: type.defined.args.map(inner) };
        case 'builtin': {
          const kind = BUILTINS[type.builtin.code as keyof typeof BUILTINS] ?? 'Unserializable';
          return { kind, args: type.builtin.args.map(inner) };
        }
        case 'nat':
          return { kind: 'Nat', value: Number(type.nat.toString()), args: [] };
        case 'application':
          return apply(inner(type.application.head), [type.application.arg]);
        case 'interned': {
          const known = interned.get(type.interned) ?? inner(at(wire.types, type.interned));
          interned.set(type.interned, known);
          return known;
        }
        default:
          return unserializable;
      }
    };
  }

  let dataTypes: Map<string, WireDataType> | undefined;

  function definitionOf(id: string, args: LfType[]): Definition {
    dataTypes ??= new Map(
      wire.modules.flatMap((module) => module.dataTypes.map((data) => [ownId(module, data), data])),
    );
    const data = dataTypes.get(id);
    if (!data) throw new Error(`it does not define ${excerpt(id, 200)}`);
    if (data.enumeration) return { form: 'enum', constructors: data.enumeration.names.map(word) };
    const typeOf = typeReader(new Map(data.params.map((param, index) => [word(param.name), args[index]])));
    const fields = (data.record ?? data.variant)?.fields.map((each) => ({
      name: word(each.name),
      type: typeOf(each.type),
    }));
    return fields ? { form: data.record ? 'record' : 'variant', fields } : { form: 'interface' };
  }

  function fieldsOf(type: LfType) {
    const definition = type.kind === 'Defined' && packageOf(type.packageId).definitionOf(type.id, type.args);
    return definition && definition.form === 'record' ? definition.fields : [];
  }

  function templates(): Template[] {
    const typeOf = typeReader();
    return wire.modules.flatMap((module) =>
      module.templates.map((template) => {
        const reference = { packageId, id: ownId(module, template) };
        return {
          ...reference,
          interfaces: template.instances.map((instance) => referenceOf(instance.interface).id),
          fields: fieldsOf({ kind: 'Defined', ...reference, args: [] }),
          choices: template.choices.map((choice) => ({
            name: word(choice.name),
            consuming: choice.consuming,
            parameters: fieldsOf(typeOf(choice.argument.type)),
            returns: typeOf(choice.returns),
          })),
        };
      }),
    );
  }

  return { id: packageId, name, templates, definitionOf };
}
