/** A package's id is the hash of its content, so each changed package is sealed anew to get past that check. */
import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fieldsSchema } from '../../src/bridge/import/json-schema.js';
import { draftManifests } from '../../src/bridge/import/manifests.js';
import { readDar } from '../../src/ledger/dar/dar.js';
import { wireMessages } from '../../src/ledger/dar/wire.js';
import { darOf, lfPackage, saved } from '../ledger/dar/build.js';
import { fuzz, mangledBytes, valueOrRefusal } from './support.js';

const Archive = wireMessages().lookupType('Archive');
const MODEL = {
  data: {
    Box: { params: ['a'], record: { content: 'a', more: ['Optional', ['List', 'a']] } },
    Side: { constructors: ['Buy', 'Sell'] },
    Price: { variant: { Fixed: ['Numeric', 2], Market: 'Unit' } },
  },
  templates: {
    Order: {
      record: { side: 'Side', price: ['Box', 'Price'], notes: ['TextMap', 'Int64'] },
      choices: { Fill: { takes: { at: 'Price' }, returns: ['ContractId', 'Order'], consuming: true } },
    },
  },
};
const app = (edit?) => lfPackage('app', MODEL, [], edit);

/** As far as `capability import` reads it. */
async function importer() {
  const path = await saved('');
  return async (dar) => {
    await writeFile(path, await dar);
    const read = await readDar(path);
    await valueOrRefusal(() => draftManifests(read, () => false));
    return read.templates.map(({ fields }) => fieldsSchema(read, fields, 'input'));
  };
}

test('a changed zip file', async () => {
  const [schemasOf, whole] = [await importer(), await darOf(app())];
  expect(await schemasOf(whole)).toHaveProperty('0.properties.side.enum', ['Buy', 'Sell']);
  await fuzz(100, mangledBytes([whole]), (bytes) => valueOrRefusal(() => schemasOf(bytes)));
});

test('a changed package', async () => {
  const schemasOf = await importer();
  const original = Buffer.from(Archive.decode(app().bytes).payload);
  // A small number in the place of another is a reference to something else, and often to itself.
  const rewired = fc
    .array(fc.tuple(fc.noBias(fc.nat(original.length - 1)), fc.nat(24)), { minLength: 1, maxLength: 2 })
    .map((edits) => edits.reduce((bytes, [at, value]) => bytes.with(at, value), original));
  await fuzz(200, fc.oneof(rewired, rewired, mangledBytes([original])), (payload) => {
    const id = createHash('sha256').update(payload).digest('hex');
    return valueOrRefusal(() => schemasOf(darOf({ id, bytes: Archive.encode({ payload, hash: id }).finish() })));
  });
});

test('a small package whose many choices share one vast argument is refused', async () => {
  const vast = app(({ modules: [{ templates, dataTypes }] }) => {
    const { record } = dataTypes.at(-1);
    record.fields = Array(20_000).fill(record.fields[0]);
    templates[0].choices = Array(20_000).fill(templates[0].choices[0]);
  });
  await expect((await importer())(darOf(vast))).rejects.toThrow(/as a DAR: .* too large/);
});
