import { rootCertificates } from 'node:tls';
import { type Agent, request } from 'undici';
import { CantonA2AError } from './errors.js';
import { excerpt } from './json.js';
import { connectionProblem, createDispatcher, type Tls, tlsConnector } from './tls.js';

export interface TokenSource {
  get(): Promise<string>;
  /** The server refused the current token, so the next `get` must not reuse it. */
  discard(): void;
}

/** Keeps a token until a server refuses it, then reads it again: a rotated file takes effect by itself. */
export function staticToken(read: () => string): TokenSource {
  let token: string | undefined;
  return {
    get: async () => {
      token ??= read();
      return token;
    },
    discard: () => {
      token = undefined;
    },
  };
}

export interface ClientCredentials {
  tokenUrl: string;
  clientId: string;
  clientSecret: () => string;
  audience?: string;
  scope?: string;
  /** That of the server which the token is for. */
  tls?: Tls;
}

const TOKEN_TIMEOUT_MS = 10_000;
const RENEW_AT_SHARE_OF_LIFETIME = 0.75;

/** The OAuth 2.0 client credentials grant (RFC 6749, 4.4). Callers that overlap share one request. */
export function oauthToken(credentials: ClientCredentials, now: () => number = Date.now): TokenSource {
  let token: Promise<string> | undefined;
  let renewAt = 0;
  const { tls } = credentials;
  // A private server's tokens often come from a public identity provider.
  const ca = tls?.ca && [tls.ca, ...rootCertificates].join('\n');
  const dispatcher = createDispatcher(tlsConnector({ ...tls, ca }));

  async function renew(): Promise<string> {
    renewAt = Number.POSITIVE_INFINITY;
    const askedAt = now();
    try {
      const grant = await requestGrant(credentials, dispatcher);
      renewAt = askedAt + grant.seconds * 1000 * RENEW_AT_SHARE_OF_LIFETIME;
      return grant.token;
    } catch (error) {
      renewAt = 0;
      throw new CantonA2AError(
        'unavailable',
        `No token from ${credentials.tokenUrl}: ${connectionProblem(error, tls)}`,
      );
    }
  }

  return {
    get() {
      if (!token || now() >= renewAt) token = renew();
      return token;
    },
    discard() {
      token = undefined;
    },
  };
}

async function requestGrant(
  { tokenUrl, clientId, clientSecret, audience, scope }: ClientCredentials,
  dispatcher: Agent,
) {
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: clientId,
    client_secret: clientSecret(),
    ...(audience && { audience }),
    ...(scope && { scope }),
  });
  const response = await request(tokenUrl, {
    dispatcher,
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded', accept: 'application/json' },
    body: form.toString(),
    signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
  });
  // A parser's error would quote the body, which may hold a token.
  const reply = (await response.body.json().catch(() => ({}))) as Record<string, unknown> | null;
  if (typeof reply?.access_token !== 'string') {
    throw new Error(`HTTP ${response.statusCode}, ${excerpt(String(reply?.error ?? 'no access_token'))}`);
  }
  return { token: reply.access_token, seconds: Number(reply.expires_in) || 60 };
}
