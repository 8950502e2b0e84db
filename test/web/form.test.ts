import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { BLANK, draftOf, readDraft } from '../../web/form/draft.js';
import { shapeOf } from '../../web/form/shape.js';
import { ORDER_SCHEMA } from './fixtures.js';

const typed = (schema, text) => {
  const { value, problems } = readDraft(shapeOf(schema), { ...BLANK, text });
  return { value, problem: problems.get('input') };
};

test('any order goes through the form unchanged', async () => {
  const text = fc.string({ unit: 'grapheme', minLength: 1 });
  const decimal = fc.stringMatching(/^-?\d{1,28}(\.\d{1,10})?$/);
  const record = (fields, requiredKeys = Object.keys(fields)) =>
    fc.record(fields, { requiredKeys, noNullPrototype: true });
  const order = record(
    {
      fund: text,
      side: fc.constantFrom('Buy', 'Sell'),
      legs: fc.array(record({ amount: decimal, units: fc.bigInt().map(String) }, ['amount']), { minLength: 1 }),
      pricing: fc.oneof(
        fc.constant({ tag: 'AtMarket', value: {} }),
        decimal.map((limitPrice) => ({ tag: 'Limit', value: { limitPrice } })),
      ),
      urgent: fc.boolean(),
      lots: fc.integer({ min: 1 }),
      note: text,
      custody: record({ account: text }),
      labels: fc.dictionary(fc.oneof(text, fc.constant('__proto__')), text),
      weights: fc.array(fc.tuple(text, decimal)),
    },
    ORDER_SCHEMA.required,
  );
  const shape = shapeOf(ORDER_SCHEMA);
  const survives = fc.property(order, (given) => {
    const { value, problems } = readDraft(shape, draftOf(shape, given));
    expect([JSON.stringify(value), problems.size]).toEqual([JSON.stringify(given), 0]);
  });
  await fc.assert(survives, { seed: 4 });
});

test.each([
  [{ type: 'string', 'x-daml': 'Numeric 10' }, ' 0.10 ', '0.10', undefined],
  [{ type: 'string', 'x-daml': 'Numeric 10' }, '1,5', '1,5', 'no separators'],
  [{ type: 'string', 'x-daml': 'Time' }, '2030-01-31T09:30:00', '2030-01-31T09:30:00', 'with a zone'],
  [{ type: 'string', maxLength: 2 }, '😀😀', '😀😀', undefined],
  [{ type: 'string', pattern: '^(a+)+$' }, `${'a'.repeat(60)}!`, `${'a'.repeat(60)}!`, undefined],
  [{ type: 'number' }, '0.25', 0.25, undefined],
  [{ type: 'number' }, '9007199254740993', '9007199254740993', 'would round'],
  [{ type: 'number' }, '1e999', '1e999', 'would round'],
  [{ type: 'number' }, '0x10', '0x10', 'Write a number'],
  [{ type: 'integer' }, '1.5', 1.5, 'whole number'],
  [{ type: 'integer', maximum: 3 }, '4', 4, 'The most is 3'],
  [{}, '[0.1000000000000000055]', '[0.1000000000000000055]', 'would be rounded'],
])('%j reads %j', (schema, text, value, problem) => {
  expect(typed(schema, text)).toEqual({ value, problem: problem && expect.stringContaining(problem) });
});

test('a value that the form would change is not put in it', () => {
  const shape = shapeOf({ properties: { amount: { type: 'string' }, count: { type: 'integer' } } });
  for (const value of [{ amount: 1.5 }, { amount: '' }, { count: '1' }, { other: 1 }, [], null]) {
    expect(draftOf(shape, value), JSON.stringify(value)).toBeUndefined();
  }
});

test('a nullable item keeps its null, and a union takes the case that fits', () => {
  const shape = shapeOf({ type: 'array', items: { type: ['number', 'string', 'null'] } });
  expect(readDraft(shape, draftOf(shape, [null, 'a', 1]))).toEqual({ value: [null, 'a', 1], problems: new Map() });
});

test('two map entries with one key are a problem', () => {
  const entry = { text: 'a', inner: [{ ...BLANK, text: '1' }] };
  const { problems } = readDraft(shapeOf({ type: 'object' }), { ...BLANK, inner: [entry, entry] });
  expect(problems.get('input')).toContain('same key');
});

test('what no form fits is typed as JSON: recursion, outside references and explosions', () => {
  const kinds = (schema) => shapeOf(schema).members.map(({ shape }) => shape.kind);
  const odd = {
    self: { $ref: '#' },
    far: { $ref: 'https://schemas.example/a' },
    lost: { $ref: '#/nowhere' },
    any: true,
  };
  expect(kinds({ properties: odd })).toEqual(['json', 'json', 'json', 'json']);

  const level = (n) => ({
    properties: Object.fromEntries([...'abcdefghij'].map((name) => [name, { $ref: `#/$defs/${n + 1}` }])),
  });
  const $defs = Object.fromEntries(Array.from({ length: 12 }, (_, n) => [n, level(n)]));
  expect(shapeOf({ $ref: '#/$defs/0', $defs }).kind).toBe('json');
});
