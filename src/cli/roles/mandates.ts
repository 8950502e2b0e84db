/** Puts the mandate and spending checks in front of one network's gateway. */
import { createPublicKey, type KeyObject } from 'node:crypto';
import type { PricingOptions } from '../../access/mandates/command.js';
import { createControls } from '../../access/mandates/controls.js';
import { checkoutRoutes } from '../../api/checkouts.js';
import type { Gateway } from '../../bridge/gateway/gateway.js';
import { createSigner, newSigningKey } from '../../registry/card/signing.js';
import type { Store } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import { schemaCheck } from '../../util/schemas.js';
import type { Secret } from '../config.js';
import { readSecret, signingKeysOf } from '../secrets.js';
import { ownKey } from '../stores.js';
import type { Host } from './role.js';

interface Settings extends PricingOptions {
  issuers?: { key: Secret; parties: string[]; credentials?: string[] }[];
  merchants?: { key: Secret; owner: string }[];
  signingKeys?: Secret[];
  audience?: string;
  checkoutSeconds?: number;
  currencies?: Record<string, number>;
}

const SETTING = 'gateway.mandates';
const checkSettings = schemaCheck<Settings>('mandates.schema.json', 'settings');

function publicKeyOf(secret: Secret, setting: string): KeyObject {
  const text = readSecret(secret, setting).trim();
  try {
    const key = createPublicKey(text.startsWith('{') ? { key: JSON.parse(text), format: 'jwk' } : text);
    if (/^(P-256|P-384|Ed25519)$/.test(key.export({ format: 'jwk' }).crv ?? '')) return key;
  } catch {
    // OpenSSL's own message says less than the one below.
  }
  throw new CantonA2AError('invalid', `${setting} must be a P-256, P-384 or Ed25519 public key, as PEM or as a JWK.`);
}

const withKeys = <T extends { key: Secret }>(entries: T[] = [], name: string) =>
  entries.map((entry, index) => ({ ...entry, key: publicKeyOf(entry.key, `${SETTING}.${name}.${index}.key`) }));

export function mandateSettingsOf(given: unknown) {
  const { signingKeys, issuers, merchants, ...settings } = given ? checkSettings(given, SETTING) : ({} as Settings);
  return {
    ...settings,
    pems: signingKeysOf(signingKeys, `${SETTING}.signingKeys`),
    issuers: withKeys(issuers, 'issuers'),
    merchants: withKeys(merchants, 'merchants'),
  };
}

export async function startMandates({ config, access, url }: Host, store: Store) {
  const settings = mandateSettingsOf(config.gateway?.mandates);
  const {
    pems = [await ownKey(config, store, 'mandate-key.pem', newSigningKey)],
    audience = url,
    checkoutSeconds = 900,
  } = settings;
  const signer = await createSigner({ pems, publicUrl: `${url}/v1/mandates` });
  const controls = createControls({
    ...settings,
    audience,
    checkoutSeconds,
    merchants: [...pems.map((pem) => ({ key: createPublicKey(pem) })), ...settings.merchants],
    sign(claims) {
      const payload = JSON.stringify(claims);
      const jws = signer.sign(payload);
      return `${jws.protected}.${Buffer.from(payload).toString('base64url')}.${jws.signature}`;
    },
  });
  return {
    prepare: controls.prepare,
    onChange: controls.onChange,
    routes: (gateway: Gateway) => checkoutRoutes({ gateway, controls, access, jwks: signer.jwks }),
  };
}
