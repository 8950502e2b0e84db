import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createClient, DeclineError, State, serve } from 'canton-a2a';
import { pino } from 'pino';
import { afterAll, afterEach, expect, it, onTestFinished } from 'vitest';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { failureOf } from './support.js';

const agents = { slow: { answerSeconds: 0.2 }, again: { idempotent: true }, remote: { url: 'http://127.0.0.1:1' } };
const world = await startWorld({ configure: ({ worker }) => Object.assign(worker.worker, { agents }) });
await world.host('chat');
await world.nodes.worker.stop();
const config = world.fileOf('worker');
const client = createClient({ url: world.nodes.gateway.url, key: world.a.key });
const data = { amount: '1250.50', currency: 'USD' };
const logged = [];
const log = pino({ level: 'warn' }, { write: (line) => logged.push(line) });
let service;

async function grant(agentId) {
  await world.asOwner((owner) => owner.revise(agentId, { addConsumers: [world.a.party] }));
  await eventually(async () => (await world.agent(agentId).card()).ok);
}

async function offer(agentId, capabilities, profile = {}) {
  service = await serve({ config, log, agents: { [agentId]: { ...profile, capabilities } } });
  await grant(agentId);
}

afterEach(() => service?.stop());
afterAll(world.close);

it('serves each capability from its function, once for each message id', async () => {
  const calls = [];
  const functions = {
    settlement(input, call) {
      calls.push({ input, ...call });
      return { settlementId: 's-1', settledAmount: 1000n, outcome: 'Partial' };
    },
    pricing: async () => ({ price: '99.10', priceTimestamp: new Date(0), accuracyPct: '98.5' }),
  };
  await offer('desk', functions, { name: 'The desk' });
  expect(await client.agent('desk')).toMatchObject({ name: 'The desk', skills: [{}, {}] });

  const pay = () => client.call('desk', { data, messageId: 'pay-1', traceId: 'trip' });
  const [paid, again] = await Promise.all([pay(), pay()]);
  expect(paid).toMatchObject({ data: { settlementId: 's-1', settledAmount: '1000.0' }, facts: { outcome: 'Partial' } });
  expect(again.task.id).toBe(paid.task.id);
  const input = { amount: '1250.5', currency: 'USD' };
  const call = { taskId: paid.task.id, consumer: world.a.party, traceId: 'trip', signal: expect.any(AbortSignal) };
  expect(calls).toStrictEqual([{ input, ...call }]);
  expect(await client.call('desk', { data: { instrument: 'X' } })).toMatchObject({
    data: { price: '99.1', priceTimestamp: '1970-01-01T00:00:00Z' },
    facts: { metrics: { accuracyPct: '98.5' } },
  });

  const before = await world.asOwner((owner) => owner.holdings('desk'));
  await service.stop();
  const queued = await client.send('desk', { data });
  service = await serve({ config, log, agents: { desk: { name: 'The desk', capabilities: functions } } });
  expect((await client.wait(queued.id)).status.state).toBe(State.completed);
  expect((await world.asOwner((owner) => owner.holdings('desk'))).roles).toEqual(before.roles);
  expect(calls).toHaveLength(2);
});

it('has exactly the consumers that it names', async () => {
  for (const consumers of [[world.a.party], [world.b.party], []]) {
    await service?.stop();
    service = await serve({ config, log, agents: { club: { consumers, capabilities: { pricing() {} } } } });
    const { roles } = await world.asOwner((owner) => owner.holdings('club'));
    expect(roles.flatMap(({ observers }) => observers)).toEqual(consumers);
  }
});

it('never hides that a function may have acted, nor shows what it threw', async () => {
  const endings = {
    decline: () => Promise.reject(new DeclineError('The desk is closed.')),
    throw() {
      throw new Error('The password hunter2 was refused.');
    },
    nothing: () => undefined,
    rounded: () => ({ settlementId: 's', settledAmount: 0.1 + 0.2 }),
    nan: () => ({ settlementId: 's', settledAmount: Number.NaN }),
  };
  const runs = [];
  await offer('moody', { settlement: ({ reference }) => runs.push(reference) && endings[reference]() });
  for (const reference of Object.keys(endings)) {
    const { task, mayHaveRun, message } = await failureOf(client.call('moody', { data: { ...data, reference } }));
    const isDeclined = reference === 'decline';
    expect([task.status.state, mayHaveRun], reference).toEqual(
      isDeclined ? [State.rejected, false] : [State.failed, true],
    );
    expect(message.includes('The desk is closed.')).toBe(isDeclined);
    expect(JSON.stringify(task)).not.toContain('hunter2');
  }
  expect(runs).toEqual(Object.keys(endings));
  expect(logged.join()).toContain('hunter2');
});

it('gives up on a function that does not answer, and tells it so', async () => {
  const signals = [];
  await offer('slow', { settlement: (_input, { signal }) => new Promise(() => signals.push(signal)) });
  const { mayHaveRun, message } = await failureOf(client.call('slow', { data }));
  expect([mayHaveRun, message]).toEqual([true, expect.stringMatching(/did not answer within 0.2 s/)]);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
});

it.each([
  ['once', State.failed, 0],
  ['again', State.completed, 1],
])('after a crash in the middle of a call, the agent "%s" ends as %s', async (agentId, state, reruns) => {
  const child = fork(new URL('stuck-provider.mjs', import.meta.url), [config, agentId], { execArgv: [] });
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child, 'message');
  await grant(agentId);
  const [[taskId]] = await Promise.all([once(child, 'message'), client.send(agentId, { data })]);
  child.kill('SIGKILL');
  await once(child, 'exit');

  const runs = [];
  await offer(agentId, { settlement: (_input, call) => ({ settlementId: String(runs.push(call.taskId)) }) });
  expect((await client.wait(taskId)).status.state).toBe(state);
  expect(runs).toEqual(Array(reruns).fill(taskId));
});

it.each([
  [/agents\.a\.capabilities\.setlement is no typed capability/, { a: { capabilities: { setlement() {} } } }],
  [/exchange is no typed capability/, { a: { capabilities: { exchange() {} } } }],
  [/pricing must be a function/, { a: { capabilities: { pricing: {} } } }],
  [/needs a function/, { a: { pricing() {} } }],
  [/An id in agents/, { 'a/b': { capabilities: { pricing() {} } } }],
  [/Each of agents\.a\.consumers/, { a: { consumers: ['bank'], capabilities: { pricing() {} } } }],
  [/takes no url/, { remote: { capabilities: { pricing() {} } } }],
  [/takes any message/, { chat: { capabilities: { pricing() {} } } }],
])('does not start, and says %s', async (message, given) => {
  expect((await failureOf(serve({ config, log, agents: given }))).message).toMatch(message);
});

it('needs a worker', async () => {
  const options = { config: world.fileOf('gateway'), agents: { a: { capabilities: { pricing() {} } } } };
  expect((await failureOf(serve(options))).message).toMatch(/needs worker\.owner/);
});
