/** Holds a closed mandate to the open ones that it was made under. */
import { isDeepStrictEqual } from 'node:util';
import { excerpt } from '../../util/json.js';
import { showMoney, toUnits } from './amounts.js';
import type { Limit } from './books.js';
import type { Chain, Link } from './chain.js';
import type { Terms } from './checkout.js';
import { type ClosedPayment, type Constraints, type Frequency, type OpenMandate, readClaims } from './claims.js';
import { refusal } from './refusal.js';

export interface Purchase {
  checkout: Terms['checkout'];
  payment: ClosedPayment;
  checkoutChain: Chain;
  paymentChain: Chain;
  /** In seconds. */
  now: number;
}

/** A limit on the open mandate's own account, or on that of one period. */
type Allowance = Pick<Limit, 'maxUses' | 'maxUnits' | 'refusal'> & { period?: string };

/** Each says whether it holds, or else what the books must allow. */
type Rules = { [Type in keyof Constraints]: (given: Constraints[Type], purchase: Purchase) => boolean | Allowance[] };

/** Claims about the open mandate itself. Any other is fixed for the closed one. */
const OWN_CLAIMS = new Set(['vct', 'constraints', 'cnf', 'iat', 'nbf', 'exp', 'iss', 'jti']);

const unmet = (message: string) => refusal('invalid_mandate', `${message}.`);

/** Calendar periods in UTC. Weeks begin on Monday, and fortnights count from 29 December 1969. */
export function periodOf(frequency: Exclude<Frequency, 'ON_DEMAND'>, now: number): string {
  const date = new Date(now * 1000);
  const day = Math.floor(now / 86_400);
  const month = date.getUTCFullYear() * 12 + date.getUTCMonth();
  const [WEEKLY, BIWEEKLY] = [(day + 3) / 7, (day + 3) / 14];
  const index = { DAILY: day, WEEKLY, BIWEEKLY, MONTHLY: month, QUARTERLY: month / 3, ANNUALLY: month / 12 };
  return `${frequency} ${Math.floor(index[frequency])}`;
}

/** NaN, which fails every comparison, for a time with no zone. */
export const secondsOf = (time: string): number =>
  /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(time) ? Date.parse(time) / 1000 : Number.NaN;

const RULES: Rules = {
  'checkout.allowed_merchants': ({ allowed }, { checkout }) => allowed.some(({ id }) => id === checkout.merchant.id),
  // A checkout has one of one item. An empty list accepts nothing, or withholding its members would accept anything.
  'checkout.line_items': ({ items: [only, ...more] }, { checkout }) =>
    more.length === 0 &&
    only?.quantity === 1 &&
    only.acceptable_items.some(({ id }) => id === checkout.line_items[0].item.id),
  'payment.allowed_payees': ({ allowed }, { payment }) => allowed.some(({ id }) => id === payment.payee.id),
  'payment.allowed_payment_instruments': ({ allowed }, { payment: { payment_instrument: used } }) =>
    allowed.some(({ id, type }) => id === used.id && type === used.type),
  'payment.allowed_pisps': ({ allowed }, { payment }) => allowed.some((pisp) => isDeepStrictEqual(pisp, payment.pisp)),
  'payment.amount_range': ({ currency, min = 0, max }, { payment: { payment_amount: due } }) =>
    currency === due.currency && min <= due.amount && due.amount <= max,
  'payment.execution_date': ({ not_before: from, not_after: until }, { payment, now }) =>
    [now, payment.execution_date === undefined ? now : secondsOf(payment.execution_date)].every(
      (time) => (from === undefined || secondsOf(from) <= time) && (until === undefined || time <= secondsOf(until)),
    ),
  'payment.reference': ({ conditional_transaction_id: hash }, { checkoutChain }) =>
    checkoutChain.open.some(({ sdHash, jwtHash }) => hash === sdHash || hash === jwtHash),
  // Unlike a range, a budget is in whole units of its currency.
  'payment.budget'({ currency, max }, { payment }) {
    if (currency !== payment.payment_amount.currency) return false;
    const units = toUnits(max, 'The max of payment.budget');
    const budget = showMoney({ units, currency });
    return [{ maxUnits: units, refusal: () => unmet(`This payment would exceed the payment.budget of ${budget}`) }];
  },
  'payment.agent_recurrence'({ frequency, max_occurrences: maxUses }, { now }) {
    const total = { maxUses, refusal: () => unmet(`The max_occurrences of ${maxUses} is used up`) };
    if (frequency === 'ON_DEMAND') return [total];
    const again = () => unmet(`The open mandate's frequency is ${frequency}, and it has been used in this period`);
    return [total, { period: periodOf(frequency, now), maxUses: 1, refusal: again }];
  },
};

const has = ({ constraints }: OpenMandate, type: keyof Constraints) => constraints.some((each) => each.type === type);

function allowancesOf(kind: string, open: OpenMandate, closed: Link, purchase: Purchase): Allowance[] {
  for (const [claim, value] of Object.entries(open)) {
    if (OWN_CLAIMS.has(claim) || isDeepStrictEqual(value, closed.content[claim])) continue;
    throw unmet(`The open ${kind} mandate fixes ${excerpt(claim)}, and the closed one differs`);
  }
  const allowances = open.constraints.flatMap((constraint) => {
    const type = constraint.type as keyof Constraints;
    if (!Object.hasOwn(RULES, type) || !type.startsWith(kind)) {
      throw refusal('unresolved_constraint', `The ${kind} constraint "${excerpt(type)}" is not known here.`);
    }
    const verdict = RULES[type](readClaims<never>(type, constraint, type), purchase);
    if (!verdict) throw unmet(`The request does not meet the constraint ${type}`);
    return verdict === true ? [] : verdict;
  });
  const needed: (keyof Constraints)[] = [kind === 'payment' ? 'payment.reference' : 'checkout.line_items'];
  if (has(open, 'payment.agent_recurrence')) needed.push('payment.amount_range', 'payment.budget');
  const missing = needed.find((type) => !has(open, type));
  if (missing) throw unmet(`The open ${kind} mandate needs the constraint ${missing}`);
  return allowances;
}

/** Checks all that needs no history, and returns the limits that do. */
export function checkConstraints(purchase: Purchase): Omit<Limit, 'units'>[] {
  const read = (kind: string, { open, closed }: Chain) =>
    open.map(({ id, content }) => {
      const mandate = readClaims<OpenMandate>(`${kind}.open`, content, `open ${kind} mandate`);
      return { kind, id, mandate, allowances: allowancesOf(kind, mandate, closed, purchase) };
    });
  const checkouts = read('checkout', purchase.checkoutChain);
  const payments = read('payment', purchase.paymentChain);
  const recurs = payments.length > 0 && payments.every(({ mandate }) => has(mandate, 'payment.agent_recurrence'));

  return [...checkouts, ...payments].flatMap(({ kind, id, mandate, allowances }) => {
    const mayRecur = kind === 'checkout' ? recurs : has(mandate, 'payment.agent_recurrence');
    const once = { maxUses: 1, refusal: () => unmet(`The open ${kind} mandate is for one use, which it has had`) };
    const limits: Allowance[] = [mayRecur ? { ...once, maxUses: undefined } : once, ...allowances];
    return limits.map(({ period, ...limit }) => ({
      ...limit,
      account: JSON.stringify([kind, id, period]),
      countsFrom: mandate.iat,
    }));
  });
}
