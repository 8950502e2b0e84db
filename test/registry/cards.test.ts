import { generateKeyPairSync } from 'node:crypto';
import { AgentCard, verifyAgentCardSignature } from '@a2a-js/sdk';
import { ClientFactory, DefaultAgentCardResolver } from '@a2a-js/sdk/client';
import { importJWK } from 'jose';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { createSigner } from '../../src/registry/card/signing.js';
import { newSigningKey } from '../../src/registry/registry.js';
import { expectSchema } from './described.js';
import { ALICE, awkwardAgents, BANK, listing, role } from './harness.js';
import { cardPath, paramsOf, registryWith } from './support.js';

// The SDK prints each signature that it cannot verify.
beforeAll(() => void vi.spyOn(console, 'debug').mockImplementation(() => {}));

const verifierOf = ({ get }) =>
  verifyAgentCardSignature(async (kid) => {
    const { keys } = (await get('/.well-known/jwks.json')).body;
    return importJWK(keys.find((key) => key.kid === kid));
  });

describe('a card', () => {
  test('has no field that A2A 1.0 lacks, with strictCards', async () => {
    const registry = await registryWith([listing('fx')], { strictCards: true });
    const { body } = await registry.get(cardPath('fx'));
    expect(AgentCard.toJSON(AgentCard.fromJSON(body))).toMatchObject({ ...body, securityRequirements: [{}, {}] });
    await verifierOf(registry)(body);
    await verifierOf(registry)(await new DefaultAgentCardResolver().resolve(registry.url + cardPath('fx'), ''));
  });

  test('points at the configured gateway, for both versions', async () => {
    const site = {
      publicUrl: 'https://r.example/sub/',
      gatewayUrl: 'https://g.example/a2a/',
      grpcUrl: 'g.example:443',
    };
    const { get } = await registryWith([listing('fx')], site);
    const { body } = await get(cardPath('fx'), undefined, { 'x-forwarded-host': 'other.example' });
    const url = `https://g.example/a2a/agents/${BANK}/fx`;
    expect(body.supportedInterfaces).toEqual([
      { url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
      { url, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
      { url: 'g.example:443', protocolBinding: 'GRPC', protocolVersion: '1.0', tenant: `testnet/${BANK}/fx` },
      { url, protocolBinding: 'JSONRPC', protocolVersion: '0.3' },
      { url, protocolBinding: 'HTTP+JSON', protocolVersion: '0.3' },
    ]);
    expect(body.capabilities).toMatchObject({ streaming: true, pushNotifications: true, extendedAgentCard: true });
    expect(JSON.parse(Buffer.from(body.signatures[0].protected, 'base64url')).jku).toBe(
      'https://r.example/sub/.well-known/jwks.json',
    );

    const { supportedInterfaces, securityRequirements, ...asVersion03 } = body;
    const legacy = new DefaultAgentCardResolver({ legacyCompat: { enabled: true } }).normalizeAgentCard(asVersion03);
    expect(legacy.supportedInterfaces[0]).toMatchObject({ url, protocolBinding: 'JSONRPC' });
    const current = AgentCard.fromJSON(body);
    expect(legacy.securitySchemes.apiKey).toEqual(current.securitySchemes.apiKey);
    expect(legacy.securityRequirements).toEqual(current.securityRequirements);
    expect(legacy.capabilities.extendedAgentCard).toBe(true);
  });

  test('is found under every address that clients try', async () => {
    const { url } = await registryWith([listing('fx')], { rootAgent: { owner: BANK, agentId: 'fx' } });
    const base = `/agents/${BANK}/fx`;
    const paths = ['', '/', '/.well-known/agent.json', '/.well-known/agent-card.json/?a=1'].map((end) => base + end);
    for (const path of [...paths, `/agents/${encodeURIComponent(BANK)}/fx`, '/.well-known/agent-card.json']) {
      expect((await (await fetch(url + path, { redirect: 'error' })).json()).name).toBe('fx');
    }
    expect((await fetch(`${url + base}/tasks`)).status).toBe(404);
    expect((await fetch(url + base, { method: 'POST' })).status).toBe(404);
    expect((await fetch(`${url}/agents/%zz/fx`)).status).toBe(401);
  });
});

describe('signatures', () => {
  test('the official SDK builds a client from each card and verifies it, and the extended card too', async () => {
    const served = await registryWith(awkwardAgents());
    const { agents } = (await served.get('/v1/agents')).body;
    expect(agents).toHaveLength(3);
    for (const { cardUrl, owner, agentId } of agents) {
      const card = await new DefaultAgentCardResolver().resolve(cardUrl, '');
      await new ClientFactory().createFromAgentCard(card);
      await verifierOf(served)(card);
      const extended = await served.registry.extendedCard({ party: ALICE }, { owner, agentId });
      for (const each of [card, extended]) expectSchema({ $ref: '#/components/schemas/AgentCard' }, each);
      // The SDK's server writes the first form, and its client hands the second to the verifier.
      const sent = JSON.parse(JSON.stringify(AgentCard.toJSON(AgentCard.fromJSON(extended))));
      for (const form of [sent, AgentCard.fromJSON(sent)]) await verifierOf(served)(form);
    }
  });

  test.each([
    ['address', (card) => Object.assign(card.supportedInterfaces[0], { url: 'https://other.example' })],
    ['fee', (card) => Object.assign(paramsOf(card).terms, { feePerRequest: '9' })],
    ['security scheme', (card) => Object.assign(card.securitySchemes.apiKey.apiKeySecurityScheme, { name: 'Other' })],
  ])('a changed %s fails', async (_what, change) => {
    const served = await registryWith([listing('fx')]);
    const { body } = await served.get(cardPath('fx'));
    change(body);
    await expect(verifierOf(served)(body)).rejects.toThrow('No valid signatures');
  });

  test('an old card verifies for as long as its key is listed', async () => {
    const [old, next] = [newSigningKey(), newSigningKey()];
    const start = (signingKeys) => registryWith([listing('fx')], { signingKeys });
    const [before, during, after] = [await start([old]), await start([next, old]), await start([next])];
    const cardOf = async ({ get }) => (await get(cardPath('fx'))).body;
    await verifierOf(during)(await cardOf(before));
    await verifierOf(after)(await cardOf(during));
    await expect(verifierOf(after)(await cardOf(before))).rejects.toThrow('No valid signatures');
  });

  test('a key file is read as editors save it, and a wrong one is refused by its number', async () => {
    const pem = newSigningKey();
    const kidOf = async (...pems) => (await createSigner({ pems, publicUrl: '' })).kid;
    expect(await kidOf(`\uFEFF${pem.replaceAll('\n', '\r\n')}\r\n`)).toBe(await kidOf(pem));
    const other = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    for (const wrong of [other, 'junk']) await expect(kidOf(pem, wrong)).rejects.toThrow('Signing key 2 must be');
    await expect(kidOf()).rejects.toThrow('at least one');
  });
});

describe('conditional requests', () => {
  async function validatorsOf({ get }, party) {
    const { headers } = await get(cardPath('fx'), party);
    const conditions = [{ 'if-none-match': `"x", ${headers.etag}` }, { 'if-modified-since': headers['last-modified'] }];
    return () => Promise.all(conditions.map(async (each) => (await get(cardPath('fx'), party, each)).status));
  }

  test.each([
    ['an edit in the same second', (ledger, old) => ledger.replace(old, role('fx', [ALICE], { name: 'New' }))],
    ['a fall back to the listing', (ledger, old) => ledger.archive(old)],
  ])('are 304 until %s', async (_what, change) => {
    const served = await registryWith([role('fx', [ALICE])]);
    served.ledger.create(listing('fx'));
    await served.sync();
    const [alices, anyones] = [await validatorsOf(served, ALICE), await validatorsOf(served)];
    expect(await alices()).toEqual([304, 304]);
    change(served.ledger, served.contracts[0]);
    await served.sync();
    expect([await alices(), await anyones()]).toEqual([
      [200, 200],
      [304, 304],
    ]);
  });

  test('are 200 after a removal and a return in the same second, and 304 for a later card', async () => {
    const served = await registryWith([listing('fx')]);
    const statuses = await validatorsOf(served);
    served.ledger.archive(served.contracts[0]);
    await served.sync();
    const [returned] = served.ledger.create(listing('fx', { name: 'New' }));
    await served.sync();
    expect(await statuses()).toEqual([200, 200]);

    served.ledger.replace(returned, listing('fx', { contract: { createdAt: new Date(Date.now() + 2000).toJSON() } }));
    await served.sync();
    expect(await (await validatorsOf(served))()).toEqual([304, 304]);
  });
});
