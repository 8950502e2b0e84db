import { once } from 'node:events';
import express from 'express';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

/** Makes a key with the admin token, and resolves to the reply: `id` and `key` among the rest. */
export const createKey = async (world, settings) =>
  (await world.admin('gateway', 'post', '/v1/admin/keys').send(settings).expect(201)).body;

export const auditOf = async (world) => (await world.admin('gateway', 'get', '/v1/admin/audit')).body.entries;

/** An identity provider on loopback, as far as a resource server sees one. */
export async function startIssuer() {
  const { privateKey, publicKey } = await generateKeyPair('ES256');
  const keys = [await exportJWK(publicKey)];
  const issuer = { isDown: false };
  const app = express().get('/jwks', (_request, response) =>
    issuer.isDown ? response.sendStatus(502) : response.json({ keys }),
  );
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(issuer, {
    settings: { issuer: url, audience: 'gateway', jwksUrl: `${url}/jwks` },
    token: (claims, key = privateKey, alg = 'ES256') =>
      new SignJWT({ iss: url, aud: 'gateway', exp: Math.floor(Date.now() / 1000) + 600, ...claims })
        .setProtectedHeader({ alg })
        .sign(key),
    close: () => server.close(),
  });
}
