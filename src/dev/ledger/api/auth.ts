import { createSecretKey } from 'node:crypto';
import { jwtVerify } from 'jose';
import { redacted } from '../errors.js';
import type { Participant } from './participant.js';

/** Canton's default `max-token-lifetime`. */
const MAX_TOKEN_LIFETIME_MS = 5 * 60_000;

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

  return async (token) => {
    const options = { algorithms: ['HS256'], currentDate: new Date(now()) };
    const claims = await jwtVerify(token ?? '', key, options).catch(() => undefined);
    const { sub: userId, exp = Number.POSITIVE_INFINITY } = claims?.payload ?? {};
    const expiresAt = exp * 1000;
    if (typeof userId !== 'string' || expiresAt - now() > MAX_TOKEN_LIFETIME_MS) throw redacted('unauthenticated');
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
