/** The registry over the Daml model: on real Canton where CANTON_URL is set, and otherwise on the stand-in. */
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { startTestLedger, unique } from '../support/ledger.js';
import { ENDPOINT, offerOf, serveRegistry } from './harness.js';
import { cardPath, clientOf, detailPath, paramsOf } from './support.js';

const PATIENCE = { timeout: 30_000 };
const { terms, offer } = offerOf({ name: 'Prices', latencyTargetMs: '100' });
let clockShift = 0;

const nodes = await startTestLedger();
const [owner, agent] = await Promise.all(['owner', 'agent'].map(nodes.provider.createActor));
const callers = await Promise.all(['alice', 'bob', 'auditor', 'host'].map(nodes.consumer.createActor));
const [alice, bob, auditor, host] = callers;
const parties = callers.map(({ party }) => party);
const served = await serveRegistry({
  ledger: nodes.consumer.ledgerFor(await nodes.consumer.createUser('registry', { readAs: parties })),
  parties,
  listedAt: host.party,
  now: () => Date.now() + clockShift,
});
const { get } = clientOf(served);

beforeAll(async () => {
  await served.sync();
});

afterAll(async () => {
  await served.close();
  await nodes.close();
});

const submit = ({ ledger, party }, command) =>
  ledger.submit({ commandId: unique('command'), actAs: party, commands: [command] });

/** Waits for the contract, since another participant may have made it. */
const find = ({ ledger, party }, template, fits) =>
  vi.waitFor(async () => {
    const active = await ledger.snapshot({ party, interfaces: [], templates: [template] }, await ledger.end());
    return active.find(({ payload }) => fits(payload)) ?? expect.fail(`No ${template} fits.`);
  }, PATIENCE);

const exercise = (actor, template, { contractId }, choice, argument = {}) =>
  submit(actor, { kind: 'exercise', template, contractId, choice, argument });

async function publish(agentId) {
  const common = { owner: owner.party, agentId, terms, offer };
  const grants = [alice, bob].map(({ party }) => ({ consumer: party, quotaId: agentId }));
  const create = (template, payload) => submit(owner, { kind: 'create', template, payload });
  for (const grant of grants) await create(Types.quota, { owner: owner.party, ...grant, day: null, used: '0' });
  const roleFields = { agent: agent.party, endpoint: ENDPOINT, grants, auditObservers: [auditor.party] };
  await create(Types.agentRole, { ...common, ...roleFields });
  await create(Types.listing, { ...common, access: 'Write to the desk.', registries: [host.party] });
  return (actor, template) => find(actor, template, (payload) => (payload.agentId ?? payload.quotaId) === agentId);
}

test('the card follows an edit, the loss of a role and the end of a listing', async () => {
  const contractOf = await publish('edited');
  const seen = async (party) => {
    const { status, body } = await get(cardPath('edited', owner.party), party);
    return status === 200 ? `${body.name} by ${paramsOf(body).provenance.kind}` : status;
  };
  const change = async (template, by, choice, argument) =>
    exercise(owner, by, await contractOf(owner, template), choice, argument);
  await expect.poll(() => seen(alice.party), PATIENCE).toBe('Prices by role');

  const newOffer = offerOf({ name: 'Better prices' }).offer;
  const revision = { newEndpoint: ENDPOINT, newTerms: terms, newOffer, newAuditObservers: [] };
  await change(Types.agentRole, Types.agentRole, 'AgentRole_Revise', revision);
  await expect.poll(() => seen(alice.party), PATIENCE).toBe('Better prices by role');

  await change(Types.agentRole, Types.role, 'AgentRoleContract_RemoveObserver', { partyToRemove: alice.party });
  await expect.poll(() => seen(alice.party), PATIENCE).toBe('Prices by listing');

  await change(Types.listing, Types.listing, 'Archive');
  await expect.poll(() => seen(alice.party), PATIENCE).toBe(404);
  expect([await seen(), await seen(bob.party)]).toEqual([401, 'Better prices by role']);
});

test("a track record and a quota come from what the caller's party sees, and no more", async () => {
  const contractOf = await publish('busy');
  async function ask(consumer) {
    const requestId = unique('request');
    const ticket = { requestId, traceId: requestId, meta: {} };
    const quota = (await contractOf(consumer, Types.quota)).contractId;
    const argument = { consumer: consumer.party, quota, ticket, input: { instrument: 'XAU' } };
    await exercise(consumer, Types.agentRole, await contractOf(consumer, Types.agentRole), 'RequestPricing', argument);
    const isMine = ({ header }) => header.ticket.requestId === requestId;
    const step = (template, by) => async (actor, choice, argument) => {
      const contract = await find(actor, `canton-a2a-capabilities:CantonA2A.Pricing:${template}`, isMine);
      await exercise(actor, by, contract, choice, argument);
    };
    return { request: step('PricingRequest', Types.request), record: step('PricingRecord', Types.record) };
  }
  const metricsOf = (latency) => ({ latencyMs: String(latency), slaConformance: latency <= 100 });
  const complete = ({ request }, outcome, latency) =>
    request(agent, 'AgentRequest_Complete', { outcome, metrics: metricsOf(latency) });
  const by = ({ party }) => ({ party, reason: 'A reason.' });

  const [confirmed, disputed, failed, dropped, withdrawn] = [
    ...[await ask(alice), await ask(alice), await ask(alice)],
    ...[await ask(alice), await ask(alice), await ask(alice)],
  ];
  await confirmed.request(agent, 'AgentRequest_MarkInProgress');
  await complete(confirmed, 'Success', 40);
  await confirmed.record(alice, 'ServiceRecord_Confirm');
  await complete(disputed, 'Partial', 300);
  await disputed.record(alice, 'ServiceRecord_Dispute', by(alice));
  await failed.request(agent, 'AgentRequest_Fail', { reason: 'Down.', metrics: { slaConformance: false } });
  await dropped.request(owner, 'AgentRequest_Cancel', by(owner));
  await withdrawn.request(alice, 'AgentRequest_Cancel', by(alice));
  await complete(await ask(bob), 'Success', 7);

  const detail = async (actor) => (await get(detailPath('busy', owner.party), actor?.party)).body;
  await expect.poll(async () => (await detail(auditor)).trackRecord.records, PATIENCE).toBe(4);
  await served.sync();
  const third = { count: 1, of: 3, share: 1 / 3 };
  expect((await detail(alice)).trackRecord).toMatchObject({
    ...{ complete: true, records: 3, coSigned: 3, open: 1 },
    outcomes: { success: 1, partial: 1, failure: 1 },
    failures: { failed: 1, declined: 0, canceled: 0, duplicate: 0 },
    latencyMs: { p50: 40, p90: 300, p99: 300, max: 300 },
    ...{ slaConformance: third, attested: third, disputed: third },
    cancelled: { byOwner: 1, byConsumer: 1, other: 0 },
  });
  expect(await detail(bob)).toMatchObject({ trackRecord: { records: 1, latencyMs: { max: 7 } }, quota: { used: '1' } });
  expect((await detail(host)).trackRecord).toMatchObject({ records: 0, open: 0, attested: { share: null } });
  expect(await detail()).not.toHaveProperty('trackRecord');

  const extended = async ({ party }) =>
    paramsOf(await served.registry.extendedCard({ party }, { owner: owner.party, agentId: 'busy' }));
  expect(await extended(alice)).toMatchObject({ caller: alice.party, quota: { used: '6', remaining: '94' } });
  expect(await extended(auditor)).not.toHaveProperty('quota');
  clockShift = Date.parse((await extended(alice)).quota.resetsAt) - Date.now();
  expect((await extended(alice)).quota).toMatchObject({ used: '0', remaining: '100' });
});
