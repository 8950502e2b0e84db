/** Writes small DARs. The tests in test/canton read the real compiler's. */
import { createHash } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { ZipFile } from 'yazl';
import { BUILTINS, wireMessages } from '../../../src/ledger/dar/wire.js';

const messages = wireMessages();
const encode = (name, value) => messages.lookupType(name).encode(value).finish();
const CODES = Object.fromEntries(Object.entries(BUILTINS).map(([code, name]) => [name, Number(code)]));

export function archiveOf(content) {
  const payload = encode('Payload', content);
  const id = createHash('sha256').update(payload).digest('hex');
  return { id, bytes: Buffer.from(encode('Archive', { payload, hash: id })) };
}

/**
 * Each definition is named `Module:Entity`, or by `Entity` alone in the module `Main`. A type is a name, a number, a
 * lower-case variable, or a list of a head and its arguments. `edit` may change the package before it is encoded.
 */
export function lfPackage(name, { data = {}, templates = {} }, imports = [], edit = (_wire) => {}) {
  const strings = [];
  const dottedNames = [];
  const types = [];
  const word = (text) => (strings.includes(text) ? strings.indexOf(text) : strings.push(text) - 1);
  const dotted = (text) => dottedNames.push({ segments: text.split('.').map(word) }) - 1;
  const split = (entity) => (entity.includes(':') ? entity.split(':') : ['Main', entity]);

  function reference(entity) {
    const imported = imports.findIndex((each) => each.defines.includes(entity));
    const [module, own] = split(entity);
    const home = imported < 0 ? { self: Buffer.alloc(0) } : { string: word(imports[imported].id) };
    return { module: { package: home, name: dotted(module) }, name: dotted(own) };
  }
  function plainType(head, args) {
    if (typeof head === 'number') return { nat: head };
    if (head in CODES) return { builtin: { code: CODES[head], args } };
    if (/^[a-z]/.test(head)) return { variable: { name: word(head), args } };
    return { defined: { reference: reference(head), args } };
  }
  function type(spec) {
    const [head, ...args] = Array.isArray(spec) ? spec : [spec];
    return { interned: types.push(plainType(head, args.map(type))) - 1 };
  }
  const fields = (specs) =>
    specs && { fields: Object.entries(specs).map(([field, spec]) => ({ name: word(field), type: type(spec) })) };

  const modules = new Map();
  function moduleOf(entity) {
    const [module] = split(entity);
    if (!modules.has(module)) modules.set(module, { name: dotted(module), dataTypes: [], templates: [] });
    return modules.get(module);
  }
  const define = (entity, { params = [], record, variant, constructors }) =>
    moduleOf(entity).dataTypes.push({
      name: dotted(split(entity)[1]),
      params: params.map((param) => ({ name: word(param) })),
      record: fields(record),
      variant: fields(variant),
      enumeration: constructors && { names: constructors.map(word) },
    });

  for (const [entity, definition] of Object.entries(data)) define(entity, definition);
  for (const [entity, { record = {}, instances = [], choices = {} }] of Object.entries(templates)) {
    define(entity, { record });
    moduleOf(entity).templates.push({
      name: dotted(split(entity)[1]),
      instances: instances.map((each) => ({ interface: reference(each) })),
      choices: Object.entries(choices).map(([choice, { takes, returns, consuming }]) => {
        define(choice, { record: takes });
        return { name: word(choice), consuming, argument: { type: type(choice) }, returns: type(returns) };
      }),
    });
  }
  const wire = { modules: [...modules.values()], strings, dottedNames, types, metadata: { name: word(name) } };
  edit(wire);
  return { ...archiveOf({ lf2: wire }), defines: Object.keys(data) };
}

export function zipOf(files) {
  const zip = new ZipFile();
  for (const [name, content] of Object.entries(files)) zip.addBuffer(Buffer.from(content), name);
  zip.end();
  return buffer(zip.outputStream);
}

/** The manifest is folded at 72 columns, as the compiler's is. */
export function darOf(...packages) {
  const nameOf = ({ id }) => `app/app-${id}.dalf`;
  const mainLine = `Main-Dalf: ${nameOf(packages[0])}`.match(/.{1,71}/g).join('\r\n ');
  return zipOf({
    'META-INF/MANIFEST.MF': `Manifest-Version: 1.0\r\n${mainLine}\r\nFormat: daml-lf\r\n`,
    ...Object.fromEntries(packages.toReversed().map((each) => [nameOf(each), each.bytes])),
  });
}

/** Resolves to the path of a file in a folder of its own, which lasts until the test ends. */
export async function saved(content) {
  const folder = await mkdtemp(join(tmpdir(), 'canton-a2a-dar-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'app.dar'), await content);
  return join(folder, 'app.dar');
}
