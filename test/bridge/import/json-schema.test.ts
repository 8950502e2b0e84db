import { Ajv2020 } from 'ajv/dist/2020.js';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fieldsSchema } from '../../../src/bridge/import/json-schema.js';
import { valueCheck } from '../../../src/bridge/values.js';
import { readDar } from '../../../src/ledger/dar/dar.js';
import { darOf, lfPackage, saved } from '../../ledger/dar/build.js';

const DATA = {
  Side: { constructors: ['Buy', 'Sell'] },
  Box: { params: ['a'], record: { item: 'a', label: ['Optional', 'Text'] } },
  Tree: { params: ['a'], variant: { Leaf: 'a', Branch: ['List', ['Tree', 'a']] } },
  Growing: { params: ['a'], record: { next: ['Optional', ['Growing', ['List', 'a']]] } },
};

async function schemaOf(type, data = DATA) {
  const dar = await readDar(await saved(darOf(lfPackage('app', { data, templates: { T: { record: { x: type } } } }))));
  return fieldsSchema(dar, dar.templates[0].fields, 'T');
}

const leaf = (value) => ({ tag: 'Leaf', value });
const branch = (...value) => ({ tag: 'Branch', value });

test.each([
  ['Unit', [{}], [[], { a: 1 }]],
  ['Bool', [true], ['true', null]],
  ['Text', ['', 'Zoë'], [1, 'a\0']],
  ['Int64', ['-9223372036854775808', '9223372036854775807'], ['9223372036854775808', '1.5', 2 ** 60]],
  [
    ['Numeric', 2],
    ['-0.01', `${'9'.repeat(36)}.99`],
    ['0.001', `1${'0'.repeat(36)}`, '1e3'],
  ],
  [['Numeric', 0], ['7.0'], ['7.5']],
  ['Date', ['2028-02-29'], ['2030-02-29', '0000-01-01', '2030-01-31T00:00:00Z']],
  ['Time', ['2030-01-31T09:30:00.000001Z'], ['2030-01-31T09:30:00', '2030-01-31T09:30:00.0000001Z']],
  ['Party', ['bank-a::1220ab'], ['', 'bank/a']],
  [['ContractId', 'T'], ['00ab'], ['0x', 12]],
  ['Side', ['Sell'], ['sell', { tag: 'Buy', value: {} }]],
  [['Optional', 'Int64'], [undefined, '1'], [['1']]],
  [
    ['List', ['Optional', 'Bool']],
    [[], [null, true]],
    [[1], null],
  ],
  [
    ['Optional', ['Optional', 'Bool']],
    [[], [[]], [[true]]],
    [undefined, null, [true], [[], []]],
  ],
  [
    ['TextMap', 'Bool'],
    [{}, { 'a b': true }],
    [[], { a: 1 }, { 'a\0': true }],
  ],
  [
    ['Map', 'Side', 'Bool'],
    [[], [['Buy', true]]],
    [{ Buy: true }, [['Buy']], [[true, 'Buy']]],
  ],
  [
    ['Box', 'Side'],
    [{ item: 'Buy' }, { item: 'Buy', label: 'a' }],
    [{}, { item: 'a' }, { item: 'Buy', other: 1 }],
  ],
  [
    ['Tree', 'Bool'],
    [leaf(true), branch(branch(leaf(false)))],
    [branch(branch(leaf('a'))), { tag: 'Leaf' }],
  ],
  [
    ['Map', ['Tree', 'Bool'], ['Tree', 'Side']],
    [[[leaf(true), branch(leaf('Buy'))]]],
    [[[leaf(true), branch(leaf(true))]]],
  ],
])('%j takes its own values and no others', async (type, good, bad) => {
  const check = valueCheck(await schemaOf(type));
  for (const x of good) expect(check({ x }, 'input')).toEqual({ x });
  for (const x of bad) expect(() => check({ x }, 'input'), JSON.stringify(x)).toThrow(/^input\.x/);
});

test('scalars deep inside get their exact spelling', async () => {
  const check = valueCheck(await schemaOf(['Tree', ['Box', ['Numeric', 4]]]));
  expect(check({ x: branch(leaf({ item: 1.5, label: null })) }, 'input')).toEqual({ x: branch(leaf({ item: '1.5' })) });
});

test('reads a Numeric 0 as Canton writes it', async () => {
  expect(valueCheck(await schemaOf(['Numeric', 0]))({ x: '250.' }, 'input')).toEqual({ x: '250.0' });
});

test('refuses a map with one key in two spellings', async () => {
  const check = valueCheck(await schemaOf(['Map', ['Numeric', 2], 'Bool']));
  expect(() => check({ x: ['1', '1.00'].map((key) => [key, true]) }, 'input')).toThrow('input.x has a key twice');
});

test.each([0, 1, 10, 37])('a validator that ignores x-daml judges Numeric %i as we do', async (scale) => {
  const schema = await schemaOf(['Numeric', scale]);
  const [theirs, ours] = [new Ajv2020({ strict: false }).compile(schema), valueCheck(schema)];
  const agree = fc.property(fc.stringMatching(/^-?[019]{1,40}(\.[01]{0,40})?$/, { size: 'large' }), (x) => {
    if (theirs({ x })) ours({ x }, 'input');
    else expect(() => ours({ x }, 'input')).toThrow('input.x');
  });
  await fc.assert(agree, { seed: 1, numRuns: 300 });
});

test('types without end or measure are refused', async () => {
  await expect(schemaOf(['Growing', 'Bool'])).rejects.toThrow('T nests its types over 32 levels deep');
  const doubling = Array.from({ length: 30 }, (_, n) => [`D${n}`, { record: { a: `D${n + 1}`, b: `D${n + 1}` } }]);
  const data = { ...Object.fromEntries(doubling), D30: { record: {} } };
  await expect(schemaOf('D0', data)).rejects.toThrow('T is made of over 10000 types');
});
