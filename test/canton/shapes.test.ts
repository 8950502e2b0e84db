/** Canton is the judge of the importer's schemas: it takes what they accept, and they accept what it gives. */
import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fieldsSchema } from '../../src/bridge/import/json-schema.js';
import { valueCheck } from '../../src/bridge/values.js';
import { readDar } from '../../src/ledger/dar/dar.js';
import { onCanton, startTestLedger, unique } from '../support/ledger.js';
import { darPath } from './support.js';

const template = 'canton-a2a-shapes:Shapes:Shapes';
const bare = { tag: 'Bare', value: {} };
const plain = {
  unit: {},
  flag: true,
  count: '1',
  whole: '5',
  fine: '0.5',
  day: '2030-01-31',
  instant: '2030-01-31T09:30:00Z',
  duration: { microseconds: '1' },
  colour: 'Red',
  tree: bare,
  gaps: { middle: '1' },
  pair: { _1: 'a', _2: '2' },
  either: { tag: 'Right', value: '3' },
  holes: [],
  nested: [],
  byText: {},
  byColour: [],
  colours: { map: [] },
};

describe.runIf(onCanton)('a schema for every kind of Daml type', () => {
  let nodes;
  let actor;
  let check;
  beforeAll(async () => {
    const path = darPath('test/canton/shapes', 'canton-a2a-shapes');
    const dar = await readDar(path);
    check = valueCheck(fieldsSchema(dar, dar.templates.find(({ id }) => id === template).fields, 'Shapes'));
    nodes = await startTestLedger();
    await nodes.provider.admin.uploadDar(await readFile(path));
    actor = await nodes.provider.createActor('shapes');
  });
  afterAll(() => nodes.close());

  async function stored(payload) {
    const { party, ledger } = actor;
    const commands = [{ kind: 'create', template, payload }];
    const offset = await ledger.submit({ commandId: unique('shape'), actAs: party, commands });
    return (await ledger.snapshot({ party, interfaces: [], templates: [template] }, offset)).at(-1);
  }
  const valueWith = (change) => ({ owner: actor.party, ...plain, ...change });

  test.each([
    {},
    { count: '-9223372036854775808', whole: '9'.repeat(38), fine: `-9.${'9'.repeat(37)}` },
    { day: '0001-01-01', instant: '9999-12-31T23:59:59.999999Z' },
    { instant: '1969-12-31T23:59:59.5+01:00' },
    { tree: { tag: 'Branch', value: [bare, { tag: 'Branch', value: [{ tag: 'Leaf', value: 1.5 }] }] } },
    { gaps: { middle: 2, last: false }, holes: [null, '1'] },
    { gaps: { first: 'Zoë 🙂', middle: '2', last: null } },
    { nested: [[]] },
    { nested: [['7']] },
    { byText: { '': 'a', 'b c': null }, byColour: [['Green', '1']], colours: { map: [['Red', {}]] } },
  ])('%j comes back from Canton as it went in', async (change) => {
    const sent = check(valueWith(change), 'value');
    expect(check((await stored(sent)).payload, 'payload')).toEqual(sent);
  });

  test('a contract id does too', async () => {
    const { contractId } = await stored(valueWith({}));
    expect((await stored(check(valueWith({ other: contractId }), 'value'))).payload.other).toBe(contractId);
  });

  test.each([
    { count: '9223372036854775808' },
    { whole: `1${'0'.repeat(38)}` },
    { whole: '0.5' },
    { fine: '10' },
    { day: '0000-12-31' },
    { day: '2030-02-30' },
    { colour: 'Blue' },
    { tree: { tag: 'Twig', value: {} } },
    { gaps: {} },
    { nested: ['7'] },
    { nested: null },
    { byColour: { Red: '1' } },
    { other: 'not an id' },
  ])('%j is refused by the schema and by Canton', async (change) => {
    expect(() => check(valueWith(change), 'value')).toThrow(`value.${Object.keys(change)[0]}`);
    await expect(stored(valueWith(change))).rejects.toMatchObject({ name: 'LedgerError' });
  });

  test('a repeated map key is refused by the schema, because Canton would drop a value', async () => {
    const twice = valueWith({ byColour: ['1', '2'].map((value) => ['Red', value]) });
    expect(() => check(twice, 'value')).toThrow('value.byColour has a key twice');
    expect((await stored(twice)).payload.byColour).toHaveLength(1);
  });
});
