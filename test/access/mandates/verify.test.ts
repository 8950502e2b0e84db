/** A pair that passes, and then each check broken in turn. */
import { createSecretKey } from 'node:crypto';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createMinorUnits, toUnits } from '../../../src/access/mandates/amounts.js';
import { termsOf } from '../../../src/access/mandates/checkout.js';
import { periodOf } from '../../../src/access/mandates/constraints.js';
import { matchPair, verifyPair } from '../../../src/access/mandates/verify.js';
import {
  encode,
  extend,
  hashOf,
  issue,
  lastToken,
  lineItems,
  newKey,
  nowSeconds,
  openContent,
  recurring,
  reference,
  signJwt,
} from './wallet.js';

const [user, holder, helper, merchant, stranger] = Array.from({ length: 5 }, () => newKey());
const [edwards, p521] = [newKey('EdDSA'), newKey('ES512')];
const minorUnits = createMinorUnits();
const usd = (amount, payee) => ({ units: toUnits(amount, 'amount'), currency: 'USD', payee });
const COMMAND = {
  ...{ network: 'main', consumer: 'bank', owner: 'owner', agentId: 'pay', skill: 'settlement' },
  ...{ requestKey: 'm-1', inputHash: 'abc', isOpaque: false },
  transfer: usd('100', 'Acme'),
  fee: usd('0.25', 'owner'),
};
const ITEM = 'main/owner/pay/settlement';
const AUDIENCE = 'https://gateway.example';
const PISP = { legal_name: 'A', brand_name: 'B', domain_name: 'c.example' };
const now = nowSeconds();

/** A pair made under open mandates. Each field of `given` changes one part of it. */
async function pairOf(given = {}) {
  const terms = termsOf(given.quoted ?? COMMAND, minorUnits);
  const jwt = await signJwt(given.merchant ?? merchant, {
    iat: now,
    exp: now + 600,
    ...terms.checkout,
    ...given.checkout,
  });
  const hash = hashOf(jwt);
  const root = given.user ?? user;
  const checkoutConstraints = given.checkoutConstraints ?? [lineItems('other', ITEM)];
  const openCheckout = await issue(root, openContent('checkout', holder, checkoutConstraints));
  const constraints = [reference(openCheckout), ...(given.constraints ?? [])];
  let openPayment = await issue(root, { ...openContent('payment', holder, constraints), ...given.open }, given.root);
  for (const [index, more] of (given.between ?? []).entries()) {
    const content = openContent('payment', helper, [reference(openCheckout), ...more]);
    openPayment = await extend(openPayment, index ? helper : holder, content, given.middle);
  }
  const closedCheckout = { vct: 'mandate.checkout.1', checkout_jwt: jwt, checkout_hash: hash, ...given.closedCheckout };
  const closedPayment = { vct: 'mandate.payment.1', transaction_id: hash, ...terms.payment, ...given.payment };
  if (given.direct) return { checkout: await issue(root, closedCheckout), payment: await issue(root, closedPayment) };
  const claims = { aud: AUDIENCE, nonce: hash };
  const signer = given.holder ?? (given.between ? helper : holder);
  const hop = { ...given.hop, claims: { ...claims, ...given.claims?.(openPayment) } };
  return {
    checkout: await extend(openCheckout, holder, closedCheckout, { claims }),
    payment: await extend(openPayment, signer, closedPayment, hop),
  };
}

async function verify({ checkout, payment }, command = COMMAND) {
  const issuers = [edwards, p521, { ...user, credentials: ['employee'] }];
  const options = { issuers, merchants: [edwards, merchant], audience: AUDIENCE, now };
  return matchPair(await verifyPair({ checkout: [checkout], payment: [payment] }, options), command, minorUnits);
}

async function check(given) {
  const pair = await pairOf(given);
  return verify({ ...pair, payment: given.edit?.(pair.payment) ?? pair.payment }, { ...COMMAND, ...given.command });
}

const paying = (type, fields) => ({ constraints: [{ type: `payment.${type}`, ...fields }] });
const claiming = (claims) => ({ claims: () => claims });
const both = (change) => ({ quoted: { ...COMMAND, ...change }, command: change });
const jwtOf = (token) => token.split('~')[0];
const inCoin = { fee: { ...COMMAND.fee, currency: 'CC' } };
const acme = encode(['salt', { id: 'Acme' }]);

it.each(
  Object.entries({
    'under open mandates': {},
    'signed by the user': { direct: true },
    'from an Ed25519 root': { user: edwards },
    'delegated twice more': { between: [[], []] },
    'bound by issuer_jwt_hash': { claims: (open) => ({ sd_hash: undefined, issuer_jwt_hash: hashOf(jwtOf(open)) }) },
    'with a line end after it': { edit: (chain) => `${chain}\r\n` },
    'with other words for the payee': { payment: { payee: { id: 'Acme', name: 'Acme Ltd' } } },
    'with a fixed amount': { open: { payment_amount: { amount: 10025, currency: 'USD' } } },
    'at both ends of a range': paying('amount_range', { currency: 'USD', min: 10025, max: 10025 }),
    'with an allowed payee, and another withheld': {
      ...paying('allowed_payees', { allowed: [{ '...': hashOf('another') }, { '...': hashOf(acme) }] }),
      root: { disclosures: [acme] },
    },
    'with an allowed instrument': paying('allowed_payment_instruments', {
      allowed: [{ type: 'canton.party', id: 'bank' }],
    }),
    'with an allowed PISP': { ...paying('allowed_pisps', { allowed: [PISP] }), payment: { pisp: PISP } },
    'with an allowed merchant': {
      checkoutConstraints: [lineItems(ITEM), { type: 'checkout.allowed_merchants', allowed: [{ id: 'owner' }] }],
    },
    'within its dates': paying('execution_date', { not_before: '2020-01-01', not_after: '2999-01-01T00:00:00+01:00' }),
    'signed by the user, where no amount can be read': { direct: true, ...both({ isOpaque: true }) },
    'signed by the user, with a fee in another currency': { direct: true, ...both(inCoin) },
  }),
)('accepts a pair %s', async (_name, given) => {
  expect((await check(given))[0]).toMatchObject({ maxUses: 1, isFinal: true });
});

const BROKEN = {
  'the root and its disclosures': {
    'an unknown signer': [{ user: stranger }, /Token 1 .* not signed/],
    'an algorithm outside the list': [{ user: p521 }, /Token 1 .* not signed/],
    'HMAC under the public key': [
      { user: { alg: 'HS256', privateKey: createSecretKey(Buffer.from(user.pem)) } },
      /Token 1 .* not signed/,
    ],
    'alg none': [{ edit: (chain) => chain.replace(/^[^.]+/, encode({ alg: 'none' })) }, /Token 1 .* not signed/],
    'a disclosure that was not signed': [{ root: { disclosures: [acme] } }, /Unreferenced disclosure/],
    'a disclosure twice': [{ edit: (chain) => `${chain}${chain.split('~').at(-2)}~` }, /Duplicate disclosure/],
    'no mandate disclosed': [{ edit: (chain) => chain.replace(/[^~]+~$/, '') }, /exactly one mandate/],
    'another digest': [{ root: { claims: { _sd_alg: 'sha-512' } } }, /must be sha-256/],
    'a withheld constraint': [{ constraints: [{ '...': hashOf('cap') }] }, /withholds/],
    'a withheld claim': [{ open: { _sd: [hashOf('payee')] } }, /withholds/],
    'a repeated key': [{ hop: { text: (json) => json.replace('"amount":', '"amount":1,"amount":') } }, /Duplicate key/],
    'an amount that would round': [
      { hop: { text: (json) => json.replace(':10025', ':10025.0000000000000001') } },
      /rounded/,
    ],
    'a status list': [{ root: { claims: { status: {} } } }, /status list/],
  },
  'each hop': {
    'a key that cnf does not name': [{ holder: user }, /Token 2 .* not signed/],
    'no cnf': [{ open: { cnf: undefined } }, /needs a public key in cnf/],
    'a secret key in cnf': [{ open: { cnf: { jwk: { kty: 'oct', k: 'AAAA' } } } }, /needs a public key in cnf/],
    'the wrong typ at the end': [{ hop: { header: { typ: 'kb+sd-jwt+kb' } } }, /typ kb\+sd-jwt\.$/],
    'the wrong typ in the middle': [{ between: [[]], middle: { header: { typ: 'kb+sd-jwt' } } }, /typ kb\+sd-jwt\+kb/],
    'a cnf at the end': [{ payment: { cnf: helper.cnf }, hop: { header: { typ: 'kb+sd-jwt' } } }, /no cnf/],
    "another token's sd_hash": [claiming({ sd_hash: hashOf('other') }), /sd_hash/],
    'no binding': [claiming({ sd_hash: undefined }), /sd_hash/],
    'two bindings': [{ claims: (open) => ({ issuer_jwt_hash: hashOf(jwtOf(open)) }) }, /sd_hash/],
    'a hop cut from its chain': [{ holder: user, edit: lastToken }, /start is missing/],
    'another aud': [claiming({ aud: 'merchant' }), /must have the aud/],
    'another nonce': [claiming({ nonce: 'n' }), /nonce/],
    'no nonce': [claiming({ nonce: undefined }), /nonce/],
    'no iat': [claiming({ iat: undefined }), /has no iat/],
    'an iat to come': [claiming({ iat: now + 61 }), /not valid yet/],
    'an nbf to come': [{ open: { nbf: now + 61 } }, /not valid yet/],
    'an expired hop': [claiming({ exp: now }), /Token 2 .* expired/],
    'an expired open mandate': [{ open: { exp: now } }, /Token 1 .* expired/],
    'an expired closed mandate': [{ direct: true, payment: { exp: now } }, /expired/],
    'an exp in words': [{ payment: { exp: 'never' } }, /not a number/],
    'an open mandate with no exp': [{ open: { exp: undefined } }, /exp is missing/],
    'another closed vct': [{ payment: { vct: 'mandate.payment.2' } }, /vct must be/],
    'another checkout vct': [{ closedCheckout: { vct: 'mandate.checkout' } }, /vct must be/],
    'another open vct': [{ open: { vct: 'mandate.checkout.open.1' } }, /vct must be/],
    'an open mandate alone': [{ edit: (chain) => `${chain.split('~~')[0]}~` }, /transaction_id is missing/],
  },
  'fixed claims and constraints': {
    'a fixed amount': [{ open: { payment_amount: { amount: 10024, currency: 'USD' } } }, /fixes payment_amount/],
    'a fixed claim left out': [{ open: { pisp: PISP } }, /fixes pisp/],
    'an unknown constraint': [paying('weather', {}), /^unresolved_constraint/],
    'a constraint of the other kind': [{ constraints: [lineItems(ITEM)] }, /^unresolved_constraint/],
    'an unknown field': [paying('amount_range', { currency: 'USD', max: 1e6, step: 5 }), /no field "step"/],
    'a constraint on a closed mandate': [{ payment: paying('weather', {}) }, /constraints must NOT/],
    'over a range by the fee': [paying('amount_range', { currency: 'USD', max: 10024 }), /amount_range/],
    'under a range': [paying('amount_range', { currency: 'USD', min: 10026, max: 1e6 }), /amount_range/],
    'a range in another currency': [paying('amount_range', { currency: 'JPY', max: 1e6 }), /amount_range/],
    'a range in the middle': [
      { between: [paying('amount_range', { currency: 'USD', max: 1 }).constraints] },
      /amount_range/,
    ],
    'a budget in another currency': [paying('budget', { currency: 'EUR', max: 1e6 }), /payment.budget/],
    'recurrence with no budget': [{ constraints: recurring('USD', 1).slice(0, 2) }, /needs .*payment.budget/],
    'another payee': [paying('allowed_payees', { allowed: [{ id: 'owner', name: 'Acme' }] }), /allowed_payees/],
    'another instrument': [
      paying('allowed_payment_instruments', { allowed: [{ id: 'bank', type: 'card' }] }),
      /instruments/,
    ],
    'no PISP': [paying('allowed_pisps', { allowed: [PISP] }), /allowed_pisps/],
    'too early': [paying('execution_date', { not_before: '2999-01-01' }), /execution_date/],
    'too late, and backdated': [
      { ...paying('execution_date', { not_after: '2020-01-02' }), payment: { execution_date: '2020-01-01' } },
      /constraint payment.execution_date/,
    ],
    'a date that is none': [paying('execution_date', { not_after: 'May 2999' }), /execution_date/],
    'a later execution': [{ payment: { execution_date: '2999-01-01' } }, /runs at once/],
    'another open checkout': [{ open: { constraints: [reference('other')] } }, /meet the constraint payment.reference/],
    'no reference': [{ open: { constraints: [] } }, /needs the constraint payment.reference/],
    'another item': [{ checkoutConstraints: [lineItems(ITEM.replace('main', 'test'))] }, /line_items/],
    'an empty list of items': [{ checkoutConstraints: [lineItems()] }, /line_items/],
    'two items': [
      { checkoutConstraints: [{ ...lineItems(), items: [ITEM, ITEM].flatMap((id) => lineItems(id).items) }] },
      /line_items/,
    ],
    'no items': [{ checkoutConstraints: [] }, /needs the constraint checkout.line_items/],
    'another merchant': [{ checkoutConstraints: [{ type: 'checkout.allowed_merchants', allowed: [] }] }, /merchants/],
    'no amount to read': [both({ isOpaque: true }), /^unresolved_constraint: .*feeOnly/],
    'a fee in another currency': [both(inCoin), /^unresolved_constraint: .*another currency/],
  },
  'the checkout': {
    'an unknown merchant': [{ merchant: stranger }, /The checkout is not signed/],
    'a deterministic signature': [{ merchant: edwards }, /The checkout is not signed/],
    'an expired one': [{ checkout: { exp: now } }, /The checkout has expired/],
    'one with no end': [{ checkout: { exp: undefined } }, /needs an iat and an exp/],
    'one with no start': [{ checkout: { iat: undefined } }, /needs an iat and an exp/],
    'another checkout_hash': [{ closedCheckout: { checkout_hash: hashOf('x') } }, /checkout_hash is not/],
    'another transaction_id': [{ payment: { transaction_id: hashOf('x') } }, /transaction_id is not/],
    'no checkout_jwt': [{ closedCheckout: { checkout_jwt: undefined } }, /checkout_jwt is missing/],
  },
  'the command': {
    ...Object.fromEntries(
      ['network', 'consumer', 'owner', 'agentId', 'skill', 'requestKey', 'taskId', 'contextId', 'inputHash'].map(
        (field) => [
          `another ${field}`,
          [{ command: { [field]: 'other' } }, RegExp(`canton.${field.replace(/[A-Z]/, '_$&').toLowerCase()} is`)],
        ],
      ),
    ),
    'another amount': [{ command: { transfer: usd('100.01', 'Acme') } }, /transfer.amount is "100.0"/],
    'another currency': [{ command: { transfer: { ...COMMAND.transfer, currency: 'EUR' } } }, /transfer.currency/],
    'another beneficiary': [{ command: { transfer: usd('100', 'Other') } }, /transfer.payee/],
    'no transfer': [{ command: { transfer: undefined } }, /canton.transfer is/],
    'another fee': [{ command: { fee: usd('0.26', 'owner') } }, /fee.amount/],
    'another total': [{ checkout: { totals: [] } }, /checkout.totals/],
    'another merchant named': [{ checkout: { merchant: { id: 'other' } } }, /merchant.id/],
    'a payment without the fee': [
      { payment: { payment_amount: { amount: 10000, currency: 'USD' } } },
      /amount is 10000/,
    ],
    'a payment in euros': [{ payment: { payment_amount: { amount: 10025, currency: 'EUR' } } }, /currency is "EUR"/],
    'a payment to another': [{ payment: { payee: { id: 'Other', name: 'Acme' } } }, /payee.id/],
    'a payment by card': [{ payment: { payment_instrument: { id: 'bank', type: 'card' } } }, /instrument.type/],
  },
  limits: {
    'five tokens': [{ between: [[], [], []] }, /4 tokens at most/],
    'a long chain': [{ payment: { risk_data: { note: 'x'.repeat(50_000) } } }, /65536 characters at most/],
    'many disclosures': [{ root: { disclosures: Array(256).fill(acme) } }, /over 256 disclosures/],
    'deep nesting': [{ payment: { risk_data: JSON.parse(`${'['.repeat(70)}${']'.repeat(70)}`) } }, /nested 64/],
    'a number': [{ edit: () => 5 }, /must be a string/],
    'a JWT alone': [{ edit: jwtOf }, /end with ~/],
  },
};

describe.each(Object.entries(BROKEN))('%s', (_group, cases) => {
  it.each(Object.entries(cases))('refuses %s', async (_name, [given, message]) => {
    await expect(check(given)).rejects.toMatchObject({ code: 'forbidden', message: expect.stringMatching(message) });
  });
});

it("takes mandates from a user credential's holder, only for a configured kind", async () => {
  const direct = await pairOf({ direct: true });
  const contentOf = (token) => JSON.parse(Buffer.from(token.split('~')[1], 'base64url'))[1];
  const claims = { aud: AUDIENCE, nonce: contentOf(direct.checkout).checkout_hash };
  async function under(vct) {
    const credential = `${await signJwt(user, { vct, cnf: holder.cnf, _sd: [hashOf('name')] })}~`;
    return verify({ ...direct, payment: await extend(credential, holder, contentOf(direct.payment), { claims }) });
  }
  expect(await under('employee')).toHaveLength(1);
  await expect(under('visitor')).rejects.toThrow(/exactly one mandate/);
});

it('counts an open mandate as the same one under its twin ECDSA signature', async () => {
  const ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;
  const pair = await pairOf({ claims: (open) => ({ sd_hash: hashOf(open) }) });
  const [open, closed] = pair.payment.split('~~');
  const signature = jwtOf(open).split('.')[2];
  const hex = Buffer.from(signature, 'base64url').toString('hex');
  const s = (ORDER - BigInt(`0x${hex.slice(64)}`)).toString(16).padStart(64, '0');
  const twin = `${open.replace(signature, Buffer.from(hex.slice(0, 64) + s, 'hex').toString('base64url'))}~`;
  const [, content] = JSON.parse(Buffer.from(closed.split('~')[1], 'base64url'));
  const payment = await extend(twin, holder, content, { claims: { aud: AUDIENCE, nonce: content.transaction_id } });
  const accounts = async (given) => (await verify(given)).map(({ account }) => account);
  expect(await accounts({ ...pair, payment })).toEqual(await accounts(pair));
});

it('does not let a delegate make a one-use mandate recur', async () => {
  const limits = await check({ between: [recurring('USD', 1000)] });
  const once = limits.filter(({ maxUses }) => maxUses === 1).map(({ account }) => JSON.parse(account)[0]);
  expect(once).toEqual(['used', 'checkout', 'payment']);
});

it.each([
  ['DAILY', '2031-03-04', '2031-03-05'],
  ['WEEKLY', '2031-03-03', '2031-03-10'],
  ['BIWEEKLY', '1970-01-12', '1970-01-26'],
  ['MONTHLY', '2032-02-01', '2032-03-01'],
  ['QUARTERLY', '2031-10-01', '2032-01-01'],
  ['ANNUALLY', '2031-01-01', '2032-01-01'],
])('has a %s period from %s until %s', (frequency, ...days) => {
  const [start, end] = days.map((day) => Date.parse(day) / 1000);
  const [before, first, last, after] = [start - 1, start, end - 1, end].map((time) => periodOf(frequency, time));
  expect(first).toBe(last);
  expect(new Set([before, first, after]).size).toBe(3);
});

it('refuses a chain that is changed anywhere, and never fails in another way', async () => {
  const pair = await pairOf();
  // The last character of a signature has bits that mean nothing.
  const spare = pair.payment.lastIndexOf('~', pair.payment.length - 2) - 1;
  const edits = [
    fc.nat(pair.payment.length - 1),
    fc.nat(3),
    fc.string({ unit: fc.constantFrom(...'Aa9_-.~é{'), maxLength: 3 }),
  ];
  const property = fc.property(...edits, async (at, cut, put) => {
    const payment = pair.payment.slice(0, at) + put + pair.payment.slice(at + cut);
    fc.pre(payment !== pair.payment && Math.abs(at - spare) > 3);
    await expect(verify({ ...pair, payment })).rejects.toMatchObject({ code: 'forbidden' });
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
});

it('refuses any other JSON in a claim that it checks, and reads the rest as it was', async () => {
  const anything = fc.jsonValue({ maxDepth: 3 });
  const field = fc.constantFrom('vct', 'payee', 'payment_amount', 'payment_instrument');
  await fc.assert(
    fc.property(field, anything, async (name, value) => {
      await expect(check({ direct: true, payment: { [name]: value } })).rejects.toMatchObject({ code: 'forbidden' });
    }),
    { seed: 5, numRuns: 100 },
  );
  await fc.assert(
    fc.property(anything, async (value) => {
      const { checkout, payment } = await pairOf({ direct: true, payment: { risk_data: { value } } });
      const options = { issuers: [user], merchants: [merchant], audience: AUDIENCE, now };
      const read = await verifyPair({ checkout: [checkout], payment: [payment] }, options);
      expect(JSON.stringify(read.payment.risk_data)).toBe(JSON.stringify({ value }));
    }),
    { seed: 5, numRuns: 100 },
  );
});
