/** Bounds, fairness, deadlines and retention. */
import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { EXTENSION_URI, State } from '../../src/bridge/protocol.js';
import { factsOf, stateOf, textsOf, userMessage } from '../support/client.js';
import { onCanton } from '../support/ledger.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
beforeAll(async () => {
  function configure({ gateway, worker }) {
    gateway.gateway.maxWaiting = 6;
    for (const id of ['full', 'shared', 'late']) worker.worker.agents[id] = { concurrency: 1 };
  }
  world = await startWorld({ configure });
});
afterAll(() => world?.close());
afterEach(() => vi.useRealTimers());

const reasonOf = (task) => textsOf(task.status.message)[0];
const within = (ms) => ({ metadata: { [EXTENSION_URI]: { deadline: new Date(Date.now() + ms).toISOString() } } });
const post = (agent, message) =>
  world.http('post', `${agent.path}/message:send`).send({ message, configuration: { returnImmediately: true } });
const metric = async (side, name) => {
  const { text } = await world.admin(side, 'get', '/metrics');
  return Number(
    text
      .split('\n')
      .find((line) => line.startsWith(`canton_a2a_${name}`))
      ?.split(' ')[1],
  );
};

/** Its one place is taken until `open` is called. */
async function busyAgent(agentId) {
  const { open, opened } = gate();
  async function execute(turn) {
    turn.status(State.working);
    await opened;
    turn.complete(turn.text);
  }
  const agent = await world.host(agentId, { execute });
  const client = await agent.client();
  await world.reaches((await client.start('first')).id, 'WORKING');
  return { ...agent, open, start: client.start, called: () => agent.upstream.calls.flatMap(textsOf) };
}

it('refuses past the bound with a retry hint, while retries, other consumers and other agents go on', async () => {
  const [agent, quick] = [await busyAgent('full'), await world.host('quick')];
  const messages = [...Array(7).keys()].map((n) => userMessage(`${n}`));
  const taken = [];
  for (const message of messages.slice(0, 6)) taken.push((await post(agent, message).expect(200)).body.task);
  const refusal = await post(agent, messages[6]).expect(503).expect('retry-after', '1');
  expect(refusal.text).toContain('6 of your tasks are waiting');
  expect(await metric('gateway', 'tasks{network="canton",state="TASK_STATE_SUBMITTED"}')).toBe(6);
  await post(agent, messages[0]).expect(200);
  await (await agent.client({ as: world.b })).start('other');
  expect(stateOf(await (await quick.client()).send('hello'))).toBe('COMPLETED');

  agent.open();
  await world.reaches(taken[5].id, 'COMPLETED');
  await world.reaches((await post(agent, messages[6]).expect(200)).body.task.id, 'COMPLETED');
});

it("does not make one consumer wait behind another's backlog", async () => {
  const agent = await busyAgent('shared');
  const backlog = [];
  for (const text of ['a1', 'a2', 'a3', 'a4', 'a5']) backlog.push(await agent.start(text));
  await eventually(async () => (await metric('worker', 'jobs_waiting')) === 5);
  await (await agent.client({ as: world.b })).start('b1');
  await eventually(async () => (await metric('worker', 'jobs_waiting')) === 6);
  agent.open();
  await world.reaches(backlog[4].id, 'COMPLETED');
  expect(agent.called()).toEqual(['first', 'a1', 'b1', 'a2', 'a3', 'a4', 'a5']);
});

describe('a deadline', () => {
  it('ends a task that waits for a busy agent, which never gets it', async () => {
    const agent = await busyAgent('late');
    const task = await world.reaches((await agent.start('too late', within(5000))).id, 'REJECTED');
    expect([reasonOf(task), factsOf(task).mayHaveRun]).toEqual([expect.stringMatching(/deadline/), false]);
    agent.open();
    await world.reaches((await agent.start('in time', within(60_000))).id, 'COMPLETED');
    expect(agent.called()).toEqual(['first', 'in time']);
  });

  it.each([
    ['2001-01-01T00:00:00Z', /later than now/],
    ['2999-01-01T00:00:00', /deadline must be a time such as/],
    [5, /deadline must be string/],
  ])('of %s is refused', async (deadline, message) => {
    const given = userMessage('hello', { metadata: { [EXTENSION_URI]: { deadline } } });
    expect((await post(world.agent('quick'), given).expect(400)).text).toMatch(message);
  });

  it.skipIf(onCanton)('ends a task that could not reach the ledger', async () => {
    const client = await world.agent('quick').client();
    await world.ledgers.restart(async () => {
      await eventually(async () => (await metric('gateway', 'ledger_lag_seconds')) > 1);
      const task = await world.reaches((await client.start('unsent', within(2000))).id, 'REJECTED');
      expect([reasonOf(task), factsOf(task).mayHaveRun]).toEqual([expect.stringMatching(/before it reached/), false]);
    });
  });

  it.skipIf(onCanton)('withdraws a request that no worker answers', async () => {
    const agent = await world.host('absent');
    const client = await agent.client();
    async function whileDown() {
      const { id } = await client.start('unanswered', within(30_000));
      await eventually(async () => (await world.http('get', `/v1/tasks/${id}`)).text.includes('"requested"'));
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 91_000, shouldAdvanceTime: true });
      expect(reasonOf(await world.reaches(id, 'CANCELED'))).toMatch(/not taken up by its deadline/);
      vi.useRealTimers();
    }
    await world.restart('worker', { whileDown });
    await client.send('next');
    expect(agent.upstream.calls.flatMap(textsOf)).toEqual(['next']);
  });
});

it('deletes finished tasks for their age, and still runs none of them again', async () => {
  const execute = (turn) =>
    turn.text === 'done' ? turn.complete('ok') : turn.status(turn.text === 'ask' ? State.inputRequired : State.failed);
  const agent = await world.host('kept', { execute });
  const client = await agent.client();
  const messageId = randomUUID();
  const [open, unsure, done] = [
    await client.send('ask'),
    await client.send('fail'),
    await client.send('done', { messageId }),
  ];
  const tasksUsed = async () =>
    (await world.admin('gateway', 'get', '/v1/admin/usage')).body.usage.map(({ tasks }) => tasks);
  const used = await tasksUsed();

  world.configs.gateway.gateway.retentionDays = 1e-6;
  await world.restart('gateway');
  await eventually(async () => (await world.http('get', `/v1/tasks/${done.id}`)).status === 404);
  await expect(client.send('done', { messageId })).rejects.toThrow(/has ended and been deleted/);

  const confirm = { kind: 'exercise', template: Types.record, choice: 'ServiceRecord_Confirm', argument: {} };
  const commands = [{ ...confirm, contractId: factsOf(done).recordId }];
  await world.a.ledger.submit({ commandId: randomUUID(), actAs: world.a.party, commands });
  await world.nodes.gateway.caughtUp();
  const { tasks, totalSize } = await client.list();
  expect([totalSize, ...tasks.map(({ id }) => id)]).toEqual([2, unsure.id, open.id]);
  expect([await tasksUsed(), agent.upstream.calls.length]).toEqual([used, 3]);
});
