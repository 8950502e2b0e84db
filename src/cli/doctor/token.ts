/** Canton never says why it refuses a token, so the token itself is read for the likely cause. */
import { decodeJwt, type JWTPayload } from 'jose';
import { LedgerError } from '../../ledger/errors.js';
import type { TokenSource } from '../../util/tokens.js';
import type { Login } from '../config.js';
import { fail, failWith, type InTime, ok, type Verdict, warn } from './findings.js';

/** Canton's default `max-token-lifetime`. */
const MAX_SECONDS = 300;

interface TokenCheck {
  login: Login;
  setting: string;
  tokens?: TokenSource;
  /** Any call that needs the token. */
  use(): Promise<unknown>;
  inTime: InTime;
}

export function claimsOf(token: string): JWTPayload | undefined {
  try {
    return decodeJwt(token);
  } catch {
    return undefined;
  }
}

const secondsLeft = ({ exp }: JWTPayload) => (exp === undefined ? undefined : Math.round(exp - Date.now() / 1000));
const lifeOf = (left?: number) => (left === undefined ? 'never expires' : `has ${left} s left`);

function whyRefused(claims: JWTPayload | undefined, setting: string, refusal: LedgerError): Verdict {
  if (!claims)
    return fail(
      'The token was refused, and is not a JWT.',
      `Give ${setting} a JWT. An issuer may need an audience to make one.`,
    );
  const left = secondsLeft(claims);
  if (left !== undefined && left <= 0) {
    return fail(
      `The token expired ${-left} s ago.`,
      `Renew it, or use ${setting}.oauth. Check this machine's clock too.`,
    );
  }
  if (left === undefined || left > MAX_SECONDS) {
    return fail(
      `The token was refused. It ${lifeOf(left)}, and by default Canton takes none with over ${MAX_SECONDS} s.`,
      "Have the issuer give tokens for 5 minutes at most, or raise the participant's ledger-api.max-token-lifetime.",
    );
  }
  return fail(
    `The token was refused. It ${lifeOf(left)}, which is not the cause.${/ Its log has .*/.exec(refusal.message)?.[0] ?? ''}`,
    `Check that the participant has the active user "${claims.sub}", and expects the token's signer, audience and scope.`,
  );
}

export async function checkToken({ login, setting, tokens, use, inTime }: TokenCheck): Promise<Verdict> {
  const token = await inTime(async () => tokens?.get()).catch(
    failWith(`Check ${setting}.oauth: tokenUrl, clientId, clientSecret, and any audience or scope.`),
  );
  if (typeof token === 'object') return token;
  const claims = token === undefined ? undefined : claimsOf(token);
  try {
    await inTime(use);
  } catch (error) {
    if (!(error instanceof LedgerError && error.kind === 'unauthorized')) throw error;
    if (token !== undefined) return whyRefused(claims, setting, error);
    return fail('The participant wants a token.', `Set ${setting}.oauth or ${setting}.token.`);
  }
  if (token === undefined) return ok('The participant asks for none.');
  const left = claims && secondsLeft(claims);
  const accepted = claims ? `Accepted for the user "${claims.sub}". It ${lifeOf(left)}.` : 'Accepted.';
  const isRenewed = login.oauth || (typeof login.token === 'object' && 'file' in login.token);
  if (isRenewed || left === undefined) return ok(accepted);
  return warn(`${accepted} Nothing can renew it.`, `Use ${setting}.oauth, or a token in a file that something renews.`);
}
