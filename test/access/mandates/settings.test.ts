import { generateKeyPairSync } from 'node:crypto';
import { expect, it } from 'vitest';
import { startMandates } from '../../../src/cli/roles/mandates.js';
import { newSigningKey } from '../../../src/registry/card/signing.js';
import { newKey } from './wallet.js';

const start = (mandates) =>
  startMandates({
    url: 'https://gateway.example',
    config: { gateway: { mandates: { signingKeys: [newSigningKey()], ...mandates } } },
  });
const trusting = (key) => ({ issuers: [{ key, parties: ['bank'] }] });
const x25519 = generateKeyPairSync('x25519').publicKey.export({ type: 'spki', format: 'pem' });

it('takes a key as an editor saves it', async () => {
  const { pem, cnf } = newKey('EdDSA');
  for (const text of [pem, JSON.stringify(cnf.jwk, null, 2)]) {
    await expect(start(trusting(`\uFEFF${text.replaceAll('\n', '\r\n')}\r\n`))).resolves.toHaveProperty('prepare');
  }
});

it.each([
  [trusting('not a key'), /issuers.0.key must be a P-256/],
  [trusting(x25519), /issuers.0.key must be a P-256/],
  [{ issuers: [{ key: newKey().pem }] }, /issuers.0.parties is missing/],
  [{ issuer: [] }, /no field "issuer"/],
  [{ feeOnly: ['chat'] }, /must be OWNER\/AGENT_ID/],
  [{ capabilities: { wire: { amount: 'sum' } } }, /must have property currency/],
])('names the fault in setting %#', async (settings, message) => {
  await expect(start(settings)).rejects.toThrow(message);
});
