/**
 * Gets the checkout for a message, signs both mandates as the user, and sends it.
 * Usage: CANTON_A2A_KEY=… node pay.mjs AGENT_URL PRIVATE_KEY_FILE INPUT_JSON
 */
import { createHash, createPrivateKey, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRemoteJWKSet, jwtVerify, SignJWT } from 'jose';

const [agentUrl, keyFile, input] = process.argv.slice(2);
const [, gateway, owner, agentId] = /^(.*)\/agents\/([^/]+)\/([^/]+)$/.exec(agentUrl);
const userKey = createPrivateKey(readFileSync(keyFile));
const gatewayKeys = createRemoteJWKSet(new URL(`${gateway}/v1/mandates/.well-known/jwks.json`));

async function post(url, body) {
  const authorization = `Bearer ${process.env.CANTON_A2A_KEY}`;
  const headers = { authorization, 'a2a-version': '1.0', 'content-type': 'application/json' };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** An SD-JWT whose one disclosure is the mandate. */
async function sign(mandate) {
  const disclosure = Buffer.from(JSON.stringify([randomUUID(), mandate])).toString('base64url');
  const digest = createHash('sha256').update(disclosure).digest('base64url');
  const jwt = new SignJWT({ delegate_payload: [{ '...': digest }], _sd_alg: 'sha-256' });
  return `${await jwt.setProtectedHeader({ alg: 'ES256' }).sign(userKey)}~${disclosure}~`;
}

const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ data: JSON.parse(input) }] };
const agent = { owner: decodeURIComponent(owner), agentId: decodeURIComponent(agentId) };
const { checkoutMandate, paymentMandate } = await post(`${gateway}/v1/checkouts`, { ...agent, message });

// A real wallet shows this to its user, and signs only with their consent.
const { payload: checkout } = await jwtVerify(checkoutMandate.checkout_jwt, gatewayKeys);
console.error('Approving', checkout.canton);

message.parts.push({
  data: {
    'ap2.mandates.CheckoutMandateSdJwt': await sign(checkoutMandate),
    'ap2.mandates.PaymentMandateSdJwt': await sign(paymentMandate),
  },
});
const reply = await post(`${agentUrl}/message:send`, { message });
const { ap2 } = Object.values((reply.task ?? reply.message).metadata).find((facts) => facts?.ap2);
console.log(JSON.stringify((await jwtVerify(ap2.paymentReceipt, gatewayKeys)).payload, null, 2));
