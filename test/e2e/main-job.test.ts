/** The main job, with the gateway and the worker as separate `serve` processes. */
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { factsOf, stateOf, textsOf, userMessage } from '../support/client.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
let agent;
let client;

const activeFor = async ({ party, ledger }, interfaces, templates = []) =>
  ledger.snapshot({ party, interfaces, templates }, await ledger.end());
const recordOf = async (actor, id) => (await activeFor(actor, [Types.record])).find((each) => each.contractId === id);

beforeAll(async () => {
  world = await startWorld({ processes: true });
  const execute = (turn) => turn.complete(turn.text.toUpperCase());
  agent = await world.host('mine', { execute }, { addAuditors: [world.auditor.party], latencyTargetMs: '30000' });
  client = await agent.client();
});
afterAll(() => world?.close());

describe.each(['JSONRPC', 'HTTP+JSON'])('over %s', (binding) => {
  it("gives the stock client the agent's answer, and the id of a Service Record that the ledger holds", async () => {
    const own = await agent.client({ binding });
    const task = await own.send('hello');
    expect(stateOf(task)).toBe('COMPLETED');
    expect(task.artifacts.map(textsOf)).toEqual([['HELLO']]);
    const facts = factsOf(task);
    expect(facts).toMatchObject({ outcome: 'Success', attested: false, disputed: false, mayHaveRun: false });
    expect(facts.metrics).toEqual({ latencyMs: expect.stringMatching(/^\d+$/), slaConformance: true });

    const record = await recordOf(world.a, facts.recordId);
    expect(record.views[Types.record]).toMatchObject({ provider: world.owner.party, traceId: facts.traceId });
    expect(record.signatories.toSorted()).toEqual([world.a.party, world.owner.party].toSorted());
    expect(await own.get(task.id)).toEqual(task);
    expect((await own.list()).tasks[0].id).toBe(task.id);
  });
});

it('tells the agent who calls, and under which trace id', async () => {
  const traceId = randomUUID().replaceAll('-', '');
  const traced = await agent.client({ as: world.b, headers: { traceparent: `00-${traceId}-00f067aa0ba902b7-01` } });
  expect(factsOf(await traced.send('traced')).traceId).toBe(traceId);
  const seen = JSON.stringify([agent.upstream.calls.at(-1), agent.upstream.requests.at(-1).headers]);
  expect(seen).toContain(world.b.party);
  expect(seen).toContain(traceId);
  expect(seen).not.toContain(world.b.key);
});

it('confirms a record on the ledger, and leaves the result as it was', async () => {
  const task = await client.send('to confirm');
  const { body } = await world.http('post', `/v1/tasks/${task.id}/confirm`).expect(200);
  expect(body).toMatchObject({ status: task.status, artifacts: task.artifacts });
  expect((await recordOf(world.a, factsOf(body).recordId)).views[Types.record].attested).toBe(true);
  expect(factsOf((await world.http('post', `/v1/tasks/${task.id}/confirm`).expect(200)).body)).toEqual(factsOf(body));
});

it('disputes a record on the ledger, and keeps the result', async () => {
  const task = await client.send('to dispute');
  await world.http('post', `/v1/tasks/${task.id}/dispute`).send({ reason: ' ' }).expect(400);
  await world.http('post', `/v1/tasks/${task.id}/dispute`).send({ reason: 'Wrong case' }).expect(200);
  const after = await client.get(task.id);
  expect(after).toMatchObject({ status: task.status, artifacts: task.artifacts });
  expect(factsOf(after).disputed).toBe(true);
  const disputes = await activeFor(world.a, [], [Types.dispute]);
  expect(disputes.map(({ payload }) => [payload.recordId, payload.reason])).toEqual([
    [factsOf(task).recordId, 'Wrong case'],
  ]);
  await world.http('post', `/v1/tasks/${task.id}/confirm`).expect(409);
});

it('shows a task to its consumer and the auditor, and to the other consumer as a missing one', async () => {
  const task = await client.send('private');
  const missing = randomUUID();
  for (const method of ['GetTask', 'CancelTask', 'SubscribeToTask']) {
    const [real, none] = await Promise.all([task.id, missing].map((id) => agent.rpc(method, { id }, world.b)));
    expect(real.body.error.code).toBe(-32001);
    expect(real.text.replace(task.id, missing)).toBe(none.text);
  }
  const turn = await agent.rpc('SendMessage', { message: userMessage('me too', { taskId: task.id }) }, world.b);
  expect(turn.body.error.code).toBe(-32001);
  for (const path of ['', '/events']) await world.http('get', `/v1/tasks/${task.id}${path}`, world.b).expect(404);
  await world.http('post', `/v1/tasks/${task.id}/confirm`, world.b).expect(404);
  expect((await agent.rpc('ListTasks', {}, world.b)).text).not.toContain(task.id);
  expect((await world.http('get', '/v1/tasks', world.b)).text).not.toContain(task.id);
  expect(await recordOf(world.b, factsOf(task).recordId)).toBeUndefined();
  await eventually(() => recordOf(world.auditor, factsOf(task).recordId));
});

it('asks for a key', async () => {
  const params = { message: userMessage('who am I') };
  const reply = await agent.rpc('SendMessage', params, null).expect(401);
  expect(reply.headers['www-authenticate']).toBe('Bearer');
  await agent.rpc('SendMessage', params, { key: 'not-a-key' }).expect(401);
  await world.http('post', `${agent.path}/message:send`, null).send(params).expect(401);
  await world.http('get', '/v1/admin/tasks').expect(403);
  await world.http('get', `${agent.path}/tasks`, null).set('x-api-key', world.a.key).expect(200);
});

it('runs a repeated message once, and refuses its id with other content', async () => {
  const messageId = randomUUID();
  const tasks = await Promise.all([1, 2, 3].map(() => client.send('once', { messageId })));
  expect(new Set(tasks.map((task) => factsOf(task).recordId)).size).toBe(1);
  expect(agent.upstream.calls.filter((call) => call.messageId === messageId)).toHaveLength(1);
  await expect(client.send('twice', { messageId })).rejects.toThrow(/already used, with other content/);
  expect((await (await agent.client({ as: world.b })).send('once', { messageId })).id).not.toBe(tasks[0].id);

  const keyed = await agent.client({ headers: { 'idempotency-key': randomUUID() } });
  expect((await keyed.send('keyed')).id).toBe((await keyed.send('keyed')).id);
});

it('sends what waits together, and gives each task its own answer', async () => {
  const texts = Array.from({ length: 60 }, (_, index) => `batch ${index}`);
  const tasks = await Promise.all(texts.map((text) => client.send(text)));
  expect(tasks.map((task) => textsOf(task.artifacts[0])[0])).toEqual(texts.map((text) => text.toUpperCase()));
  expect(new Set(tasks.map((task) => factsOf(task).recordId)).size).toBe(texts.length);
  expect(new Set(tasks.map((task) => factsOf(task).updateId)).size).toBeLessThan(texts.length);
});

it('loses nothing when both sides are killed', async () => {
  const done = await client.send('before');
  let waiting;
  await world.restart('worker', {
    signal: 'SIGKILL',
    async whileDown() {
      waiting = await client.start('meanwhile');
      await world.restart('gateway', { signal: 'SIGKILL' });
    },
  });
  expect(await client.get(done.id)).toEqual(done);
  expect((await world.reaches(waiting.id, 'COMPLETED')).artifacts.map(textsOf)).toEqual([['MEANWHILE']]);
  expect(agent.upstream.calls.filter((call) => textsOf(call)[0] === 'meanwhile')).toHaveLength(1);
});

describe('a settlement request from a plain ledger client', () => {
  let settlement;
  beforeAll(async () => {
    const execute = (turn) =>
      turn.complete([{ data: { settlementId: 's-1', settledAmount: turn.message.parts[0].data.amount } }]);
    settlement = await world.host('settlement', { execute }, { capabilities: ['settlement'] });
  });

  async function request(requestId) {
    const { party, ledger } = world.a;
    const contracts = await activeFor(world.a, [], [Types.agentRole, Types.quota]);
    const role = contracts.find(({ payload }) => payload.agentId === 'settlement');
    const quota = contracts.find(({ payload }) => payload.quotaId === role.payload.grants[0].quotaId).contractId;
    const traceId = randomUUID();
    const ticket = { requestId, traceId, contextId: null, messageId: null, deadline: null, meta: {} };
    const input = { amount: '12345678901234567890.0123456789', currency: 'CHF', beneficiary: null, reference: null };
    const argument = { consumer: party, quota, ticket, input };
    const command = {
      kind: 'exercise',
      template: Types.agentRole,
      contractId: role.contractId,
      choice: 'RequestSettlement',
      argument,
    };
    await ledger.submit({ commandId: randomUUID(), actAs: party, commands: [command] });
    const isOurs = ({ views }) => views[Types.record].traceId === traceId;
    return (await eventually(async () => (await activeFor(world.a, [Types.record])).find(isOurs))).payload;
  }

  it('is served, to the last digit, and once for its id', async () => {
    expect(await request('plain-1')).toMatchObject({
      settlementId: 's-1',
      settledAmount: '12345678901234567890.0123456789',
      verdict: { outcome: 'Success' },
    });
    expect((await request('plain-1')).verdict.failure).toMatchObject({ kind: 'Duplicate', mayHaveRun: false });
    expect(settlement.upstream.calls).toHaveLength(1);
    expect((await (await settlement.client()).list()).tasks.map(stateOf)).toEqual(['COMPLETED']);
  });
});
