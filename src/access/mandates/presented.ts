/** Takes the mandates out of a request, so that they reach neither the ledger nor the task's history. */
import type { SendRequest } from '../../bridge/gateway/intake.js';
import { isObject, type JsonObject } from '../../util/json.js';

export const CHECKOUT_KEY = 'ap2.mandates.CheckoutMandateSdJwt';
export const PAYMENT_KEY = 'ap2.mandates.PaymentMandateSdJwt';

/** Every value that was found under each key. */
export interface Presented {
  checkout: unknown[];
  payment: unknown[];
}

const holdsMandate = (holder: unknown): holder is JsonObject =>
  isObject(holder) && (CHECKOUT_KEY in holder || PAYMENT_KEY in holder);

/** What is left is the request as it would be had the mandates never been added. */
export function takeMandates(request: SendRequest): { request: SendRequest; presented?: Presented } {
  const { message } = request;
  if (!isObject(message) || !Array.isArray(message.parts)) return { request };
  const inPart = (part?: JsonObject) => holdsMandate(part?.data) || holdsMandate(part?.metadata);
  if (!holdsMandate(request.metadata) && !holdsMandate(message.metadata) && !message.parts.some(inPart)) {
    return { request };
  }

  const presented: Presented = { checkout: [], payment: [] };
  function take(owner: object, field: string): JsonObject {
    const { [field]: holder, ...others } = owner as JsonObject;
    if (!holdsMandate(holder)) return owner as JsonObject;
    const { [CHECKOUT_KEY]: checkout, [PAYMENT_KEY]: payment, ...rest } = holder;
    if (checkout !== undefined) presented.checkout.push(checkout);
    if (payment !== undefined) presented.payment.push(payment);
    return Object.keys(rest).length > 0 ? { ...others, [field]: rest } : others;
  }
  const parts = message.parts.flatMap((part) => {
    if (!inPart(part)) return [part];
    const rest = take(take(part, 'metadata'), 'data');
    return 'data' in part && !('data' in rest) ? [] : [rest];
  });
  return { presented, request: { ...take(request, 'metadata'), message: { ...take(message, 'metadata'), parts } } };
}
