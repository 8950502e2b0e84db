/** One signed token: a JWT, or an SD-JWT with its disclosures (RFC 9901). */
import { createHash, type KeyObject } from 'node:crypto';
import { decodeSdJwtSync, getClaimsSync } from '@sd-jwt/core';
import { compactVerify } from 'jose';
import { messageOf } from '../../util/errors.js';
import { excerpt, isObject, type JsonObject, parseExactJson } from '../../util/json.js';
import { refusal } from './refusal.js';

export const ALGORITHMS = ['ES256', 'ES384', 'EdDSA'];
const MAX_DISCLOSURES = 256;
/** How far a signer's clock may be ahead of ours. Expiry has no such grace. */
const CLOCK_SKEW_SECONDS = 60;
/** To withhold a member of one of these lists only narrows what is allowed. */
const CHOICES = new Set(['allowed', 'acceptable_items', 'delegate_payload']);

const hasher = (text: string) => createHash('sha256').update(text).digest();

export const digest = (text: string): string => hasher(text).toString('base64url');

/** Anyone can turn an ECDSA signature into another valid one, so a token is known by what was signed. */
export const identityOf = (jwt: string): string => digest(jwt.slice(0, jwt.lastIndexOf('.')));

const invalid = (subject: string, why: string) => refusal('invalid_credential', `${subject} ${why}.`);

const exactJson = (encoded: string): unknown => parseExactJson(Buffer.from(encoded, 'base64url').toString());

/** Resolves to the first of `signers` whose key signed it. */
export async function verifyJwt<Signer extends { key: KeyObject }>(
  jwt: string,
  signers: Signer[],
  algorithms: string[],
  subject: string,
) {
  for (const signer of signers) {
    const verified = await compactVerify(jwt, signer.key, { algorithms }).catch(() => undefined);
    if (!verified) continue;
    try {
      const claims = exactJson(jwt.split('.')[1] ?? '');
      if (!isObject(claims)) throw new Error('Its payload is not an object');
      return { signer, typ: verified.protectedHeader.typ, claims };
    } catch (error) {
      throw invalid(subject, `cannot be read: ${excerpt(messageOf(error), 200)}`);
    }
  }
  throw invalid(subject, `is not signed, with ${algorithms.join(' or ')}, by a key that is trusted for it`);
}

/** `now` is in seconds. */
export function assertCurrent({ iat = 0, nbf = 0, exp = Infinity }: JsonObject, now: number, subject: string): void {
  if (typeof iat !== 'number' || typeof nbf !== 'number' || typeof exp !== 'number') {
    throw invalid(subject, 'has an iat, nbf or exp that is not a number');
  }
  if (exp <= now) throw invalid(subject, 'has expired');
  if (Math.max(iat, nbf) > now + CLOCK_SKEW_SECONDS) throw invalid(subject, 'is not valid yet');
}

/** A withheld claim or constraint may be the very one that forbids this request, and a decoy looks the same. */
function withholds(value: unknown, disclosed: Map<unknown, { key?: string; value: unknown }>, name = ''): boolean {
  if (Array.isArray(value)) {
    return value.some((item) => {
      if (!isObject(item) || !('...' in item)) return withholds(item, disclosed);
      const disclosure = disclosed.get(item['...']);
      return disclosure ? withholds(disclosure.value, disclosed) : !CHOICES.has(name);
    });
  }
  if (!isObject(value)) return false;
  const { _sd = [], ...plain } = value;
  const hidden = (_sd as string[]).map((each) => disclosed.get(each));
  return (
    hidden.some((each) => !each || withholds(each.value, disclosed, each.key)) ||
    Object.entries(plain).some(([key, child]) => withholds(child, disclosed, key))
  );
}

/** The claims of a token whose signature has been verified, with each disclosure checked against its digest. */
export function disclose(token: string, subject: string): JsonObject {
  try {
    const [, ...encoded] = token.slice(0, -1).split('~');
    if (encoded.length > MAX_DISCLOSURES) throw new Error(`It has over ${MAX_DISCLOSURES} disclosures`);
    // The library's own parser would round a number, and keep one of two equal keys.
    for (const disclosure of encoded) exactJson(disclosure);
    const { jwt, disclosures } = decodeSdJwtSync(token, hasher);
    if ((jwt.payload._sd_alg ?? 'sha-256') !== 'sha-256') throw new Error('Its _sd_alg must be sha-256');
    const claims = getClaimsSync<JsonObject>(jwt.payload, disclosures, hasher);
    const disclosed = new Map(disclosures.map((each) => [each._digest, each]));
    if ('delegate_payload' in claims && withholds(jwt.payload, disclosed)) {
      throw new Error('It withholds a claim or a constraint, or has a decoy in the place of one');
    }
    return claims;
  } catch (error) {
    throw invalid(subject, `cannot be read: ${excerpt(messageOf(error), 200)}`);
  }
}
