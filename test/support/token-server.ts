import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';

/** Canton refuses a token that lives over 5 minutes. */
const TOKEN_SECONDS = 120;
const CLIENT_SECRET = 'test-client-secret';

export const mintToken = (secret: string, userId: string, seconds = TOKEN_SECONDS) =>
  new SignJWT({ scope: 'daml_ledger_api' })
    .setProtectedHeader({ alg: 'HS256', typ: 'JWT' })
    .setSubject(userId)
    .setExpirationTime(Math.ceil(Date.now() / 1000) + seconds)
    .sign(new TextEncoder().encode(secret));

/** An OAuth server for the client credentials grant, whose client ids are ledger users. */
export async function startTokenServer(secret: string) {
  const server = createServer(async (request, response) => {
    const form = new URLSearchParams(await text(request));
    const [seconds, claimed] = request.url.split('/').slice(-2).map(Number);
    const known = form.get('grant_type') === 'client_credentials' && form.get('client_secret') === CLIENT_SECRET;
    const reply = known
      ? { access_token: await mintToken(secret, form.get('client_id') ?? '', seconds), expires_in: claimed }
      : { error: 'invalid_client' };
    response.writeHead(known ? 200 : 401, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;

  return {
    /** Its tokens live for `seconds`, and the server says that they live for `claimed`. */
    credentialsOf: (userId: string, seconds = TOKEN_SECONDS, claimed = seconds) => ({
      tokenUrl: `http://127.0.0.1:${port}/token/${seconds}/${claimed}`,
      clientId: userId,
      clientSecret: CLIENT_SECRET,
    }),
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}
