import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { createMinorUnits, toUnits } from '../../../src/access/mandates/amounts.js';
import { giveBack, reserve } from '../../../src/access/mandates/books.js';
import { createPricing } from '../../../src/access/mandates/command.js';
import { takeMandates } from '../../../src/access/mandates/presented.js';
import { fromUnits } from '../../../src/bridge/values.js';
import { openStore } from '../../../src/store/sqlite.js';
import { CHECKOUT_KEY, PAYMENT_KEY } from './wallet.js';

const minorUnits = createMinorUnits({ USDCX: 6 });
const minor = (amount, currency) => minorUnits({ units: toUnits(amount, 'amount'), currency });
const seeded = { seed: 5 };

it('keeps every Decimal exact', async () => {
  const property = fc.property(fc.bigInt(0n, 10n ** 38n - 1n), (units) => toUnits(fromUnits(units), 'x') === units);
  await fc.assert(property, seeded);
});

it('counts minor units exactly, and refuses a part of one', async () => {
  const currencies = fc.constantFrom(['JPY', 0], ['USD', 2], ['HUF', 2], ['IQD', 3], ['USDCX', 6], ['CC', 10]);
  const property = fc.property(currencies, fc.maxSafeNat(), ([currency, places], count) => {
    const digits = String(count).padStart(places + 1, '0');
    const amount = `${digits.slice(0, digits.length - places)}.${digits.slice(digits.length - places)}`;
    expect(minor(amount, currency)).toBe(count);
    if (places < 10) expect(() => minor(`${amount}1`, currency)).toThrow(/counts minor units/);
  });
  await fc.assert(property, seeded);
});

it('refuses what AP2 cannot state', () => {
  expect(minor('900719.9254740991', 'CC')).toBe(Number.MAX_SAFE_INTEGER);
  expect(() => minor('900719.9254740992', 'CC')).toThrow(/2\^53/);
  expect(() => minor('1', 'DOGE')).toThrow(/not in ISO 4217/);
  expect(minor('0', 'DOGE')).toBe(0);
  expect(() => minor('-1', 'USD')).toThrow(/negative/);
  expect(() => createMinorUnits({ USD: 4 })).toThrow(/may not redefine USD/);
});

it("reads an imported capability's amount only from the fields that the operator names", () => {
  const price = createPricing({ capabilities: { wire: { amount: 'sum', currency: 'ccy', payee: 'to' }, nav: {} } });
  const role = { terms: { feePerRequest: '0.5000000000', feeCurrency: 'EUR' } };
  const of = (capability, input) => price({ task: { capability, owner: 'o', agentId: 'a' }, role, order: { input } });
  expect(of('wire', { sum: '2.0', ccy: 'EUR', to: 'Acme' })).toEqual({
    transfer: { units: 20_000_000_000n, currency: 'EUR', payee: 'Acme' },
    fee: { units: 5_000_000_000n, currency: 'EUR', payee: 'o' },
    isOpaque: false,
  });
  expect(of('nav', {})).toMatchObject({ transfer: undefined, isOpaque: false });
  expect(of('other', { amount: '1', currency: 'EUR' })).toMatchObject({ transfer: undefined, isOpaque: true });
  expect(() => of('wire', { sum: '-2.0', ccy: 'EUR' })).toThrow(/input.sum must not be negative/);
  expect(() => of('wire', { ccy: 'EUR' })).toThrow(/input.sum must be/);
  expect(() => of('wire', { sum: '2.0', ccy: 'EUR', to: {} })).toThrow(/input.to must be text/);
  expect(() => createPricing({ capabilities: { settlement: {} } })).toThrow(/may not redefine/);
});

it('grants exactly what fits, over any run of payments and refunds', async () => {
  const store = await openStore(':memory:');
  const steps = fc.array(fc.tuple(fc.bigInt(0n, 10n ** 30n), fc.boolean()), { maxLength: 12 });
  let run = 0;
  const property = fc.property(fc.bigInt(0n, 10n ** 31n / 3n), steps, async (maxUnits, payments) => {
    const account = `account ${run++}`;
    let spent = 0n;
    for (const [units, isReturned] of payments) {
      const limit = { account, units, refusal: () => new Error('over') };
      const hold = await store.write(({ db }) => reserve(db, [limit, { ...limit, maxUnits }])).catch(() => undefined);
      expect(hold !== undefined).toBe(spent + units <= maxUnits);
      if (hold && isReturned) await store.write(({ db }) => giveBack(db, hold));
      else if (hold) spent += units;
    }
  });
  await fc.assert(property, { ...seeded, numRuns: 40 }).finally(store.close);
});

it('takes mandates from wherever they stand, and leaves the rest as it was', async () => {
  const pair = { [CHECKOUT_KEY]: 'c', [PAYMENT_KEY]: 'p' };
  const places = [
    ({ message }) => message.parts.push({ data: pair, mediaType: 'application/json' }),
    ({ message }) => message.parts.unshift({ data: { [CHECKOUT_KEY]: 'c' } }, { data: { [PAYMENT_KEY]: 'p' } }),
    ({ message }) => Object.assign(message.parts[0].data, pair),
    ({ message }) => Object.assign(message.parts[0], { metadata: pair }),
    ({ message }) => Object.assign(message.metadata, pair),
    (request) => Object.assign(request, { metadata: pair }),
  ];
  const property = fc.property(fc.jsonValue(), fc.constantFrom(...places), (value, place) => {
    const plain = JSON.stringify({ message: { parts: [{ data: { value } }, { text: 'a' }], metadata: { value } } });
    const request = JSON.parse(plain);
    expect(takeMandates(request)).toEqual({ request: JSON.parse(plain) });
    place(request);
    expect(takeMandates(request)).toEqual({
      request: JSON.parse(plain),
      presented: { checkout: ['c'], payment: ['p'] },
    });
  });
  await fc.assert(property, seeded);
});
