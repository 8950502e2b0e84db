import { hash, randomBytes } from 'node:crypto';
import { CantonA2AError } from '../util/errors.js';

export interface Caller {
  party: string;
}

/** HTTP headers or gRPC metadata, by lower-case name. */
export type Headers = Record<string, unknown>;

export interface Access {
  /** Nobody, where the request has no credentials. Wrong ones are an error, never an anonymous call. */
  identify(headers: Headers): Caller | undefined;
  require(headers: Headers): Caller;
  requireAdmin(headers: Headers): void;
}

export interface AccessOptions {
  apiKeys: { party: string; key: string }[];
  adminToken?: string;
  /** Calls without credentials act as this party. */
  anonymousParty?: string;
}

export const newSecret = (prefix: string): string => `${prefix}_${randomBytes(24).toString('base64url')}`;

export const missingCredentials = (): CantonA2AError =>
  new CantonA2AError('unauthenticated', 'Send an API key, as "Authorization: Bearer KEY" or "X-API-Key: KEY".');

/** Secrets are compared by their hashes, so that the time taken says nothing about them. */
const fingerprint = (secret: string): string => hash('sha256', secret);

function credentialOf(headers: Headers): string | undefined {
  const given = headers['x-api-key'] ?? headers.authorization;
  return given === undefined ? undefined : String(given).replace(/^bearer +/i, '');
}

export function createAccess({ apiKeys, adminToken, anonymousParty }: AccessOptions): Access {
  const callers = new Map(apiKeys.map(({ party, key }) => [fingerprint(key), { party }]));
  const admin = adminToken && fingerprint(adminToken);
  const anonymous = anonymousParty ? { party: anonymousParty } : undefined;

  function identify(headers: Headers): Caller | undefined {
    const credential = credentialOf(headers);
    if (credential === undefined) return anonymous;
    const caller = callers.get(fingerprint(credential));
    if (!caller) throw new CantonA2AError('unauthenticated', 'The API key is not known here.');
    return caller;
  }

  return {
    identify,
    require(headers) {
      const caller = identify(headers);
      if (!caller) throw missingCredentials();
      return caller;
    },
    requireAdmin(headers) {
      if (fingerprint(credentialOf(headers) ?? '') !== admin) {
        throw new CantonA2AError('unauthenticated', 'This needs the admin token, as "Authorization: Bearer TOKEN".');
      }
    },
  };
}
