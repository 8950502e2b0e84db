import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { canonicalJson, parseExactJson } from '../../src/util/json.js';

fc.configureGlobal({ seed: 20270104, numRuns: 300 });

it('reads whatever JSON.stringify writes', async () => {
  await fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 6, stringUnit: 'binary' }), (value) => {
      const text = JSON.stringify(value);
      for (const spelt of [text, JSON.stringify(value, null, 1)])
        expect(JSON.stringify(parseExactJson(spelt))).toBe(text);
    }),
  );
});

it('keeps a key named __proto__ as data', () => {
  const text = '{"__proto__":{"amount":"1"}}';
  for (const spelt of [text, ` ${text}`]) expect(JSON.stringify(parseExactJson(spelt))).toBe(text);
});

it('refuses or quotes a number that a double would change', async () => {
  await fc.assert(
    fc.property(fc.bigInt({ min: 10n ** 18n, max: 10n ** 30n }), fc.constantFrom('', '0.'), (high, prefix) => {
      const digits = `${prefix}${high}1`;
      expect(() => parseExactJson(`[${digits}]`)).toThrow(/would be rounded/);
      expect(parseExactJson(`[${digits}]`, 'quote')).toEqual([digits]);
    }),
  );
  for (const digits of ['1e400', '1e-400', '9007199254740993']) expect(() => parseExactJson(digits)).toThrow(/rounded/);
});

it('refuses a key that has two values', () => {
  expect(() => parseExactJson('{"amount":"1","amount":"1000"}')).toThrow(/amount/);
});

it('finds a repeated key or a rounded number beside any other text', async () => {
  const awkward = fc.string({ unit: fc.constantFrom('"', '\\', ':', '1', 'e', '{', '\n', '\u2028') });
  await fc.assert(
    fc.property(awkward, fc.jsonValue({ maxDepth: 2 }), (text, value) => {
      const [key, other] = [text, value].map((each) => JSON.stringify(each));
      expect(() => parseExactJson(`[${other}, {${key}: 1, ${key}: ${key}}]`)).toThrow(/Duplicate key/);
      expect(() => parseExactJson(`[${other}, {${key}: 0.10000000000000000001}, ${key}]`)).toThrow(/rounded/);
    }),
  );
});

it('writes equal objects as equal text', async () => {
  await fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })), (value) => {
      expect(canonicalJson(Object.fromEntries(Object.entries(value).reverse()))).toBe(canonicalJson(value));
      expect(JSON.parse(canonicalJson(value))).toEqual(JSON.parse(JSON.stringify(value)));
    }),
  );
});
