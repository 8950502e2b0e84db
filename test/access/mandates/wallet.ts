/** Signs mandates as a user and a shopping agent would. Every part can be overridden, so that a test can break it. */
import { createHash, generateKeyPairSync, randomUUID } from 'node:crypto';
import { CompactSign } from 'jose';

export const CHECKOUT_KEY = 'ap2.mandates.CheckoutMandateSdJwt';
export const PAYMENT_KEY = 'ap2.mandates.PaymentMandateSdJwt';

export const hashOf = (text) => createHash('sha256').update(text).digest('base64url');
export const encode = (value) =>
  Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)).toString('base64url');
export const nowSeconds = () => Math.floor(Date.now() / 1000);

export function newKey(alg = 'ES256') {
  const { privateKey, publicKey } =
    alg === 'EdDSA'
      ? generateKeyPairSync('ed25519')
      : generateKeyPairSync('ec', { namedCurve: `P-${alg.slice(2).replace('512', '521')}` });
  const pem = publicKey.export({ type: 'spki', format: 'pem' });
  return { alg, privateKey, key: publicKey, pem, cnf: { jwk: publicKey.export({ format: 'jwk' }) } };
}

export const signJwt = (signer, claims, header = {}) =>
  new CompactSign(Buffer.from(JSON.stringify(claims)))
    .setProtectedHeader({ alg: signer.alg, ...header })
    .sign(signer.privateKey);

/** `text` changes the mandate's JSON before it is signed, and `disclosures` are added as they are. */
export async function issue(
  signer,
  content,
  { header = {}, claims = {}, text = (json) => json, disclosures = [] } = {},
) {
  const disclosure = encode(text(JSON.stringify([randomUUID(), content])));
  const payload = { delegate_payload: [{ '...': hashOf(disclosure) }], _sd_alg: 'sha-256', ...claims };
  return [await signJwt(signer, payload, header), disclosure, ...disclosures, ''].join('~');
}

export const lastToken = (chain) => chain.split('~~').at(-1);

/** Adds a token to the chain. */
export async function extend(chain, holder, content, { header = {}, claims = {}, ...more } = {}) {
  const token = await issue(holder, content, {
    ...more,
    header: { typ: content.cnf ? 'kb+sd-jwt+kb' : 'kb+sd-jwt', ...header },
    claims: { iat: nowSeconds(), sd_hash: hashOf(lastToken(chain)), ...claims },
  });
  return `${chain}~${token}`;
}

export const lineItems = (...ids) => ({
  type: 'checkout.line_items',
  items: [{ id: '1', quantity: 1, acceptable_items: ids.map((id) => ({ id, title: id })) }],
});

export const reference = (checkout) => ({ type: 'payment.reference', conditional_transaction_id: hashOf(checkout) });

export const recurring = (currency, budget, more = {}) => [
  { type: 'payment.agent_recurrence', frequency: 'ON_DEMAND', ...more },
  { type: 'payment.amount_range', currency, max: 1_000_000 },
  { type: 'payment.budget', currency, max: budget },
];

export const openContent = (kind, holder, constraints) => ({
  vct: `mandate.${kind}.open.1`,
  constraints,
  cnf: holder.cnf,
  iat: nowSeconds(),
  exp: nowSeconds() + 3600,
});

/** The user lets `holder` buy this item, within these payment constraints. */
export async function delegate(user, holder, itemId, constraints = []) {
  const checkout = await issue(user, openContent('checkout', holder, [lineItems(itemId)]));
  const payment = await issue(user, openContent('payment', holder, [reference(checkout), ...constraints]));
  return { checkout, payment };
}

/** The data of a message part: the offer's two mandates, signed by the user, or by the holder of `open`. */
export async function approve({ checkoutMandate, paymentMandate, aud, nonce }, signer, open = undefined) {
  const sign = (kind, content) =>
    open ? extend(open[kind], signer, content, { claims: { aud, nonce } }) : issue(signer, content);
  return {
    [CHECKOUT_KEY]: await sign('checkout', checkoutMandate),
    [PAYMENT_KEY]: await sign('payment', paymentMandate),
  };
}
