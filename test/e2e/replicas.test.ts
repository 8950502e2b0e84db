/** Two gateways with registries, and two workers, on PostgreSQL. */
import { randomUUID } from 'node:crypto';
import request from 'supertest';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { serve } from '../a2a/upstream/support.js';
import { collect, stateOf, stockClient, textsOf, userMessage } from '../support/client.js';
import { databaseUrl } from '../support/database.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

describe.skipIf(!databaseUrl)('replicas', () => {
  let world;
  const GATEWAYS = ['gateway', 'gateway2'];
  const http = (side, method, path, key = world.a.key) =>
    request(world.nodes[side].localUrl)
      [method](path)
      .set({ 'a2a-version': '1.0', authorization: `Bearer ${key}` });
  const send = (side, agent, message, key?) => http(side, 'post', `${agent.path}/message:send`, key).send({ message });
  const newKey = async (scopes) =>
    (await world.admin('gateway', 'post', '/v1/admin/keys').send({ party: world.a.party, ...scopes })).body;
  const running = async (side) =>
    Number(/canton_a2a_jobs_running\S* (\d+)/.exec((await http(side, 'get', '/metrics')).text)[1]);

  async function clientsOf(agent) {
    await eventually(async () => (await http('gateway2', 'get', new URL(agent.cardUrl).pathname)).ok);
    const cardOf = (side) => world.nodes[side].url + new URL(agent.cardUrl).pathname;
    return Promise.all(GATEWAYS.map((side) => stockClient(cardOf(side), { key: world.a.key })));
  }

  beforeAll(async () => {
    function configure({ gateway, worker }) {
      gateway.gateway.allowWebhooks = ['127.0.0.1'];
      gateway.tiers.slow = { perMinute: 5 };
      worker.worker.agents.narrow = { concurrency: 12 };
    }
    world = await startWorld({ postgres: true, processes: true, configure });
    for (const side of ['gateway', 'worker']) {
      world.configs[`${side}2`] = { ...world.configs[side], dataDir: `${side}2`, server: { port: 0 } };
    }
    await Promise.all([world.start('gateway2'), world.start('worker2')]);
  });
  afterAll(() => world?.close());

  it('stream, answer and cancel a task that began on another', async () => {
    const hold = gate();
    async function execute(turn) {
      if (turn.text === 'ask') return turn.status(State.inputRequired, 'Which?');
      turn.status(State.working);
      await (turn.text === 'never' ? new Promise(() => {}) : hold.opened);
      turn.complete(turn.text);
    }
    const [one, other] = await clientsOf(await world.host('talker', { execute }));
    const { id } = await one.send('ask');
    const events = other.subscribe(id);
    expect(stateOf((await events.next()).value.task)).toBe('INPUT_REQUIRED');
    await one.start('this', { taskId: id });
    hold.open();
    const rest = await collect(events);
    expect(rest.flatMap(({ artifactUpdate }) => (artifactUpdate ? textsOf(artifactUpdate.artifact) : []))).toEqual([
      'this',
    ]);
    expect(stateOf(rest.at(-1).statusUpdate)).toBe('COMPLETED');

    const endless = await other.start('never');
    await world.reaches(endless.id, 'WORKING');
    expect(stateOf(await one.cancel(endless.id))).toBe('CANCELED');
  });

  it('run a message once that reaches both at the same moment, and notify its webhook once', async () => {
    const agent = await world.host('once');
    const [clients, hook] = [await clientsOf(agent), await serve(() => ({}))];
    const fields = { messageId: randomUUID(), configuration: { taskPushNotificationConfig: { url: hook.url } } };
    const [first, second] = await Promise.all(clients.map((client) => client.send('pay', fields)));
    expect(second).toEqual(first);
    expect(agent.upstream.calls).toHaveLength(1);
    const bodies = () => hook.requests.map(({ body }) => JSON.stringify(body));
    await eventually(() => bodies().at(-1)?.includes('COMPLETED'));
    expect(bodies()).toEqual([...new Set(bodies())]);
  });

  it('sign with one key', async () => {
    for (const path of ['/.well-known/jwks.json', '/v1/mandates/.well-known/jwks.json']) {
      const [one, other] = await Promise.all(GATEWAYS.map((side) => http(side, 'get', path).expect(200)));
      expect(other.body).toEqual(one.body);
    }
  });

  it('share a key, its rate and its revocation', async () => {
    const { id, key } = await newKey({ tier: 'slow' });
    const calls = Array.from({ length: 12 }, (_each, n) => http(GATEWAYS[(n + 1) % 2], 'get', '/v1/tasks', key));
    const statuses = (await Promise.all(calls)).map(({ status }) => status);
    expect(statuses.toSorted()).toEqual([...Array(5).fill(200), ...Array(7).fill(429)]);
    await world.admin('gateway', 'post', `/v1/admin/keys/${id}/revoke`).expect(200);
    await eventually(async () => (await http('gateway2', 'get', '/v1/tasks', key)).status === 401);
  });

  it('share a budget', async () => {
    const execute = (turn) => turn.complete([{ data: { settlementId: 's', settledAmount: '10' } }]);
    const agent = await world.host('payer', { execute }, { capabilities: ['settlement'] });
    await clientsOf(agent);
    const { key } = await newKey({ spending: { currency: 'USD', perDay: '35' } });
    const pay = (n) => send(GATEWAYS[n % 2], agent, userMessage({ amount: '10', currency: 'USD' }), key);
    const replies = await Promise.all([...Array(10).keys()].map(pay));
    expect(replies.filter(({ ok }) => ok)).toHaveLength(3);
    expect(agent.upstream.calls).toHaveLength(3);
  });

  it("share an agent's work within its concurrency, and finish that of one that is killed", async () => {
    const hold = gate();
    let [busy, most] = [0, 0];
    async function execute(turn) {
      most = Math.max(most, ++busy);
      turn.status(State.working);
      await hold.opened;
      busy--;
      turn.complete(turn.text);
    }
    const agent = await world.host('narrow', { execute });
    const clients = await clientsOf(agent);
    for (const side of ['worker', 'worker2']) await world.restart(side);
    const texts = [...Array(20).keys()].map(String);
    const tasks = await Promise.all(texts.map((text, n) => clients[n % 2].start(text)));
    const working = async () => (await clients[0].list({ status: State.working })).totalSize;
    await eventually(working, (count) => count === 12);
    expect(Math.min(await running('worker'), await running('worker2'))).toBeGreaterThan(0);

    await Promise.all(['worker2', 'gateway2'].map((side) => world.nodes[side].stop('SIGKILL')));
    await eventually(async () => (await running('worker')) === 12);
    hold.open();
    const done = await Promise.all(tasks.map(({ id }) => world.reaches(id, 'COMPLETED')));
    expect(done.flatMap(({ artifacts }) => artifacts.flatMap(textsOf))).toEqual(texts);
    expect([agent.upstream.calls.length, most]).toEqual([20, 12]);
  }, 120_000);
});
