/** Follows a chain of SD-JWTs from a trusted root to its closed mandate. */
import { createPublicKey, type KeyObject, type webcrypto } from 'node:crypto';
import { isObject, type JsonObject } from '../../util/json.js';
import { refusal } from './refusal.js';
import { ALGORITHMS, assertCurrent, digest, disclose, identityOf, verifyJwt } from './sd-jwt.js';

const MAX_CHAIN_LENGTH = 64 * 1024;
const MAX_HOPS = 4;

const TERMINAL = ['kb+sd-jwt', 'kb-sd-jwt'];
const INTERMEDIATE = ['kb+sd-jwt+kb', 'kb-sd-jwt+kb'];
const SD_JWT = /^[\w-]+\.[\w-]+\.[\w-]+~([\w-]+~)*$/;

export interface Issuer {
  key: KeyObject;
  /** The `vct` of each kind of user credential that it issues, whose holder may then sign mandates. */
  credentials?: string[];
}

export interface Link {
  content: JsonObject;
  /** The same however it is presented. */
  id: string;
  jwtHash: string;
  sdHash: string;
}

export interface Chain {
  open: Link[];
  closed: Link;
  /** Absent where the root itself is the closed mandate, which has none. */
  nonce?: unknown;
}

export interface ChainOptions {
  issuers: Issuer[];
  audience: string;
  /** In seconds. */
  now: number;
}

const invalid = (message: string) => refusal('invalid_credential', `${message}.`);

/** Each token gets back the `~` that it lost when the chain was joined. */
function splitChain(chain: unknown, name: string): string[] {
  if (typeof chain !== 'string') throw invalid(`The ${name} must be a string`);
  if (chain.length > MAX_CHAIN_LENGTH) throw invalid(`The ${name} may have ${MAX_CHAIN_LENGTH} characters at most`);
  const tokens = chain
    .trim()
    .split('~~')
    .map((token, index, all) => (index < all.length - 1 ? `${token}~` : token));
  if (tokens.length > MAX_HOPS) throw invalid(`The ${name} may have ${MAX_HOPS} tokens at most`);
  if (!tokens.every((token) => SD_JWT.test(token))) {
    throw invalid(`The ${name} must be SD-JWTs joined by ~~, and end with ~`);
  }
  return tokens;
}

function holderOf({ cnf }: JsonObject, subject: string): Issuer {
  try {
    return { key: createPublicKey({ key: (cnf as { jwk: webcrypto.JsonWebKey }).jwk, format: 'jwk' }) };
  } catch {
    throw invalid(`${subject} needs a public key in cnf.jwk, as another token follows it`);
  }
}

function contentOf({ delegate_payload: payloads }: JsonObject, subject: string): JsonObject {
  if (Array.isArray(payloads) && payloads.length === 1 && isObject(payloads[0])) return payloads[0];
  throw invalid(`${subject} must disclose exactly one mandate in delegate_payload`);
}

function assertBound(claims: JsonObject, previous: Link, subject: string): void {
  const isBound =
    'sd_hash' in claims
      ? claims.sd_hash === previous.sdHash && !('issuer_jwt_hash' in claims)
      : claims.issuer_jwt_hash === previous.jwtHash;
  if (!isBound) throw invalid(`${subject} must have either the sd_hash or the issuer_jwt_hash of the token before it`);
  if (claims.iat === undefined) throw invalid(`${subject} has no iat`);
}

export async function verifyChain(chain: unknown, name: string, options: ChainOptions): Promise<Chain> {
  const tokens = splitChain(chain, name);
  const open: Link[] = [];
  let signers = options.issuers;
  let previous: Link | undefined;

  for (const [index, token] of tokens.entries()) {
    const subject = `Token ${index + 1} of the ${name}`;
    const isLast = index === tokens.length - 1;
    const jwt = token.slice(0, token.indexOf('~'));
    const { signer, typ = '' } = await verifyJwt(jwt, signers, ALGORITHMS, subject);
    const claims = disclose(token, subject);
    if (previous) {
      const types = isLast ? TERMINAL : INTERMEDIATE;
      if (!types.includes(typ)) throw invalid(`${subject} must have the typ ${types[0]}`);
      assertBound(claims, previous, subject);
    } else if ('sd_hash' in claims || 'issuer_jwt_hash' in claims) {
      // Cut from its chain, it would shed the constraints that it was signed under.
      throw invalid(`${subject} continues a chain whose start is missing`);
    }

    const isCredential =
      !isLast && !('delegate_payload' in claims) && signer.credentials?.includes(claims.vct as string);
    const content = isCredential ? claims : contentOf(claims, subject);
    for (const each of [claims, content]) {
      assertCurrent(each, options.now, subject);
      if ('status' in each) throw invalid(`${subject} names a status list, which this gateway cannot consult`);
    }
    const link = { content, id: identityOf(jwt), jwtHash: digest(jwt), sdHash: digest(token) };
    if (isLast) {
      if (!previous) return { open, closed: link };
      if ('cnf' in content) throw invalid(`${subject} ends the chain, so must have no cnf`);
      if (claims.aud !== options.audience) throw invalid(`${subject} must have the aud ${options.audience}`);
      return { open, closed: link, nonce: claims.nonce ?? null };
    }
    if (!isCredential) open.push(link);
    signers = [holderOf(content, subject)];
    previous = link;
  }
  throw invalid(`The ${name} is empty`);
}
