import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, sign } from 'node:crypto';
import { calculateJwkThumbprint, type JWK } from 'jose';
import { CantonA2AError } from '../../util/errors.js';

export const JWKS_PATH = '/.well-known/jwks.json';

export interface Signature {
  protected: string;
  signature: string;
}

export interface Signer {
  kid: string;
  jwks: { keys: JWK[] };
  /** A detached JWS. It is synchronous, which jose's is not, so that a card is answered in the turn that asked. */
  sign(payload: string): Signature;
}

/** A P-256 private key, as PKCS #8 PEM. */
export const newSigningKey = (): string =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();

const base64url = (text: string): string => Buffer.from(text).toString('base64url');

function readKey(pem: string, index: number): KeyObject {
  try {
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyDetails?.namedCurve === 'prime256v1') return key;
  } catch {
    // OpenSSL's own message says less than the one below.
  }
  throw new CantonA2AError('invalid', `Signing key ${index + 1} must be an unencrypted P-256 private key in PEM form.`);
}

async function publicJwk(key: KeyObject): Promise<JWK & { kid: string }> {
  const jwk = createPublicKey(key).export({ format: 'jwk' }) as JWK;
  return { ...jwk, kid: await calculateJwkThumbprint(jwk), alg: 'ES256', use: 'sig' };
}

/** The first key signs. All are published, so that cards signed before a rotation still verify. */
export async function createSigner({ pems, publicUrl }: { pems: string[]; publicUrl: string }): Promise<Signer> {
  const keys = pems.map(readKey);
  const jwks = await Promise.all(keys.map(publicJwk));
  const [key, kid] = [keys[0], jwks[0]?.kid];
  if (!key || !kid) throw new CantonA2AError('invalid', 'The registry needs at least one signing key.');
  const header = base64url(JSON.stringify({ alg: 'ES256', typ: 'JOSE', kid, jku: publicUrl + JWKS_PATH }));
  return {
    kid,
    jwks: { keys: jwks },
    sign(payload) {
      const input = Buffer.from(`${header}.${base64url(payload)}`);
      const signature = sign('sha256', input, { key, dsaEncoding: 'ieee-p1363' }).toString('base64url');
      return { protected: header, signature };
    },
  };
}
