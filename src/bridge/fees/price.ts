/** What a consumer's operator has agreed to pay. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import type { Role } from '../directory.js';
import { Types } from '../model.js';
import { toDecimal, unitsOf } from '../values.js';
import { paidIn } from './terms.js';
import { type FeeOptions, findToken, type Token } from './token.js';

export interface PayableToken extends Token {
  /** What a role must call it, so that a fee in one unit is never paid in another. */
  currency: string;
  maxFeePerRequest: string;
}

export interface PayerOptions extends FeeOptions<PayableToken> {
  /** How long an allocation lasts. */
  settleSeconds: number;
}

export interface Price {
  instrument: string;
  amount: string;
}

/** What a request to this role must be funded with, if anything. It fails where the operator has not allowed that. */
export function priceOf(role: Role, options: PayerOptions | undefined): Price | undefined {
  const instrument = paidIn(role);
  if (!instrument || role.template !== Types.agentRole) return undefined;
  const amount = toDecimal(role.terms.feePerRequest);
  const token = findToken(options, instrument);
  const refusal = (problem: string) =>
    new CantonA2AError('forbidden', `The agent's fee is ${amount} ${excerpt(role.terms.feeCurrency)}, ${problem}.`);
  if (!token) throw refusal(`paid in ${excerpt(instrument, 400)}, which is not among gateway.fees.instruments`);
  if (token.currency !== role.terms.feeCurrency) throw refusal(`but its instrument is in ${token.currency}`);
  if (unitsOf(amount) > unitsOf(token.maxFeePerRequest)) {
    throw refusal(`which is over this gateway's maxFeePerRequest of ${token.maxFeePerRequest}`);
  }
  return { instrument, amount };
}

/** A task may wait for the ledger, and must not then cost more than it did when it was accepted. */
export const isWithin = (price: Price, accepted: Price | undefined): boolean =>
  price.instrument === accepted?.instrument && unitsOf(price.amount) <= unitsOf(accepted.amount);
