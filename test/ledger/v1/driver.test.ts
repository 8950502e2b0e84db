/** The v1 driver, held against what the v2 driver says of the same ledger. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Types } from '../../../src/bridge/model.js';
import { OWN_TEMPLATES } from '../../../src/bridge/own-templates.js';
import { serviceQuery } from '../../../src/bridge/service-events.js';
import { connectLedger } from '../../../src/cli/resources.js';
import { createJsonApiV1Ledger } from '../../../src/ledger/json-api-v1/driver.js';
import { oauthToken, staticToken } from '../../../src/util/tokens.js';
import { startLink } from '../../faults/link.js';
import { collect } from '../../support/client.js';
import { ADMIN_USER, startTestLedger, unique } from '../../support/ledger.js';
import { startV1 } from './stand-in.js';

let ledgers;
let service;
let link;
let owner;
let ledger;
const drivers = [];

function tokensOf(userId) {
  const credentials = ledgers.provider.oauth(userId);
  return oauthToken({ ...credentials, clientSecret: () => credentials.clientSecret });
}

function driverWith(tokens) {
  drivers.push(
    createJsonApiV1Ledger({ url: link.to(), tokens, adminTokens: tokensOf(ADMIN_USER), model: OWN_TEMPLATES }),
  );
  return drivers.at(-1);
}

const quota = (quotaId, party = owner.party) => ({
  kind: 'create',
  template: Types.quota,
  payload: { owner: party, consumer: party, quotaId, day: null, used: '0' },
});
const submit = (...commands) => ledger.submit({ commandId: unique('command'), actAs: owner.party, commands });
const quotaQuery = () => ({ party: owner.party, interfaces: [], templates: [Types.quota] });
const quotasNamed = async (id) =>
  (await ledger.snapshot(quotaQuery(), 0)).filter(({ payload }) => payload.quotaId === id);

async function nextUpdate(updates) {
  for (;;) {
    const [update] = (await updates.next()).value;
    if (update) return update;
  }
}

beforeAll(async () => {
  ledgers = await startTestLedger();
  service = await startV1(ledgers.provider.url);
  link = await startLink(() => service.url);
  owner = await ledgers.provider.createActor('owner');
  ledger = driverWith(tokensOf(owner.userId));
});
afterAll(async () => {
  for (const each of [...drivers, link, service, ledgers]) await each?.close();
});

describe('commands', () => {
  it('commit once for each id, though the user has gained a party since', async () => {
    const submission = { commandId: unique('once'), actAs: owner.party, commands: [quota('once')] };
    const offset = await ledger.submit(submission);
    await ledger.ensureParty(unique('another'));
    await expect(ledger.submit(submission)).rejects.toMatchObject({ kind: 'duplicate' });
    const held = await owner.ledger.snapshot(quotaQuery(), await ledger.end());
    expect(held.filter(({ payload }) => payload.quotaId === 'once').map((each) => each.offset)).toEqual([offset]);
  });

  it('get DUPLICATE_COMMAND from the service itself, where their id has committed', async () => {
    const headers = {
      authorization: `Bearer ${await ledgers.provider.token(owner.userId)}`,
      'content-type': 'application/json',
    };
    async function create(commandId) {
      const meta = { commandId, submissionId: unique('attempt'), actAs: [owner.party] };
      const body = JSON.stringify({ templateId: `#${Types.quota}`, payload: quota('repeated').payload, meta });
      const response = await fetch(`${service.url}/v1/create`, { method: 'POST', headers, body });
      return [response.status, (await response.json()).errors];
    }
    const commandId = unique('repeated');
    expect(await create(commandId)).toEqual([200, undefined]);
    expect(await create(commandId)).toEqual([409, [expect.stringMatching(/^ALREADY_EXISTS: DUPLICATE_COMMAND\(10,/)]]);
    expect(await quotasNamed('repeated')).toHaveLength(1);
    expect(await create(unique('other'))).toEqual([200, undefined]);
    expect(await quotasNamed('repeated')).toHaveLength(2);
  });

  it('are refused whole where there are several', async () => {
    await expect(submit(quota('pair'), quota('pair'))).rejects.toThrow(/cannot commit other than one command/);
    expect(await quotasNamed('pair')).toEqual([]);
  });

  it('fail with the kind that tells what to do next', async () => {
    await submit(quota('spent'));
    const [{ contractId }] = await quotasNamed('spent');
    const on = (choice, argument = {}) => ({ kind: 'exercise', template: Types.quota, contractId, choice, argument });
    const failure = (command) => submit(command).catch((error) => error);
    expect(await failure(on('Quota_Charge', { count: '2', limit: '1' }))).toMatchObject({
      kind: 'rejected',
      message: expect.stringMatching(/^maxRequestsPerDay/),
    });
    expect(await failure(on('Quota_Charge', { count: [], limit: '1' }))).toMatchObject({ kind: 'rejected' });
    await submit(on('Archive'));
    expect(await failure(on('Archive'))).toMatchObject({ kind: 'stale', ledgerCode: 'CONTRACT_NOT_FOUND' });
    expect(await failure({ ...quota(''), template: 'absent:A:B' })).toMatchObject({ kind: 'stale' });
    const actAs = await ledgers.provider.allocateParty('stranger');
    const foreign = ledger.submit({ commandId: unique('foreign'), actAs, commands: [quota('', actAs)] });
    await expect(foreign).rejects.toMatchObject({ kind: 'unauthorized' });
    const mend = link.cut();
    expect(await failure(quota('cut off')).finally(mend)).toMatchObject({ kind: 'transient' });
  });

  it('take a new token after a refusal', async () => {
    const good = await ledgers.provider.token(owner.userId);
    const given = [`${good.slice(0, -8)}AAAAAAAA`, good];
    const renewed = driverWith(staticToken(() => given.shift()));
    const submission = { commandId: unique('renewed'), actAs: owner.party, commands: [quota('renewed')] };
    await expect(renewed.submit(submission)).rejects.toMatchObject({ kind: 'unauthorized' });
    expect(await renewed.submit(submission)).toBeGreaterThan(0);
  });
});

describe('reading', () => {
  it("gives the views that the ledger computes, for each of the bridge's templates", async () => {
    const { party } = owner;
    const inputs = {
      Exchange: { message: '{}' },
      Settlement: { amount: '1.5', currency: 'USD' },
      Compliance: { subject: 'Acme' },
      Pricing: { instrument: 'X' },
    };
    const profile = { name: 'A', description: '', version: '1', inputModes: [], outputModes: [], skills: [] };
    const capabilities = Object.keys(inputs).map((name) => name.toLowerCase());
    const role = {
      ...{ owner: party, agent: party, agentId: 'a', endpoint: 'e', auditObservers: [party] },
      terms: { maxRequestsPerDay: '9', feeCurrency: 'USD', feePerRequest: '0.0' },
      offer: { profile, capabilities, meta: { a: 'b' } },
      grants: [{ consumer: party, quotaId: 'views' }],
    };
    await submit(quota('views'));
    const orders = [...Object.entries(inputs), ...Object.entries(inputs)].map(([tag, value], index) => ({
      ticket: { requestId: `r${index}`, traceId: `t${index}`, meta: {} },
      input: { tag, value },
    }));
    const argument = { consumer: party, quota: (await quotasNamed('views'))[0].contractId, orders };
    await submit({
      kind: 'createAndExercise',
      template: Types.agentRole,
      payload: role,
      choice: 'AgentRole_RequestMany',
      argument,
    });
    const query = { party, interfaces: Object.keys(OWN_TEMPLATES.interfaces), templates: [] };
    for (const { contractId, payload } of await ledger.snapshot(query, 0)) {
      if (!/r[0-3]/.test(payload.header?.ticket.requestId)) continue;
      const argument = { reason: 'No', metrics: { slaConformance: true } };
      await submit({ kind: 'exercise', template: Types.request, contractId, choice: 'AgentRequest_Fail', argument });
    }

    // The two APIs differ in trailing zeros and in how they write `None`.
    const plain = (_key, value) => (/^\d+\.\d+$/.test(value) ? Number(value) : (value ?? undefined));
    const viewsOf = (contracts) =>
      Object.fromEntries(
        contracts.map(({ template, packageId, views }) => [
          template,
          [packageId, JSON.parse(JSON.stringify(views, plain))],
        ]),
      );
    const truth = viewsOf(await owner.ledger.snapshot(query, await owner.ledger.end()));
    expect(Object.keys(truth)).toHaveLength(9);
    expect(viewsOf(await ledger.snapshot(query, 0))).toEqual(truth);
  });

  it('catches up by a snapshot, and goes on from there by offset', async () => {
    const query = quotaQuery();
    const until = await submit(quota('before'));
    const [[whole]] = await collect(ledger.updates(query, { after: 1, until }));
    expect(whole).toMatchObject({ whole: true, offset: expect.toSatisfy((offset) => offset >= until) });
    expect(whole.events.at(-1).contract).toMatchObject({ offset: 2, payload: { quotaId: 'before' } });

    const first = await submit(quota('first'));
    const updates = ledger.updates(query, { after: whole.offset });
    const expected = (offset, follows, quotaId) => ({
      offset,
      follows,
      events: [{ contract: { payload: { quotaId } } }],
    });
    expect(await nextUpdate(updates)).toMatchObject(expected(first, whole.offset, 'first'));
    link.cut()();
    const second = await owner.ledger.submit({
      commandId: unique('v2'),
      actAs: owner.party,
      commands: [quota('second')],
    });
    expect(await nextUpdate(updates)).toMatchObject(expected(second, first, 'second'));
    await updates.return();

    const elsewhere = ledger.updates(query, { after: first });
    expect(await nextUpdate(elsewhere)).toMatchObject({ whole: true });
    await elsewhere.return();
  });

  it('fails, and does not come back empty, for a party or a template that it cannot read', async () => {
    const party = await ledgers.provider.allocateParty('stranger');
    await expect(ledger.snapshot(serviceQuery(party), 0)).rejects.toThrow(`CanActAs or CanReadAs for ${party}`);
    const read = (more) => ledger.snapshot({ ...quotaQuery(), ...more }, 0);
    await expect(read({ interfaces: ['other:A:B'] })).rejects.toThrow(/cannot read the interface other:A:B/);
    await expect(read({ others: true })).rejects.toThrow(/cannot read every template/);
    await expect(read({ templates: ['absent:A:B'] })).rejects.toThrow(/lacks a template/);
    await expect(read({ templates: [Types.quota, 'absent:A:B'] })).rejects.toThrow(/lacks a template/);
  });
});

it('administers parties and rights, and refuses the rest', async () => {
  const hint = unique('agent');
  const party = await ledger.ensureParty(hint);
  expect(await ledger.ensureParty(hint)).toBe(party);
  const rights = [{ kind: 'CanActAs', party }];
  expect(await ledger.admin.rights(owner.userId)).toEqual(expect.arrayContaining(rights));
  expect(await ledger.admin.revoke(owner.userId, { rights })).toEqual(rights);

  const { parties: firstTwo } = await ledger.admin.parties({ pageSize: 2 });
  const { nextPageToken: pageToken } = await ledger.admin.parties({ pageSize: 1 });
  expect((await ledger.admin.parties({ pageSize: 1, pageToken })).parties).toEqual([firstTwo[1]]);

  const anyParty = { rights: [{ kind: 'CanReadAsAnyParty' }] };
  await expect(ledger.admin.grant(owner.userId, anyParty)).rejects.toThrow(/v1 cannot grant or revoke/);
  await expect(ledger.admin.identityProviders()).rejects.toThrow(/v1 cannot manage identity providers/);
});

it.each([
  [{ capabilities: ['nav.json'] }, /^capabilities does not work with ledger.api: v1/],
  [{ gateway: { fees: {} } }, /^gateway.fees does not/],
  [{ worker: { fees: {} } }, /^worker.fees does not/],
  [{ auditor: {} }, /^auditor does not/],
  [{ ledger: { api: 'v1', url: 'http://127.0.0.1' } }, /Set ledger.token or ledger.oauth/],
])('refuses to start with %j', (settings, problem) => {
  const config = { capabilities: [], ledger: { api: 'v1', url: 'http://127.0.0.1', token: 't' }, ...settings };
  expect(() => connectLedger(config)).toThrow(problem);
});
