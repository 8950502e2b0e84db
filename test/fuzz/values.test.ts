import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadCapabilities } from '../../src/bridge/capabilities.js';
import { parseEvents, parseUserMessage } from '../../src/bridge/conversation.js';
import { render } from '../../src/bridge/template.js';
import { fromUnits, toDecimal, unitsOf, valueCheck } from '../../src/bridge/values.js';
import { parseExactJson } from '../../src/util/json.js';
import { fuzz, mangled, mutated, oddText, oddValue, pumped, valueOrRefusal } from './support.js';

/** A decimal or a JSON number as its significant digits and its exponent, worked out apart from the product. */
function exactly(text) {
  const [, sign, whole, fraction = '', exponent = '0'] = /^(-?)(\d+)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(text);
  const digits = (whole + fraction).replace(/^0+/, '');
  const kept = digits.replace(/0+$/, '');
  return kept ? `${sign}${kept}e${BigInt(exponent) - BigInt(fraction.length - digits.length + kept.length)}` : '0';
}

describe('exact JSON', () => {
  const SAMPLES = [
    '{"a": [1, -2.5e3, "x\\"y\\u00e9:", null, true], "b": {"c": 0.1, "d": {}}}',
    '{"__proto__": {"admin": true}, "amount": 12345678901234567890.5, "constructor": 1}',
    '[{"a":1,"a":2}, 1e400, 9007199254740993]',
  ];
  const shapeOf = (value) => JSON.stringify(value, (_key, child) => (typeof child === 'object' ? child : 0));

  test('what it takes is JSON, with the same keys and no prototype of its own', () =>
    fuzz(1000, mangled(SAMPLES), async (text) => {
      const value = await valueOrRefusal(() => parseExactJson(text, 'quote'));
      if (value === undefined) return;
      expect(shapeOf(value)).toBe(shapeOf(JSON.parse(text)));
      expect(value?.admin).toBeUndefined();
    }));

  test('no number is changed', () =>
    fuzz(2000, fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][+-]?\d{1,3})?$/), (digits) => {
      expect(exactly(String(parseExactJson(`[${digits}]`, 'quote')[0]))).toBe(exactly(digits));
    }));

  test('long input ends', () =>
    fuzz(20, pumped(SAMPLES), (text) => valueOrRefusal(() => parseExactJson(text, 'quote'))));
});

describe('Daml scalars', () => {
  const DECIMALS = ['1250.50', '-0.0000000001', '9999999999999999999999999999.9999999999', '007'];
  const TIMES = ['2030-01-31T09:30:00Z', '0001-01-01 00:00:00.000001+14:00', '2028-02-29t23:59:59.5-00:30'];
  const checkOf = (type) => valueCheck({ type: 'object', properties: { value: { type: 'string', 'x-daml': type } } });

  test('a decimal keeps its value', () =>
    fuzz(2000, fc.oneof(mangled(DECIMALS), fc.double(), oddValue), async (given) => {
      const decimal = await valueOrRefusal(() => toDecimal(given));
      if (decimal === undefined) return;
      expect(exactly(decimal)).toBe(exactly(String(given)));
      if (!decimal.startsWith('-')) expect(fromUnits(unitsOf(decimal))).toBe(decimal);
    }));

  test.each(['Numeric 0', 'Numeric 37', 'Int64', 'Time', 'Text'])(
    'a %s comes from text or a number, and stays put',
    (type) => {
      const check = checkOf(type);
      const samples = [...DECIMALS, ...TIMES];
      return fuzz(1000, fc.oneof(mangled(samples), mutated(samples)), async (value) => {
        const once = value === null ? undefined : await valueOrRefusal(() => check({ value }, 'input'));
        if (once) expect([typeof value === 'object', check(once, 'input')]).toEqual([false, once]);
      });
    },
  );

  test.each(['settlement', 'compliance', 'pricing'])('the input of %s', (id) => {
    const { manifest, input } = loadCapabilities().get(id);
    return fuzz(300, mutated(manifest.examples), async (value) => {
      const checked = await valueOrRefusal(() => input.check(value, 'input'));
      if (checked) expect(input.hash(input.check(checked, 'input'))).toBe(input.hash(checked));
    });
  });
});

describe('templates', () => {
  const SAMPLES = ['Pay {{ input.amount }} to {{input.to.0}}', '{{input.amount|number}}', '{{input.constructor.name}}'];

  test('any template gives JSON', () =>
    fuzz(
      1000,
      fc.tuple(fc.oneof(mangled(SAMPLES), mutated([{ list: SAMPLES }])), mutated([{ amount: '1.5', to: ['x'] }])),
      async ([template, input]) => {
        const value = await valueOrRefusal(() => render(template, { input }));
        expect(['function', 'symbol']).not.toContain(typeof value);
      },
    ));

  test('a value stays as it is', () =>
    fuzz(500, oddText, (text) => expect(render('<{{input}}>', { input: text })).toBe(`<${text}>`)));

  test('a number is the very one that the text spells', () =>
    fuzz(1000, fc.oneof(mangled(['1250.50', '0', '1e3', '0x10']), oddText), async (input) => {
      const number = await valueOrRefusal(() => render('{{input|number}}', { input }));
      if (number !== undefined) expect(exactly(String(number))).toBe(exactly(input));
    }));

  test('long input ends', () => fuzz(20, pumped(SAMPLES), (text) => valueOrRefusal(() => render(text, { input: {} }))));
});

describe('what the other side writes to the ledger', () => {
  const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'a' }, { data: { b: 1 } }, { raw: 'YQ==' }] };
  const events = [
    { status: { state: 'TASK_STATE_WORKING', message: { ...message, role: 'ROLE_AGENT' } } },
    { artifact: { artifactId: 'a', parts: message.parts }, append: true },
  ];

  test.each([
    ['a message', parseUserMessage, message],
    ['events', parseEvents, events],
  ])('%s', (_name, parse, sample) => {
    expect(parse(JSON.stringify(sample))).toEqual(sample);
    const texts = fc.oneof(
      mutated([sample]).map((value) => JSON.stringify(value)),
      mangled([JSON.stringify(sample)]),
    );
    return fuzz(500, texts, (text) => valueOrRefusal(() => parse(text)));
  });
});
