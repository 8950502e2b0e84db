import { createSecretKey } from 'node:crypto';
import { type JWTPayload, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import { redacted } from '../errors.js';
import type { Participant } from './participant.js';

/** Canton's default `max-token-lifetime`. */
const MAX_TOKEN_LIFETIME_MS = 5 * 60_000;
const MAX_REMEMBERED_TOKENS = 1000;

/** Each method throws unless the caller has the right. */
export interface Caller {
  /** Absent where there is no authentication. */
  userId?: string;
  expiresAt?: number;
  mustActAs(party: string): void;
  /** Without a party, as any party. */
  mustReadAs(party: string | undefined): void;
  mustAdminister(): void;
}

export type Authenticate = (token: string | undefined) => Promise<Caller>;

const ANYONE: Caller = { mustActAs() {}, mustReadAs() {}, mustAdminister() {} };

export function createAuthenticator({ directory, now }: Participant, secret: string | undefined): Authenticate {
  if (secret === undefined) return async () => ANYONE;
  const key = createSecretKey(secret, 'utf8');

  const verified = new LRUCache<string, JWTPayload>({ max: MAX_REMEMBERED_TOKENS });

  /** A client sends one token many times, and checking a signature costs as much as running a command. */
  async function verify(token: string): Promise<JWTPayload> {
    const options = { algorithms: ['HS256'], currentDate: new Date(now()) };
    const result = await jwtVerify(token, key, options).catch(() => undefined);
    if (!result) throw redacted('unauthenticated');
    verified.set(token, result.payload);
    return result.payload;
  }

  return async (token = '') => {
    const { sub: userId, exp = Number.POSITIVE_INFINITY } = verified.get(token) ?? (await verify(token));
    const expiresAt = exp * 1000;
    const left = expiresAt - now();
    if (typeof userId !== 'string' || left <= 0 || left > MAX_TOKEN_LIFETIME_MS) throw redacted('unauthenticated');
    const user = directory.findUser(userId);
    if (!user || user.isDeactivated) throw redacted('denied');

    const has = (kind: string, party?: string) => directory.hasRight(userId, kind, party);
    const must = (allowed: boolean) => {
      if (!allowed) throw redacted('denied');
    };
    return {
      userId,
      expiresAt,
      mustActAs: (party) => must(has('CanActAs', party)),
      mustReadAs: (party) => must(has('CanActAs', party) || has('CanReadAs', party) || has('CanReadAsAnyParty')),
      mustAdminister: () => must(has('ParticipantAdmin')),
    };
  };
}
