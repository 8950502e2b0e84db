/** Fees that are really paid: two participants, a token on the official interfaces, and its balances after each story. */
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { FeeTypes } from '../../src/bridge/fees/terms.js';
import { Types } from '../../src/bridge/model.js';
import { State } from '../../src/bridge/protocol.js';
import { unitsOf } from '../../src/bridge/values.js';
import { factsOf, stateOf, textsOf } from '../support/client.js';
import { onCanton, unique } from '../support/ledger.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { active, startToken, submit } from './fees-token.js';

const fee = { amount: '0.25', currency: 'TST' };
const FEE = unitsOf(fee.amount);

describe.runIf(onCanton && process.env.TOKEN_DARS)('fees in a CIP-56 token', { timeout: 180_000 }, () => {
  let world;
  let token;
  let agent;
  let client;
  let hold;
  let before;

  const balances = () => token.balances(world.a.party, world.owner.party);
  const escrows = () => active(world.a, [FeeTypes.escrow]);
  const reasonOf = (task) => textsOf(task.status.message).join();
  const feesOf = (task) => ({ paid: factsOf(task).feePaid?.amount, owed: factsOf(task).feeOwed?.amount });
  const [PAID, OWED, NEITHER] = [{ paid: '0.25' }, { owed: '0.25' }, {}];
  const paidTerms = () => ({ fee, instrument: token.name, addAuditors: [world.auditor.party] });

  /** Since the test began, this many fees went from the consumer to the owner, and nothing is locked or left over. */
  async function expectPaid(count) {
    const moved = FEE * BigInt(count);
    await expect.poll(balances, { timeout: 45_000, interval: 250 }).toEqual([before[0] - moved, before[1] + moved, 0n]);
    await expect.poll(escrows, { timeout: 45_000, interval: 250 }).toEqual([]);
  }

  /** Resolves once the agent has the task, and holds it. */
  async function working() {
    const calls = agent.upstream.calls.length;
    const { id } = await client.start('hold');
    await eventually(() => agent.upstream.calls.length > calls);
    await world.reaches(id, 'WORKING');
    expect(await balances()).toEqual([before[0] - FEE, before[1], FEE]);
    return id;
  }

  /** Runs `work` on a funded request that the worker has not seen yet. */
  async function beforeTheWork(work) {
    let task;
    await world.restart('worker', {
      async whileDown() {
        task = await client.start('hello');
        const [allocation] = await eventually(token.allocations, (all) => all.length === 1);
        await work(allocation.contractId);
      },
    });
    return task.id;
  }

  async function withFees(side, change, work) {
    const role = world.configs[side][side];
    const usual = role.fees;
    role.fees = change && { ...usual, ...change };
    await world.restart(side);
    try {
      await work();
    } finally {
      role.fees = usual;
      await world.restart(side);
    }
  }

  async function revise(agentId, change) {
    const { roles } = await world.asOwner((owner) => owner.revise(agentId, change));
    const { contractId } = roles.find(({ observers }) => observers.includes(world.a.party));
    await eventually(async () => (await world.agent(agentId).card()).text.includes(contractId));
  }

  /** The updates that changed the consumer's allocations and records, each as the choices that it made. */
  async function choicesSince(after) {
    const { party, ledger } = world.a;
    const query = { party, interfaces: [FeeTypes.allocation, Types.request], templates: [], choices: true };
    const made = [];
    for await (const updates of ledger.updates(query, { after, until: await ledger.end() })) {
      for (const { events } of updates) made.push(events.flatMap((event) => event.choice ?? []));
    }
    return made.filter((choices) => choices.length > 0 && choices[0] !== 'AgentRequest_MarkInProgress');
  }

  async function execute(turn) {
    if (turn.text === 'fail') return turn.status(State.failed, 'No.');
    if (turn.text === 'hold') {
      turn.status(State.working);
      await hold.opened;
    }
    turn.complete('done');
  }

  beforeAll(async () => {
    world = await startWorld({ processes: true });
    token = await startToken(world.ledgers.consumer);
    await token.mint(world.a.party, '100.0');
    await token.mint(world.b.party, '0.3');
    const limits = { currency: 'TST', maxFeePerRequest: '0.5' };
    world.configs.gateway.gateway.fees = { instruments: [{ ...token.settings, ...limits }] };
    world.configs.worker.worker.fees = { instruments: [token.settings] };
    await Promise.all([world.restart('gateway'), world.restart('worker')]);
    agent = await world.host('paid', { execute }, paidTerms());
    client = await agent.client();
  }, 300_000);
  beforeEach(async () => {
    hold = gate();
    before = await balances();
  });
  afterEach(() => {
    hold.open();
    token.registry.down.clear();
  });
  afterAll(async () => {
    await world?.close();
    await token?.close();
  });

  test('success pays the fee in the transaction that makes the record', async () => {
    const offset = await world.a.ledger.end();
    const task = await client.send('hello');
    expect([stateOf(task), feesOf(task)]).toEqual(['COMPLETED', PAID]);
    await expectPaid(1);
    expect(await choicesSince(offset)).toEqual([['ExchangeRequest_Complete', 'Allocation_ExecuteTransfer']]);

    const [receipt] = await eventually(
      () => active(world.auditor, [FeeTypes.receipt]),
      (all) => all.length > 0,
    );
    const feePaid = { ...fee, instrument: token.name, receiptId: receipt.contractId };
    expect(factsOf(task).feePaid).toEqual(feePaid);
    expect(factsOf((await world.http('post', `/v1/tasks/${task.id}/confirm`)).body).feePaid).toEqual(feePaid);
    const transferLeg = { sender: world.a.party, receiver: world.owner.party, amount: '0.25' };
    expect(token.registry.factoryCalls).toMatchObject([{ allocation: { transferLeg } }]);
  });

  test('the card says that the fee is paid, and still counts the quota', async () => {
    const card = (await agent.rpc('GetExtendedAgentCard', {})).body.result;
    const { terms, quota } = card.capabilities.extensions[0].params;
    expect(terms).toMatchObject({ feeStatus: 'paid-on-completion', feeInstrument: token.name, feeCurrency: 'TST' });
    expect(quota.used).toBe('1');
  });

  test('a failure releases the allocation in the transaction that makes the record', async () => {
    const offset = await world.a.ledger.end();
    const task = await client.send('fail');
    expect([stateOf(task), feesOf(task)]).toEqual(['FAILED', NEITHER]);
    await expectPaid(0);
    expect(await choicesSince(offset)).toEqual([['TrackedRequest_Abort', 'Allocation_Cancel']]);
  });

  test('so does a cancel', async () => {
    const offset = await world.a.ledger.end();
    const task = await client.cancel(await working());
    expect([stateOf(task), feesOf(task)]).toEqual(['CANCELED', NEITHER]);
    await expectPaid(0);
    expect(await choicesSince(offset)).toEqual([['TrackedRequest_Abort', 'Allocation_Cancel']]);
  });

  test("after the standard's cancel the gateway withdraws it, though it was down and has lost its store", async () => {
    const offset = await world.a.ledger.end();
    const id = await working();
    const whileDown = () => world.asOwner((owner) => owner.cancel(id, 'Closing.'));
    await world.restart('gateway', { signal: 'SIGKILL', wipe: true, whileDown });
    expect(feesOf(await world.reaches(id, 'CANCELED'))).toEqual(NEITHER);
    await expectPaid(0);
    expect(await choicesSince(offset)).toEqual([['AgentRequest_Cancel'], ['Allocation_Withdraw']]);
    const { tasks } = await client.list({ status: 'TASK_STATE_COMPLETED' });
    expect(tasks.map(feesOf)).toEqual([PAID]);
  });

  test("after the standard's fail it does too, and outlasts a registry that is down", async () => {
    const id = await working();
    token.registry.down.add('withdraw');
    const failed = token.registry.failed;
    const asAgent = { party: agent.party, ledger: world.owner.ledger };
    const [{ contractId }] = await active(asAgent, [], [Types.request]);
    const argument = { reason: 'No.', metrics: { latencyMs: null, accuracyPct: null, slaConformance: false } };
    await submit(asAgent, {
      kind: 'exercise',
      template: Types.request,
      contractId,
      choice: 'AgentRequest_Fail',
      argument,
    });
    expect(feesOf(await world.reaches(id, 'FAILED'))).toEqual(NEITHER);
    await eventually(() => token.registry.failed > failed);
    token.registry.down.clear();
    await expectPaid(0);
  });

  test('an allocation withdrawn before the work rejects the task, and the agent is not called', async () => {
    const calls = agent.upstream.calls.length;
    const task = await world.reaches(await beforeTheWork((id) => token.withdraw(world.a, id)), 'REJECTED');
    expect([reasonOf(task), feesOf(task)]).toEqual([expect.stringContaining('before the work began'), NEITHER]);
    expect([agent.upstream.calls.length, factsOf(task).mayHaveRun]).toEqual([calls, false]);
    await expectPaid(0);
  });

  test('one withdrawn after the work began leaves the result recorded, and the fee owed', async () => {
    const id = await working();
    await token.withdraw(world.a, (await token.allocations())[0].contractId);
    hold.open();
    const task = await world.reaches(id, 'COMPLETED');
    expect([textsOf(task.artifacts[0]), feesOf(task)]).toEqual([['done'], OWED]);
    expect((await world.admin('worker', 'get', `/v1/admin/jobs/${id}`)).text).toContain('the fee is owed');
    await expectPaid(0);
  });

  test('one that expires is withdrawn with no help from the provider, to the same ends', async () => {
    await withFees('gateway', { settleSeconds: 15 }, async () => {
      const calls = agent.upstream.calls.length;
      const early = await world.reaches(await beforeTheWork(() => expectPaid(0)), 'REJECTED');
      expect([agent.upstream.calls.length, feesOf(early)]).toEqual([calls, NEITHER]);
      const late = await working();
      await expectPaid(0);
      hold.open();
      expect(feesOf(await world.reaches(late, 'COMPLETED'))).toEqual(OWED);
    });
  });

  test('a registry that fails for a moment delays the payment, and one that stays down leaves the fee owed', async () => {
    const failsOnce = async (action) => {
      const failed = token.registry.failed;
      await eventually(() => token.registry.failed > failed);
      token.registry.down.delete(action);
    };
    token.registry.down.add('allocation-factory').add('execute-transfer');
    const [task] = await Promise.all([
      client.send('hello'),
      failsOnce('allocation-factory').then(() => failsOnce('execute-transfer')),
    ]);
    expect(feesOf(task)).toEqual(PAID);

    token.registry.down.add('execute-transfer');
    await withFees('worker', { retrySeconds: 1 }, async () => {
      const unpaid = await client.send('hello');
      expect([stateOf(unpaid), feesOf(unpaid)]).toEqual(['COMPLETED', OWED]);
    });
    await expectPaid(1);
  });

  test('concurrent tasks at two agents share the holdings, and each success is paid once', async () => {
    const settle = (turn) => turn.complete([{ data: { settlementId: 's' } }]);
    const typed = await world.host('typed', { execute: settle }, { ...paidTerms(), capabilities: ['settlement'] });
    const other = await typed.client();
    const tasks = await Promise.all([
      ...Array.from({ length: 30 }, (_, index) => client.send(index % 3 ? 'hello' : 'fail')),
      ...Array.from({ length: 6 }, () => other.send({ amount: '5', currency: 'USD' })),
    ]);
    const ends = tasks.map((task) => `${stateOf(task)} ${feesOf(task).paid}`).sort();
    expect(ends).toEqual([...Array(26).fill('COMPLETED 0.25'), ...Array(10).fill('FAILED undefined')]);
    await expectPaid(26);
  });

  test('killing both sides in mid-flight allocates nothing twice, and leaves nothing locked', async () => {
    const offset = await world.a.ledger.end();
    const messageIds = Array.from({ length: 8 }, () => unique('message'));
    const startAll = () => Promise.all(messageIds.map((messageId) => client.start('hello', { messageId })));
    const asked = token.registry.factoryCalls.length;
    await world.restart('worker', {
      async whileDown() {
        await startAll();
        await eventually(() => token.registry.factoryCalls.length > asked);
        await world.restart('gateway', { signal: 'SIGKILL' });
        await eventually(token.allocations, (all) => all.length === 8);
        await world.restart('gateway', { signal: 'SIGKILL', wipe: true });
        token.registry.down.add('execute-transfer');
      },
    });
    const { failed } = token.registry;
    await eventually(() => token.registry.failed > failed);
    await eventually(
      async () => (await world.admin('worker', 'get', '/metrics')).text,
      (text) => /outbox\S* 8$/m.test(text),
    );
    await world.restart('worker', { signal: 'SIGKILL', whileDown: async () => token.registry.down.clear() });
    for (const { id } of await startAll()) expect(feesOf(await world.reaches(id, 'COMPLETED'))).toEqual(PAID);
    await expectPaid(8);
    const onAllocations = (await choicesSince(offset)).flat().filter((choice) => choice.startsWith('Allocation_'));
    expect(onAllocations).toEqual(Array(8).fill('Allocation_ExecuteTransfer'));
  });

  test('a request that the ledger refuses allocates nothing', async () => {
    const limited = await world.host('limited', {}, { ...paidTerms(), maxRequestsPerDay: '0' });
    const task = await (await limited.client()).send('hello');
    expect([stateOf(task), reasonOf(task)]).toEqual(['REJECTED', expect.stringContaining('maxRequestsPerDay')]);
    await expectPaid(0);
  });

  test('a consumer who can pay for one task gets one', async () => {
    const poor = await agent.client({ as: world.b });
    const tasks = await Promise.all([poor.send('hello'), poor.send('hello')]);
    expect(tasks.map(stateOf).sort()).toEqual(['COMPLETED', 'REJECTED']);
    expect(reasonOf(tasks.find((task) => stateOf(task) === 'REJECTED'))).toContain('insufficient funds');
    expect(await token.balances(world.b.party, world.owner.party)).toEqual([unitsOf('0.05'), before[1] + FEE, 0n]);
  });

  test('the ledger refuses a plain client that brings no allocation', async () => {
    const [role] = (await active(world.a, [Types.agentRole])).filter(({ payload }) => payload.agentId === 'paid');
    const quotas = await active(world.a, [Types.quota]);
    const quota = quotas.find(({ payload }) => payload.quotaId.endsWith(role.payload.grants[0].quotaId)).contractId;
    const ticket = { requestId: 'free', traceId: 'free', meta: {} };
    const argument = { consumer: world.a.party, quota, ticket, input: { message: '{}' } };
    const command = {
      kind: 'exercise',
      template: Types.agentRole,
      contractId: role.contractId,
      choice: 'RequestExchange',
    };
    await expect(submit(world.a, { ...command, argument })).rejects.toThrow('takes only funded requests');
  });

  test('an owner who raises the fee gets nothing over the limit, and nothing more for a task that waits', async () => {
    const greedy = await world.host('greedy', {}, paidTerms());
    const caller = await greedy.client();
    token.registry.down.add('allocation-factory');
    const { id } = await caller.start('hello');
    await revise('greedy', { fee: { ...fee, amount: '0.5' } });
    expect(reasonOf(await world.reaches(id, 'REJECTED'))).toContain('changed the fee');
    token.registry.down.clear();
    await revise('greedy', { fee: { ...fee, amount: '0.5000000001' } });
    await expect(caller.send('hello')).rejects.toThrow('maxFeePerRequest of 0.5');
    await expectPaid(0);
  });

  test('an owner switches between owed and paid from the command line, and the count of the day stays', async () => {
    const flexible = await world.host('flexible', {}, { fee, maxRequestsPerDay: '3' });
    const caller = await flexible.client();
    async function switchTo(status, ...options) {
      const { code, stderr } = await world.cli('worker', 'agents', 'update', 'flexible', ...options);
      expect([code, stderr]).toEqual([0, '']);
      await eventually(async () => (await flexible.card()).text.includes(status));
    }
    expect(feesOf(await caller.send('hello'))).toEqual(OWED);
    await switchTo('paid-on-completion', '--fee-instrument', token.name);
    expect(feesOf(await caller.send('hello'))).toEqual(PAID);
    await switchTo('owed-not-paid', '--no-fee-instrument');
    expect(feesOf(await caller.send('hello'))).toEqual(OWED);
    expect(reasonOf(await caller.send('hello'))).toContain('maxRequestsPerDay');
    await expectPaid(1);
  });

  test('a worker without the instrument declines, and the gateway takes the allocation back', async () => {
    const calls = agent.upstream.calls.length;
    await withFees('worker', undefined, async () => {
      const task = await client.send('hello');
      expect([stateOf(task), reasonOf(task)]).toEqual(['REJECTED', expect.stringContaining('takes no fees')]);
    });
    expect(agent.upstream.calls).toHaveLength(calls);
    await expectPaid(0);
  });
});
