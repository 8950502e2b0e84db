/** The shapes of `schemas/mandates.schema.json`. */
import { CantonA2AError } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';
import { type Check, schemaCheck } from '../../util/schemas.js';
import { refusal } from './refusal.js';

export interface Named {
  id: string;
}

export type ClosedCheckout = JsonObject & { checkout_jwt: string; checkout_hash: string };

export type ClosedPayment = JsonObject & {
  transaction_id: string;
  payee: Named;
  payment_amount: { amount: number; currency: string };
  payment_instrument: Named & { type: string };
  pisp?: JsonObject;
  execution_date?: string;
};

export type Frequency = 'ON_DEMAND' | 'DAILY' | 'WEEKLY' | 'BIWEEKLY' | 'MONTHLY' | 'QUARTERLY' | 'ANNUALLY';

export interface Constraints {
  'checkout.allowed_merchants': { allowed: Named[] };
  'checkout.line_items': { items: { acceptable_items: Named[]; quantity: number }[] };
  'payment.allowed_payees': { allowed: Named[] };
  'payment.allowed_payment_instruments': { allowed: ClosedPayment['payment_instrument'][] };
  'payment.allowed_pisps': { allowed: JsonObject[] };
  'payment.amount_range': { currency: string; min?: number; max: number };
  'payment.agent_recurrence': { frequency: Frequency; max_occurrences?: number };
  'payment.budget': { currency: string; max: number };
  'payment.execution_date': { not_before?: string; not_after?: string };
  'payment.reference': { conditional_transaction_id: string };
}

export type OpenMandate = JsonObject & { iat: number; constraints: { type: string }[] };

const checks = new Map<string, Check<unknown>>();

export function readClaims<T>(definition: string, value: unknown, subject: string): T {
  const check = checks.get(definition) ?? schemaCheck('mandates.schema.json', definition);
  checks.set(definition, check);
  try {
    return check(value, subject) as T;
  } catch (error) {
    throw error instanceof CantonA2AError ? refusal('invalid_mandate', error.message) : error;
  }
}
