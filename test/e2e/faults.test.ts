/** Agents that are down or wrong, and processes that die: nothing hangs, is lost or runs twice. */
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { factsOf, stateOf, textsOf } from '../support/client.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
const reasonOf = (task) => textsOf(task.status.message)[0];
const onPost = (answer) => (request, response, next) => (request.method === 'POST' ? answer(response, next) : next());

beforeAll(async () => {
  const agents = {
    down: { retrySeconds: 0.2 },
    mute: { answerSeconds: 0.5 },
    endless: { workSeconds: 0.5 },
    forgotten: { inputSeconds: 0.5 },
    idempotent: { idempotent: true },
    narrow: { concurrency: 2 },
  };
  world = await startWorld({ processes: true, configure: ({ worker }) => Object.assign(worker.worker, { agents }) });
});
afterAll(() => world?.close());

describe('an agent that', () => {
  it('is down gives a Failure record that says it did not run, and no address', async () => {
    const agent = await world.host('down');
    await agent.upstream.close();
    const task = await (await agent.client()).send('anyone?');
    expect(stateOf(task)).toBe('FAILED');
    expect(factsOf(task)).toMatchObject({ outcome: 'Failure', mayHaveRun: false, recordId: expect.any(String) });
    expect(JSON.stringify(task)).not.toContain('127.0.0.1');
  });

  it.each([
    ['garbled', 'answers with nonsense', { before: onPost((response) => response.send('<html>')) }, /not valid/],
    ['rude', 'hangs up', { before: onPost((response) => response.destroy()) }, /Outcome unknown/],
    ['mute', 'says nothing', { before: onPost(() => {}) }, /did not answer within 0.5 s/],
    [
      'endless',
      'never ends',
      { execute: (turn) => gate(turn.status(State.working)).opened },
      /did not finish within 0.5 s/,
    ],
    ['broken', 'throws', { execute: () => Promise.reject(new Error('Out of ink')) }, /Out of ink/],
  ])('(%s) %s gives a Failure record that says it may have run', async (id, _name, options, reason) => {
    const agent = await world.host(id, options);
    const task = await (await agent.client()).send('try');
    expect([stateOf(task), reasonOf(task)]).toEqual(['FAILED', expect.stringMatching(reason)]);
    expect(factsOf(task)).toMatchObject({ outcome: 'Failure', mayHaveRun: true });
    expect(agent.upstream.requests.filter(({ body }) => /^Send/.test(body?.method))).toHaveLength(1);
  });

  it('gets no answer to its question does not wait for ever', async () => {
    const agent = await world.host('forgotten', { execute: (turn) => turn.status(State.inputRequired, 'Hello?') });
    const { id } = await (await agent.client()).start('hi');
    expect(reasonOf(await world.reaches(id, 'FAILED'))).toMatch(/did not answer within 0.5 s/);
  });

  it('is busy gets no more than its share, and a task that waits can be cancelled before it runs', async () => {
    const hold = gate();
    const agent = await world.host('narrow', { execute: (turn) => hold.opened.then(() => turn.complete('ok')) });
    const client = await agent.client();
    const tasks = [];
    for (const text of 'abcd') tasks.push(await client.start(text));
    await eventually(async () =>
      (await world.admin('worker', 'get', '/metrics')).text.includes('jobs_waiting{network="canton"} 2'),
    );
    const canceled = await client.cancel(tasks[3].id);
    expect([stateOf(canceled), factsOf(canceled).mayHaveRun]).toEqual(['CANCELED', false]);
    expect(agent.upstream.calls).toHaveLength(2);
    hold.open();
    await world.reaches(tasks[2].id, 'COMPLETED');
    expect(agent.upstream.calls.flatMap(textsOf).toSorted()).toEqual(['a', 'b', 'c']);
  });
});

describe('a worker that is killed', () => {
  it('takes up a running task and a waiting one again, and calls the agent for neither twice', async () => {
    const hold = gate();
    async function execute(turn) {
      if (turn.task) return turn.complete('answered');
      if (turn.text === 'ask') return turn.status(State.inputRequired, 'Which?');
      turn.artifact('first ');
      await hold.opened;
      turn.artifact('second', { append: true });
      turn.complete();
    }
    const agent = await world.host('steady', { execute });
    const client = await agent.client();
    const [asked, running] = await Promise.all([client.send('ask'), client.start('work')]);
    await eventually(async () => (await client.get(running.id)).artifacts);
    await world.restart('worker', { signal: 'SIGKILL', whileDown: async () => hold.open() });
    expect((await world.reaches(running.id, 'COMPLETED')).artifacts.map(textsOf)).toEqual([['first ', 'second']]);
    expect(stateOf(await client.send('this one', { taskId: asked.id }))).toBe('COMPLETED');
    expect(agent.upstream.calls.flatMap(textsOf).toSorted()).toEqual(['ask', 'this one', 'work']);
  });

  it('in the middle of a call says "outcome unknown", and calls again only an idempotent agent', async () => {
    const hold = gate();
    const execute = (turn) => hold.opened.then(() => turn.reply('paid'));
    const agents = [await world.host('plain', { execute }), await world.host('idempotent', { execute })];
    const [plain, repeated] = await Promise.all(agents.map(async (agent) => (await agent.client()).start('pay')));
    await eventually(() => agents.every(({ upstream }) => upstream.calls.length === 1));
    await world.restart('worker', { signal: 'SIGKILL', whileDown: async () => hold.open() });

    const failed = await world.reaches(plain.id, 'FAILED');
    expect([reasonOf(failed), factsOf(failed).mayHaveRun]).toEqual([expect.stringMatching(/^Outcome unknown/), true]);
    expect(agents[0].upstream.calls).toHaveLength(1);
    await world.reaches(repeated.id, 'COMPLETED');
    const [first, second] = agents[1].upstream.calls;
    expect(second.messageId).toBe(first.messageId);
  });
});

describe('a lost store', () => {
  it("of the gateway's is rebuilt from the ledger, and a retry does not run again", async () => {
    const agent = await world.host('remembered');
    const client = await agent.client();
    const messageId = randomUUID();
    const { id } = await client.send('keep me', { messageId });
    await world.http('post', `/v1/tasks/${id}/confirm`).expect(200);
    const before = await client.get(id);
    await world.restart('gateway', { wipe: true });
    const after = await client.send('keep me', { messageId });
    expect({ ...after, status: stateOf(after) }).toEqual({ ...before, status: 'COMPLETED' });
    expect(agent.upstream.calls).toHaveLength(1);
  });

  it("of the worker's holds open requests for the operator", async () => {
    const agent = await world.host('careful');
    const client = await agent.client();
    await client.send('done before');
    const tasks = [];
    async function whileDown() {
      for (const text of ['release me', 'decline me']) tasks.push(await client.start(text));
      await eventually(async () => (await world.http('get', `/v1/tasks/${tasks[1].id}`)).text.includes('"requested"'));
    }
    await world.restart('worker', { wipe: true, whileDown });
    await world.expose('careful', agent.upstream.url);
    const held = async () => (await world.admin('worker', 'get', '/v1/admin/jobs')).body.jobs.map(({ id }) => id);
    expect((await eventually(held, (ids) => ids.length === 2)).toSorted()).toEqual(
      tasks.map(({ id }) => id).toSorted(),
    );
    expect(stateOf(await client.send('new'))).toBe('COMPLETED');
    expect(agent.upstream.calls.flatMap(textsOf)).toEqual(['done before', 'new']);

    expect((await world.cli('worker', 'tasks', 'release', tasks[0].id)).code).toBe(0);
    expect((await world.cli('worker', 'tasks', 'decline', tasks[1].id)).code).toBe(0);
    await world.reaches(tasks[0].id, 'COMPLETED');
    expect(factsOf(await world.reaches(tasks[1].id, 'FAILED')).mayHaveRun).toBe(true);
    expect((await world.cli('worker', 'tasks', 'release', tasks[0].id)).stderr).toMatch(/not held/);
    expect(agent.upstream.calls.flatMap(textsOf)).toEqual(['done before', 'new', 'release me']);
  });
});
