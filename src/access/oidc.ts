/** Bearer tokens from the institution's OpenID Connect provider. */
import { createRemoteJWKSet, errors, type JWTPayload, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { forbidden } from './access.js';
import type { Credential } from './credential.js';
import type { Scopes } from './scopes.js';

export interface OidcSettings {
  issuer: string;
  audience: string;
  jwksUrl: string;
  /** The first whose claim is `value`, or is a list that holds it, gives the token its scopes. */
  rules: (Scopes & { claim: string; value: string })[];
}

const ALGORITHMS = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
];
/** How long a token is trusted without another look at the provider's keys. */
const RECHECK_MS = 60_000;

/** OAuth writes the `scope` claim as one text, with spaces between its values. */
const valuesOf = (claims: JWTPayload, name: string): unknown[] =>
  name === 'scope' ? String(claims.scope ?? '').split(' ') : [claims[name]].flat();

/** Only these show that the token is bad. Any other error is the provider's, or the network's. */
const isTokensFault = (error: unknown): boolean =>
  error instanceof errors.JOSEError && !/^ERR_(JOSE_GENERIC|JWKS_TIMEOUT|JWKS_INVALID)$/.test(error.code);

export function createOidc({ issuer, audience, jwksUrl, rules }: OidcSettings, now: () => number) {
  const keys = createRemoteJWKSet(new URL(jwksUrl));
  const verified = new LRUCache<string, Credential>({ max: 10_000, ttl: RECHECK_MS });

  async function verify(token: string): Promise<Credential> {
    const options = {
      issuer,
      audience,
      algorithms: ALGORITHMS,
      requiredClaims: ['exp', 'sub'],
      currentDate: new Date(now()),
    };
    const { payload } = await jwtVerify(token, keys, options).catch((error) => {
      if (isTokensFault(error))
        throw new CantonA2AError('unauthenticated', `The token is not valid: ${excerpt(messageOf(error), 200)}`);
      throw new CantonA2AError('unavailable', "The identity provider's keys cannot be read. Try again shortly.");
    });
    const subject = String(payload.sub);
    const rule = rules.find(({ claim, value }) => valuesOf(payload, claim).includes(value));
    if (!rule) throw forbidden(`The token is valid, but no rule here gives "${excerpt(subject)}" access.`);
    const { claim: _claim, value: _value, ...scopes } = rule;
    const lapse = (at: number) => (at < Number(payload.exp) * 1000 ? undefined : 'The token has expired.');
    return { id: `oidc:${subject}`, subject, scopes, lapse };
  }

  return async (token: string, hash: string): Promise<Credential> => {
    const known = verified.get(hash);
    if (known) return known;
    const credential = await verify(token);
    verified.set(hash, credential);
    return credential;
  };
}
