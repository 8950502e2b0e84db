/** Our Daml choices through the driver, on both ledgers: this is what holds the embedded mirror to the Daml. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { serviceQuery } from '../../src/bridge/service-events.js';
import { startTestLedger, type TestLedger } from '../support/ledger.js';
import * as daml from './commands.js';
import { capped, create, deliver, exercise, metrics, order, settlement, success, templateOf } from './commands.js';
import { createWorld, type World } from './world.js';

let nodes: TestLedger;
let world: World;
beforeAll(async () => {
  nodes = await startTestLedger();
  world = await createWorld(nodes);
});
afterAll(() => nodes.close());

const refusal = (message) => ({ kind: 'rejected', message });
const notAuthorized = { kind: 'rejected', ledgerCode: 'DAML_AUTHORIZATION_ERROR' };
const brokenEnsure = { kind: 'rejected', message: expect.stringContaining('Template precondition violated') };
const deliveryFor = ({ party }) => ({
  agent: world.agent.party,
  consumer: party,
  auditObservers: [world.auditor.party],
});
const complete = (request, argument = success({ settlementId: 's' })) =>
  exercise(templateOf('Settlement', 'Request'), request, 'SettlementRequest_Complete', argument);

async function openRequest(asked = settlement('r')) {
  return (await (await world.openRole()).place(world.alice, asked)).requests[0];
}

async function openRecord() {
  const completed = await world.agent.commit(complete(await openRequest()));
  await world.alice.sight(completed);
  return completed.ids[0];
}

describe('requests', () => {
  test('a batch opens each capability in order, and a delivery completes them all', async () => {
    const { agent, alice, openRole } = world;
    const placed = await (await openRole()).place(
      alice,
      settlement('s', '1250.50'),
      order('c', 'Compliance', { subject: 'ACME', jurisdiction: 'CH' }),
      order('p', 'Pricing', { instrument: 'XAU' }),
      order('x', 'Exchange', { message: '{}' }),
    );
    expect(placed.created[0].payload).toMatchObject({ used: '4', day: expect.stringMatching(/^\d{4}-\d\d-\d\d$/) });
    expect(await agent.steps(placed)).toMatchObject(
      ['s', 'c', 'p', 'x'].map((requestId) => ({
        kind: 'request',
        view: { consumer: alice.party, inProgress: false },
        header: { ticket: { requestId }, feePerRequest: '0.2500000000', latencyTargetMs: '500' },
      })),
    );

    const [s, c, p, x] = placed.requests;
    const delivered = await agent.commit(
      deliver(deliveryFor(alice), [
        ['Settlement', s, { settlementId: 'S-1', settledAmount: '1250.5' }],
        ['Compliance', c, { approved: true, findings: [] }],
        ['Pricing', p, { price: '0.0000000001', priceTimestamp: '2026-01-02T03:04:05.000006Z' }],
        ['Exchange', x, { events: '[]' }],
      ]),
    );
    const record = (predecessor, payload) => ({ kind: 'record', predecessor, contract: { payload } });
    expect(await alice.steps(delivered)).toMatchObject([
      record(s, { settlementId: 'S-1', settledAmount: '1250.5000000000' }),
      record(c, { approved: true, riskScore: null, findings: [] }),
      record(p, { price: '0.0000000001', priceTimestamp: '2026-01-02T03:04:05.000006Z' }),
      record(x, { events: '[]' }),
    ]);
  });

  test('a plain client calls one capability by its own choice', async () => {
    const { agent, alice, openRole } = world;
    const role = await openRole();
    const { ticket, input } = settlement('plain');
    const argument = { consumer: alice.party, quota: role.quotas.get(alice), ticket, input: input.value };
    const placed = await alice.commit(exercise(Types.agentRole, role.id, 'RequestSettlement', argument));
    expect(await agent.steps(placed)).toMatchObject([{ kind: 'request', header: { capability: 'settlement' } }]);
  });

  test("a delivery cannot carry another consumer's request", async () => {
    const stray = deliver(deliveryFor(world.bob), [['Settlement', await openRequest(), { settlementId: 's' }]]);
    await expect(world.agent.submit([stray])).rejects.toMatchObject(
      refusal('a delivery holds the requests of one consumer, with the same auditors'),
    );
  });

  test('marking in progress replaces the contract, once, and only the agent may', async () => {
    const { agent, alice } = world;
    const request = await openRequest();
    const mark = (id) => exercise(Types.request, id, 'AgentRequest_MarkInProgress');
    await expect(alice.submit([mark(request)])).rejects.toMatchObject(notAuthorized);
    const marked = await agent.commit(mark(request));
    expect(await alice.steps(marked)).toMatchObject([{ predecessor: request, view: { inProgress: true } }]);
    await expect(agent.submit([complete(request)])).rejects.toMatchObject({ kind: 'stale' });
    await expect(agent.submit([mark(marked.ids[0])])).rejects.toMatchObject(
      refusal('the request is in progress already'),
    );
  });

  test('notes carry progress, turns and the wish to cancel, and leave the request open', async () => {
    const { agent, alice } = world;
    const request = await openRequest(order('x', 'Exchange', { message: '{}' }));
    const note = (kind, number, body) => ({ kind: 'note', note: { kind, number, body } });
    const report = (number) =>
      exercise(Types.exchangeRequest, request, 'ExchangeRequest_Report', { number, events: 'e' });
    expect(await alice.steps(await agent.commit(report('1')))).toMatchObject([note('Progress', '1', 'e')]);
    const asked = await alice.commit(
      exercise(Types.exchangeRequest, request, 'ExchangeRequest_Reply', { turn: 't' }),
      exercise(Types.trackedRequest, request, 'TrackedRequest_AskCancel'),
    );
    expect(await agent.steps(asked)).toMatchObject([note('Turn', '0', 't'), note('CancelAsk', '0', '')]);
    await expect(agent.submit([report('0')])).rejects.toMatchObject(refusal('progress notes are numbered from 1'));
    expect((await agent.active(serviceQuery(agent.party))).map((each) => each.contractId)).toContain(request);
  });

  test('a failure says why, and whether the agent may have acted', async () => {
    const { agent, alice, openRole } = world;
    const [first, second] = (await (await openRole()).place(alice, settlement('a'), settlement('b'))).requests;
    const failure = { kind: 'Declined', reason: 'not today', mayHaveRun: false };
    const failed = await agent.commit(
      exercise(Types.trackedRequest, first, 'TrackedRequest_Abort', { failure, metrics }),
      exercise(Types.request, second, 'AgentRequest_Fail', { reason: 'broke', metrics }),
    );
    expect(await alice.steps(failed)).toMatchObject([
      { predecessor: first, view: { outcome: 'Failure' }, failure },
      { predecessor: second, failure: { kind: 'Failed', reason: 'broke', mayHaveRun: true } },
    ]);
  });

  test("the standard's Cancel withdraws a request, and is not the auditor's to use", async () => {
    const { agent, alice, auditor } = world;
    const request = await openRequest();
    const cancel = ({ party }) => exercise(Types.request, request, 'AgentRequest_Cancel', { party, reason: 'late' });
    await expect(auditor.submit([cancel(auditor)])).rejects.toMatchObject(
      refusal('only the consumer or the owner may cancel'),
    );
    expect(await agent.steps(await alice.commit(cancel(alice)))).toEqual([
      { kind: 'withdrawn', contractId: request, by: alice.party, reason: 'late' },
    ]);
  });

  test('a completion is neither a Failure nor implausible', async () => {
    const request = await openRequest();
    const completion = (changes) =>
      world.agent.submit([complete(request, { ...success({ settlementId: 's' }), ...changes })]);
    await expect(completion({ outcome: 'Failure' })).rejects.toMatchObject(
      refusal('a completion is Success or Partial; fail the request instead'),
    );
    await expect(completion({ metrics: { ...metrics, accuracyPct: '100.1' } })).rejects.toMatchObject(brokenEnsure);
  });
});

describe('terms', () => {
  test('the daily limit counts each order of each consumer, and a revision keeps the count', async () => {
    const { owner, auditor, alice, bob, openRole } = world;
    const terms = daml.terms({ maxRequestsPerDay: '2' });
    const usedUp = refusal('maxRequestsPerDay: the limit of 2 for this UTC day is used up');
    const role = await openRole({ terms });
    const [a, b, c] = ['a', 'b', 'c'].map((id) => settlement(id));
    await expect(role.place(alice, a, b, c)).rejects.toMatchObject(usedUp);
    await role.place(alice, a, b);
    await expect(role.place(alice, c)).rejects.toMatchObject(usedUp);
    await role.place(bob, c);

    const revision = { newEndpoint: 'e', newTerms: terms, newOffer: daml.offer(), newAuditObservers: [auditor.party] };
    const revised = await owner.commit(exercise(Types.agentRole, role.id, 'AgentRole_Revise', revision));
    await alice.sight(revised, daml.roleQuery(alice.party));
    await expect(role.place(alice, c)).rejects.toMatchObject({ kind: 'stale' });
    const again = daml.requestMany(revised.ids[0], alice.party, role.quotas.get(alice), [c]);
    await expect(alice.submit([again])).rejects.toMatchObject(usedUp);
  });

  test('the cap holds to the last digit, in its own currency, with no way round', async () => {
    const { alice, openRole } = world;
    const { place } = await openRole(capped('100'));
    await place(alice, settlement('at', '100'));
    await expect(place(alice, settlement('ok'), settlement('over', '100.0000000001'))).rejects.toMatchObject(
      refusal('maxAmountPerRequest: 100.0000000001 is over the cap of 100.0 USD'),
    );
    await expect(place(alice, settlement('other', '1', 'EUR'))).rejects.toMatchObject(
      refusal('maxAmountPerRequest: the cap is in USD, so the request must be too'),
    );
    await expect(place(alice, order('x', 'Exchange', { message: '{}' }))).rejects.toMatchObject(
      refusal('capabilities: the role does not offer exchange'),
    );
    await expect(openRole({ ...capped('100'), offer: daml.offer({ capCurrency: 'USD' }) })).rejects.toMatchObject(
      brokenEnsure,
    );
  });

  test('an auditor cannot call, and a consumer cannot bring another quota', async () => {
    const { auditor, alice, openRole } = world;
    const [role, other] = [await openRole(), await openRole()];
    const call = (caller, quota) => caller.submit([daml.requestMany(role.id, caller.party, quota, [settlement('r')])]);
    await expect(call(auditor, role.quotas.get(alice))).rejects.toMatchObject(
      refusal('observers: this party may not call the agent'),
    );
    await expect(call(alice, other.quotas.get(alice))).rejects.toMatchObject(
      refusal('maxRequestsPerDay: this is not the quota that the role granted'),
    );
  });

  test('a consumer who is removed sees the role go, and gets a new quota when added again', async () => {
    const { owner, bob, openRole } = world;
    const role = await openRole();
    const query = { ...daml.roleQuery(bob.party), choices: true };
    const removed = await owner.commit(
      exercise(Types.role, role.id, 'AgentRoleContract_RemoveObserver', { partyToRemove: bob.party }),
    );
    expect((await bob.sight(removed, query)).events).toMatchObject([{ kind: 'archived', contractId: role.id }]);
    const added = await owner.commit(
      exercise(Types.role, removed.ids[0], 'AgentRoleContract_AddObserver', { newObserver: bob.party }),
    );
    const [quota, restored] = (await bob.sight(added, query)).events.map((event) => event.contract);
    expect(restored.payload.grants).toContainEqual({ consumer: bob.party, quotaId: quota.payload.quotaId });
    await bob.submit([daml.requestMany(restored.contractId, bob.party, quota.contractId, [settlement('r')])]);
  });

  test('a public listing is seen by its registries', async () => {
    const { owner, alice } = world;
    const listing = { owner: owner.party, agentId: 'a', terms: daml.terms(), offer: daml.offer(), access: 'Ask us' };
    const listed = await owner.commit(create(Types.listing, { ...listing, registries: [alice.party] }));
    expect((await alice.sight(listed, daml.roleQuery(alice.party))).events).toMatchObject([
      { contract: { template: Types.listing, signatories: [owner.party], payload: { access: 'Ask us' } } },
    ]);
  });
});

describe('records', () => {
  const confirm = (id) => exercise(Types.record, id, 'ServiceRecord_Confirm');
  const dispute = (id, { party }, reason = 'wrong') =>
    exercise(Types.record, id, 'ServiceRecord_Dispute', { party, reason });

  test('only the consumer confirms, once', async () => {
    const { owner, alice } = world;
    const record = await openRecord();
    await expect(owner.submit([confirm(record)])).rejects.toMatchObject(notAuthorized);
    const confirmed = await alice.commit(confirm(record));
    expect(await owner.steps(confirmed)).toMatchObject([{ predecessor: record, view: { attested: true } }]);
    await expect(alice.submit([confirm(confirmed.ids[0])])).rejects.toMatchObject(
      refusal('the record is attested already'),
    );
  });

  test('a dispute replaces the record, and both sides sign it', async () => {
    const { owner, auditor, alice } = world;
    const record = await openRecord();
    await expect(alice.submit([dispute(record, alice, '')])).rejects.toMatchObject(refusal('reason is empty'));
    await expect(auditor.submit([dispute(record, auditor)])).rejects.toMatchObject(
      refusal('only the provider or the consumer may dispute'),
    );
    const disputed = await alice.commit(dispute(record, alice));
    expect(await auditor.steps(disputed)).toMatchObject([
      { kind: 'dispute', dispute: { recordId: record, disputingParty: alice.party, reason: 'wrong' } },
    ]);
    await expect(owner.submit([exercise(Types.dispute, disputed.ids[0], 'Archive')])).rejects.toMatchObject(
      notAuthorized,
    );
  });
});
