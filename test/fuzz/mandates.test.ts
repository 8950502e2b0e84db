/** A holder can sign anything, so the content is changed first and signed afterwards. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createMinorUnits, toUnits } from '../../src/access/mandates/amounts.js';
import { verifyChain } from '../../src/access/mandates/chain.js';
import { termsOf } from '../../src/access/mandates/checkout.js';
import { matchPair, verifyPair } from '../../src/access/mandates/verify.js';
import {
  encode,
  extend,
  hashOf,
  issue,
  lineItems,
  newKey,
  nowSeconds,
  openContent,
  recurring,
  reference,
  signJwt,
} from '../access/mandates/wallet.js';
import { fuzz, mangled, mutated, oddValue, valueOrRefusal } from './support.js';

const [user, holder, merchant] = [newKey(), newKey(), newKey()];
const now = nowSeconds();
const options = { issuers: [user], merchants: [merchant], audience: 'gateway', now };
const minorUnits = createMinorUnits();
const usd = (amount, payee) => ({ units: toUnits(amount, 'amount'), currency: 'USD', payee });
const COMMAND = {
  ...{ network: 'main', consumer: 'bank', owner: 'owner', agentId: 'pay', skill: 'settlement' },
  ...{ requestKey: 'm-1', inputHash: 'abc', transfer: usd('100', 'Acme'), fee: usd('0.25', 'owner') },
};
const terms = termsOf(COMMAND, minorUnits);
const jwt = await signJwt(merchant, { iat: now, exp: now + 600, ...terms.checkout });
const nonce = hashOf(jwt);
const CONTENTS = {
  openCheckout: openContent('checkout', holder, [lineItems('main/owner/pay/settlement')]),
  constraints: [
    ...recurring('USD', 5000, { max_occurrences: 3 }),
    { type: 'payment.allowed_payees', allowed: [terms.payment.payee] },
    { type: 'payment.execution_date', not_before: '2020-01-01T00:00:00Z' },
  ],
  checkout: { vct: 'mandate.checkout.1', checkout_jwt: jwt, checkout_hash: nonce },
  payment: { vct: 'mandate.payment.1', transaction_id: nonce, ...terms.payment },
  hop: { header: { typ: 'kb+sd-jwt' }, claims: { aud: 'gateway', nonce, iat: now } },
};

async function admit(contents) {
  const { openCheckout, constraints, checkout, payment, hop } = { ...contents };
  const open = await issue(user, openCheckout);
  const openPayment = await issue(user, openContent('payment', holder, [reference(open), constraints].flat()));
  const signed = { header: { typ: hop?.header?.typ }, claims: hop?.claims };
  const presented = {
    checkout: [await extend(open, holder, checkout ?? {}, signed)],
    payment: [await extend(openPayment, holder, payment ?? {}, signed)],
  };
  return matchPair(await verifyPair(presented, options), COMMAND, minorUnits);
}

test('signed mandates of any content pass only for the very amount', async () => {
  expect(await admit(CONTENTS)).not.toEqual([]);
  await fuzz(150, mutated([CONTENTS]), async (contents) => {
    if (await valueOrRefusal(() => admit(contents)))
      expect(contents.payment.payment_amount).toEqual(terms.payment.payment_amount);
  });
});

test('disclosures of any shape', () =>
  fuzz(
    150,
    fc.tuple(
      mutated([
        ['salt', 'limit', { max: 1 }],
        ['salt', [1]],
      ]),
      oddValue,
    ),
    async ([disclosure, odd]) => {
      const encoded = encode(JSON.stringify(disclosure));
      const content = { _sd: [hashOf(encoded)], nested: { _sd: odd, list: [{ '...': odd }] } };
      const token = await issue(user, content, { disclosures: [encoded] });
      await valueOrRefusal(() => verifyChain(token, 'mandate', options));
    },
  ));

test('a chain that was changed after signing says the same, or is refused', async () => {
  const chain = await extend(await issue(user, CONTENTS.openCheckout), holder, CONTENTS.checkout, CONTENTS.hop);
  const contentsOf = async (text) => {
    const { open, closed } = await verifyChain(text, 'mandate', options);
    return [...open, closed].map(({ id, content }) => [id, content]);
  };
  const signed = await contentsOf(chain);
  await fuzz(150, mangled([chain]), async (text) =>
    expect([signed, undefined]).toContainEqual(await valueOrRefusal(() => contentsOf(text))),
  );
});
