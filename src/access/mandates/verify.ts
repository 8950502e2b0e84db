/** Checks a pair of mandates: first on their own, and then against the command that they came with. */
import type { KeyObject } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { excerpt, isObject, type JsonObject } from '../../util/json.js';
import type { MinorUnits } from './amounts.js';
import type { Limit } from './books.js';
import { type Chain, type ChainOptions, verifyChain } from './chain.js';
import { termsOf } from './checkout.js';
import { type ClosedCheckout, type ClosedPayment, readClaims } from './claims.js';
import { type Command, paymentOf, unlimitable } from './command.js';
import { checkConstraints, secondsOf } from './constraints.js';
import type { Presented } from './presented.js';
import { refusal } from './refusal.js';
import { assertCurrent, digest, identityOf, verifyJwt } from './sd-jwt.js';

/** AP2 rules out deterministic signatures here, as a checkout's hash must not be guessable. */
const MERCHANT_ALGORITHMS = ['ES256', 'ES384'];
/** Words for people, which a merchant or a wallet may choose. */
const LABELS = new Set(['name', 'title', 'website', 'description', 'display_text', 'image_url']);

export interface Pair {
  checkoutChain: Chain;
  paymentChain: Chain;
  checkoutId: string;
  checkout: JsonObject;
  payment: ClosedPayment;
  now: number;
}

const mismatch = (message: string) => refusal('invalid_mandate', `${message}.`);

export async function verifyPair(
  presented: Presented,
  options: ChainOptions & { merchants: { key: KeyObject }[] },
): Promise<Pair> {
  const chainOf = (kind: keyof Presented) => {
    const [chain, ...more] = presented[kind];
    if (chain !== undefined && more.length === 0) return verifyChain(chain, `${kind} mandate`, options);
    throw mismatch(`A message needs one ${kind} mandate, and this has ${presented[kind].length}`);
  };
  const checkoutChain = await chainOf('checkout');
  const paymentChain = await chainOf('payment');
  const closed = readClaims<ClosedCheckout>('checkout', checkoutChain.closed.content, 'checkout mandate');
  const payment = readClaims<ClosedPayment>('payment', paymentChain.closed.content, 'payment mandate');

  const { now, merchants } = options;
  const { claims: checkout } = await verifyJwt(closed.checkout_jwt, merchants, MERCHANT_ALGORITHMS, 'The checkout');
  if (checkout.iat === undefined || checkout.exp === undefined) throw mismatch('The checkout needs an iat and an exp');
  assertCurrent(checkout, now, 'The checkout');
  const hash = digest(closed.checkout_jwt);
  if (closed.checkout_hash !== hash) throw mismatch('checkout_hash is not the hash of checkout_jwt');
  if (payment.transaction_id !== hash) throw mismatch('transaction_id is not the hash of checkout_jwt');
  if ([checkoutChain, paymentChain].some(({ nonce }) => nonce !== undefined && nonce !== hash)) {
    throw refusal('invalid_credential', 'The nonce of a closed mandate must be the hash of checkout_jwt.');
  }
  if (payment.execution_date !== undefined && !(secondsOf(payment.execution_date) <= now)) {
    throw mismatch('The request runs at once, so execution_date must be absent or past');
  }
  return { checkoutChain, paymentChain, checkoutId: identityOf(closed.checkout_jwt), checkout, payment, now };
}

/** `given` may say more than `expected`, except in a list. */
function assertStates(given: unknown, expected: unknown, path: string): void {
  const isSameShape = Array.isArray(expected)
    ? Array.isArray(given) && given.length === expected.length
    : isObject(expected) && isObject(given);
  if (isSameShape) {
    for (const [key, value] of Object.entries(expected as JsonObject)) {
      if (!LABELS.has(key)) assertStates((given as JsonObject)[key], value, `${path}.${key}`);
    }
  } else if (!isDeepStrictEqual(given ?? null, expected)) {
    const [is, needed] = [given ?? null, expected].map((value) => excerpt(JSON.stringify(value), 300));
    throw mismatch(`The mandate is for another request: ${path} is ${is}, and this one needs ${needed}`);
  }
}

/** Returns the limits that the books must still allow. */
export function matchPair(pair: Pair, command: Command, minorUnits: MinorUnits): Limit[] {
  const { checkout, payment } = termsOf(command, minorUnits);
  assertStates(pair.checkout.canton, checkout.canton, 'checkout.canton');
  assertStates(pair.checkout, checkout, 'checkout');
  assertStates(pair.payment, payment, 'payment');
  const obstacle = pair.checkoutChain.open.length + pair.paymentChain.open.length > 0 && unlimitable(command);
  if (obstacle) {
    const message = `An open mandate cannot limit this request, as ${obstacle}. Have the user sign closed ones.`;
    throw refusal('unresolved_constraint', message);
  }
  const { units } = paymentOf(command);
  const replay = {
    account: JSON.stringify(['used', pair.checkoutId]),
    maxUses: 1,
    isFinal: true,
    countsFrom: pair.checkout.iat as number,
    refusal: () => mismatch('These mandates have been used. A new request needs a new checkout'),
  };
  return [replay, ...checkConstraints({ ...pair, checkout })].map((limit) => ({ ...limit, units }));
}
