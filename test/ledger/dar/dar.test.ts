import { truncate, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readDar } from '../../../src/ledger/dar/dar.js';
import { DAR_LIMITS } from '../../../src/ledger/dar/zip.js';
import { archiveOf, darOf, lfPackage, saved, zipOf } from './build.js';

const MIB = 2 ** 20;
const library = lfPackage('library', { data: { 'Lib.Money:Money': { record: { amount: ['Numeric', 2] } } } });
const loan = { templates: { Loan: { record: { sum: 'Lib.Money:Money', notes: ['List', 'Text'] } } } };
const app = (edit?) => lfPackage('app', loan, [library], edit);
const read = async (content) => readDar(await saved(content));
const withMain = (bytes, others = {}) =>
  zipOf({ 'META-INF/MANIFEST.MF': 'Main-Dalf: main.dalf\n', 'main.dalf': bytes, ...others });

const loanFields = [
  { name: 'sum', type: { kind: 'Defined', packageId: library.id, id: 'library:Lib.Money:Money', args: [] } },
  { name: 'notes', type: { kind: 'List', args: [{ kind: 'Text', args: [] }] } },
];

test('reads templates, and the types that they take from other packages', async () => {
  const dar = await read(darOf(app(), library));
  expect(dar.mainPackageId).toBe(app().id);
  expect(dar.templates).toMatchObject([{ id: 'app:Main:Loan', fields: loanFields }]);
  expect(dar.definitionOf(dar.templates[0].fields[0].type)).toEqual({
    form: 'record',
    fields: [{ name: 'amount', type: { kind: 'Numeric', args: [{ kind: 'Nat', value: 2, args: [] }] } }],
  });
});

test("reads Daml-LF 2.2's import table and type applications", async () => {
  const newer = app((wire) => {
    wire.imports = { packageIds: [library.id] };
    wire.types[0].defined.reference.module.package = { imported: 0 };
    wire.types[2] = { application: { head: { builtin: { code: 10 } }, arg: { interned: 1 } } };
  });
  expect((await read(darOf(newer, library))).templates[0].fields).toEqual(loanFields);
});

describe('refuses', () => {
  const flipped = Buffer.from(app().bytes);
  flipped[20] ^= 1;
  const edited = (edit) => () => darOf(app(edit), library);
  const many = (count, content) =>
    Object.fromEntries(Array.from({ length: count }, (_, index) => [`${index}.dalf`, content]));

  test.each([
    ['an empty file', () => '', 'not a zip file'],
    ['a text file', () => 'module Main where', 'not a zip file'],
    ['half a download', async () => (await darOf(app(), library)).subarray(0, 300), 'truncated'],
    ['some other zip', () => zipOf({ 'a.txt': 'a' }), 'no META-INF/MANIFEST.MF'],
    ['a JAR', () => zipOf({ 'META-INF/MANIFEST.MF': 'Main-Class: A\n' }), 'lacks the Main-Dalf'],
    ['a package of noise', () => withMain('\xff'.repeat(50)), 'is not Daml-LF'],
    ['a flipped bit', () => withMain(flipped), 'does not match its id'],
    ['Daml 2', () => withMain(archiveOf({ lf1: Buffer.from('old') }).bytes), 'Build it with Daml 3'],
    ['a missing dependency', () => darOf(app()), `needs the package ${library.id}`],
    ['a type that is its own part', edited((wire) => wire.types.fill({ interned: 0 })), 'nested over 100 levels'],
    ['a dangling index', edited((wire) => wire.types.pop()), 'outside its own tables'],
    ['a field with no type', edited((wire) => delete wire.modules[0].dataTypes[0].record.fields[0].type), 'incomplete'],
    ['a path for a name', edited((wire) => wire.strings.fill('../x')), '"../x" is no Daml name'],
    ['a zip bomb', () => withMain(Buffer.alloc(DAR_LIMITS.packageMiB * MIB + 1)), 'main.dalf unpacks to over 16 MiB'],
    ['a zip bomb in parts', () => withMain('', many(5, Buffer.alloc(13 * MIB))), 'unpack to over 64 MiB'],
  ])('%s', async (_name, content, why) => {
    const refusal = { code: 'invalid', message: expect.stringMatching(/^Cannot read .*app\.dar as a DAR: /) };
    const error = await read(content()).catch((thrown) => thrown);
    expect(error).toMatchObject(refusal);
    expect(error.message).toContain(why);
  });

  test('a zip bomb that understates its size', async () => {
    const zip = await withMain(Buffer.alloc(20 * MIB));
    zip.writeUInt32LE(100, zip.lastIndexOf('PK\x01\x02') + 24);
    await expect(read(zip)).rejects.toThrow('too many bytes');
  });

  test('too many entries, by the count that the zip declares', async () => {
    const zip = await withMain('');
    zip.writeUInt16LE(DAR_LIMITS.entries + 1, zip.lastIndexOf('PK\x05\x06') + 10);
    await expect(read(zip)).rejects.toThrow('over 20000 entries');
  });

  test('a huge file, a folder and a missing file', async () => {
    const path = await saved('');
    await truncate(path, DAR_LIMITS.fileMiB * MIB + 1);
    await expect(readDar(path)).rejects.toThrow('it is over 64 MiB');
    await expect(readDar(dirname(path))).rejects.toThrow('it is not a file');
    await expect(readDar(`${path}.gone`)).rejects.toThrow('no such file');
  });
});

test('a DAR with any byte changed is refused, or reads as before', async () => {
  const whole = await darOf(app(), library);
  const path = await saved(whole);
  const { templates } = await readDar(path);
  const change = fc.property(fc.nat(whole.length - 1), fc.integer({ min: 1, max: 255 }), async (at, mask) => {
    await writeFile(path, whole.with(at, whole[at] ^ mask));
    await readDar(path).then(
      (dar) => expect(dar.templates).toEqual(templates),
      (error) => expect(error.code).toBe('invalid'),
    );
  });
  await fc.assert(change, { seed: 1, numRuns: 100 });
});
