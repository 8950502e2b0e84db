/** Mandates that AP2's Python SDK signed with throw-away keys, as scripts/check-ap2.mjs recorded them. */
import { createPublicKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, expect, it } from 'vitest';
import { createMinorUnits, toUnits } from '../../../src/access/mandates/amounts.js';
import { reserve } from '../../../src/access/mandates/books.js';
import { matchPair, verifyPair } from '../../../src/access/mandates/verify.js';
import { openStore } from '../../../src/store/sqlite.js';

const lines = readFileSync(new URL('sdk-vectors.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n');
const [{ issuer, merchant, audience, now }, ...vectors] = lines.map((line) => JSON.parse(line));
const trusted = (key) => [{ key: createPublicKey({ key, format: 'jwk' }) }];
const charge = ({ amount, ...rest }) => ({ units: toUnits(amount, 'amount'), ...rest });

const store = await openStore(':memory:');
await store.write(({ db }) => db.updateTable('spending_start').set({ since: now }).execute());
afterAll(store.close);

async function admit({ checkout, payment, command: stated }) {
  const options = { issuers: trusted(issuer), merchants: trusted(merchant), audience, now };
  const pair = await verifyPair({ checkout: [checkout], payment: [payment] }, options);
  const ids = { agentId: stated.agent_id, requestKey: stated.request_key, inputHash: stated.input_hash };
  const command = { ...stated, ...ids, transfer: charge(stated.transfer), fee: charge(stated.fee) };
  return store.write(({ db }) => reserve(db, matchPair(pair, command, createMinorUnits())));
}

it.each(vectors.filter(({ refusal }) => !refusal))('accepts $name, once', async (vector) => {
  await admit(vector);
  await expect(admit(vector)).rejects.toThrow(/have been used/);
});

it.each(vectors.filter(({ refusal }) => refusal))('refuses $name', async (vector) => {
  await expect(admit(vector)).rejects.toThrow(vector.refusal);
});
