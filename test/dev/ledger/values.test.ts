import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decimal, int, showDecimal, time, units } from '../../../src/dev/ledger/daml/values.js';

const seeded = { seed: 1 };
const ONE = 10n ** 10n;
const LARGEST = 10n ** 38n - 1n;

test('every decimal keeps its value through each spelling', async () => {
  await fc.assert(
    fc.property(fc.bigInt(-LARGEST, LARGEST), (amount) => {
      const size = amount < 0n ? -amount : amount;
      const written = decimal(`${amount < 0n ? '-' : '+'}0${size / ONE}.${String(size % ONE).padStart(10, '0')}00`);
      expect(written).toMatch(/^-?\d+\.\d{10}$/);
      expect([units(written), units(showDecimal(written))]).toEqual([amount, amount]);
    }),
    seeded,
  );
});

test.each([`${(LARGEST + 1n) / ONE}`, '0.00000000001', '1e3', 1e7, '', '1,5', 'NaN', null])(
  'the decimal %j is refused',
  (value) => {
    expect(() => decimal(value)).toThrow();
  },
);

test('an Int64 is taken exactly when it fits', async () => {
  await fc.assert(
    fc.property(fc.bigInt(-(2n ** 64n), 2n ** 64n), (number) => {
      if (number >= -(2n ** 63n) && number < 2n ** 63n) expect(int(String(number))).toBe(String(number));
      else expect(() => int(String(number))).toThrow();
    }),
    seeded,
  );
});

test('a time keeps its instant', async () => {
  const range = { min: new Date('0001-01-01T00:00:00Z'), max: new Date('9999-12-31T23:59:59Z'), noInvalidDate: true };
  await fc.assert(
    fc.property(fc.date(range), (date) => {
      expect(new Date(time(date.toISOString()))).toEqual(date);
    }),
    seeded,
  );
});
