import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { loadCapabilities } from '../../src/bridge/capabilities.js';
import { render } from '../../src/bridge/template.js';
import { toDecimal, valueCheck } from '../../src/bridge/values.js';

fc.configureGlobal({ seed: 20270104, numRuns: 300 });

const scalar = (type) => {
  const check = valueCheck({ type: 'object', properties: { v: { type: 'string', 'x-daml': type } }, required: ['v'] });
  return (v) => check({ v }, 'input').v;
};
const [int64, time, text] = ['Int64', 'Time', 'Text'].map(scalar);

function spelt(units, scale) {
  const digits = (units < 0n ? -units : units).toString().padStart(scale + 1, '0');
  return `${units < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

function unitsOf(decimal) {
  const [whole, fraction] = decimal.split('.');
  return BigInt(whole + fraction.padEnd(10, '0'));
}

const anyUnits = fc.bigInt({ min: -(10n ** 38n) + 1n, max: 10n ** 38n - 1n });

it('keeps the value of every Decimal, in one spelling', async () => {
  await fc.assert(
    fc.property(anyUnits, fc.nat(5), (units, zeros) => {
      const decimal = toDecimal(spelt(units, 10));
      expect(unitsOf(decimal)).toBe(units);
      expect(toDecimal(spelt(units, 10) + '0'.repeat(zeros))).toBe(decimal);
      expect(toDecimal(decimal)).toBe(decimal);
    }),
  );
});

it('refuses a Decimal that is too fine or too large', async () => {
  await fc.assert(
    fc.property(anyUnits, fc.integer({ min: 1, max: 9 }), (units, digit) => {
      expect(() => toDecimal(spelt(units, 10) + digit)).toThrow(/would be rounded/);
    }),
  );
  expect(() => toDecimal(`1${'0'.repeat(28)}`)).toThrow(/28 digits/);
});

it('takes a JSON number of up to 15 digits exactly, and no longer one', async () => {
  await fc.assert(
    fc.property(
      fc.bigInt({ min: -(10n ** 15n) + 1n, max: 10n ** 15n - 1n }),
      fc.integer({ min: 1, max: 10 }),
      (units, scale) => {
        expect(unitsOf(toDecimal(Number(spelt(units, scale))))).toBe(units * 10n ** BigInt(10 - scale));
      },
    ),
  );
  for (const number of [0.1 + 0.2, 1e15, 1234567.123456789]) expect(() => toDecimal(number)).toThrow(/as a string/);
});

it('keeps every Int64, and refuses what is outside', async () => {
  await fc.assert(
    fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), (n) => int64(String(n)) === String(n)),
  );
  for (const bad of [String(2n ** 63n), '1.5', '1e3', ' 1', '', true]) expect(() => int64(bad)).toThrow(/input\.v/);
});

it('keeps the instant of a time in any zone, to the microsecond', async () => {
  const instants = fc.date({ min: new Date('0002-01-01'), max: new Date('9998-01-01'), noInvalidDate: true });
  await fc.assert(
    fc.property(instants, fc.integer({ min: 0, max: 14 }), (instant, hours) => {
      const local = new Date(instant.getTime() + hours * 3_600_000).toISOString().slice(0, -1);
      expect(time(`${local}001+${String(hours).padStart(2, '0')}:00`)).toBe(instant.toISOString().replace('Z', '001Z'));
    }),
  );
  for (const bad of ['2030-02-30T00:00:00Z', '2030-01-01T00:00:00', '2030-01-01T00:00:00.0000001Z']) {
    expect(() => time(bad)).toThrow(/input\.v/);
  }
});

it('refuses text that a ledger would change', () => {
  for (const bad of ['a\0b', '\ud800']) expect(() => text(bad)).toThrow(/NUL or a broken/);
});

it('gives two inputs the same hash only if they are the same', async () => {
  const { input } = loadCapabilities().get('settlement');
  const word = fc.constantFrom('a', '-', 'aa');
  const inputs = fc.record(
    { amount: fc.constantFrom('1', '1.00', '10'), currency: fc.constant('USD'), beneficiary: word, reference: word },
    { requiredKeys: ['amount', 'currency'], noNullPrototype: true },
  );
  await fc.assert(
    fc.property(inputs, inputs, (one, other) => {
      const isSame =
        Number(one.amount) === Number(other.amount) &&
        one.beneficiary === other.beneficiary &&
        one.reference === other.reference;
      expect(input.hash(input.check(one, 'input')) === input.hash(input.check(other, 'input'))).toBe(isSame);
    }),
  );
});

it("never reads a user's value as a template", async () => {
  const values = fc.oneof(fc.string(), fc.constantFrom('{{secret}}', '$&', '{{input.a}}'));
  await fc.assert(
    fc.property(values, (a) => {
      expect(render({ whole: '{{input.a}}', within: '<{{input.a}}>' }, { input: { a }, secret: 'no' })).toEqual({
        whole: a,
        within: `<${a}>`,
      });
    }),
  );
  expect(render('{{input.constructor}}', { input: {} })).toBeNull();
  expect(() => render('{{a|number}}', { a: '12345678901.0123456789' })).toThrow(/cannot hold exactly/);
});
