/** Gateway and worker, as processes, on JSON API v1. What the ledger holds is read through v2. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Types } from '../../../src/bridge/model.js';
import { State } from '../../../src/bridge/protocol.js';
import { startLink } from '../../faults/link.js';
import { factsOf, stateOf, textsOf } from '../../support/client.js';
import { eventually, gate } from '../../support/wait.js';
import { startWorld } from '../../support/world.js';
import { onRealV1, startV1 } from './stand-in.js';

let world;
let agent;
let client;
const services = {};
const links = {};
const gates = {};

const active = async (interfaces, templates = [], { party, ledger } = world.a) =>
  ledger.snapshot({ party, interfaces, templates }, await ledger.end());
const recordsOf = async (task) =>
  (await active([Types.record])).filter(({ payload }) => payload.header.ticket.requestId === factsOf(task).requestId);
const runsOf = (text) => agent.upstream.calls.filter((message) => textsOf(message)[0] === text).length;
const attest = (task, how, body = {}) => world.http('post', `/v1/tasks/${task.id}/${how}`).send(body).expect(200);
const disputeAsOwner = (task) => world.asOwner((owner) => owner.dispute(task.id, 'Ours was wrong'));

async function execute(turn) {
  if (turn.text === 'ask me') return turn.status(State.inputRequired, 'Which?');
  if (turn.text.startsWith('slow')) turn.status(State.working, 'Looking');
  await gates[turn.text]?.opened;
  turn.complete(turn.text.toUpperCase());
}

/** Resolves to the task once the gateway has heard that the agent is at work. */
async function startSlow(text) {
  gates[text] = gate();
  return world.reaches((await client.start(text)).id, 'WORKING');
}

async function expectDoneOnce(task, text) {
  const done = await world.reaches(task.id, 'COMPLETED');
  expect(done.artifacts.map(textsOf)).toEqual([[text.toUpperCase()]]);
  expect((await recordsOf(done)).map(({ contractId }) => contractId)).toEqual([factsOf(done).recordId]);
  expect(runsOf(text)).toBe(1);
  return done;
}

/** Resolves when the reply to a committed command has been lost, after `meanwhile`. */
const loseReply = (side, sent, meanwhile = async () => {}) =>
  new Promise((resolve) => {
    const spring = (drop) => meanwhile().then(drop).then(resolve);
    links[side].traps.add({ sent, heard: /completionOffset/, spring });
  });

beforeAll(async () => {
  async function configure(configs) {
    for (const [side, { ledger }] of Object.entries(configs)) {
      services[side] = await startV1(ledger.url);
      links[side] = await startLink(() => services[side].url);
      Object.assign(ledger, { api: 'v1', url: links[side].to() });
    }
  }
  world = await startWorld({ processes: true, configure });
  agent = await world.host('mine', { execute });
  client = await agent.client();
});
afterAll(async () => {
  await world?.close();
  for (const each of [...Object.values(links), ...Object.values(services)]) await each.close();
});

describe('the main job', () => {
  it('serves the card, and gives the answer with its record', async () => {
    expect((await agent.card().expect(200)).body.name).toBe('Stock agent');
    await expectDoneOnce(await client.send('hello'), 'hello');
  });

  it('shows nothing to another party of the same ledger user', async () => {
    const task = await client.send('private');
    await world.http('get', `/v1/tasks/${task.id}`, world.b).expect(404);
    expect((await (await agent.client({ as: world.b })).list()).tasks).toEqual([]);
    await (await world.expose('only-a', agent.upstream.url, { addConsumers: [world.a.party] }))
      .card(world.b)
      .expect(404);
  });

  it('confirms, and then disputes', async () => {
    const task = await client.send('to attest');
    expect(factsOf((await attest(task, 'confirm')).body).attested).toBe(true);
    expect(await recordsOf(task)).toMatchObject([{ payload: { attested: true } }]);
    const { body } = await attest(task, 'dispute', { reason: 'Wrong case' });
    expect(body).toMatchObject({ status: task.status, artifacts: task.artifacts });
    expect(factsOf(body).disputed).toBe(true);
    expect(await active([], [Types.dispute])).toMatchObject([{ payload: { reason: 'Wrong case', attested: true } }]);
  });

  it('takes a further turn', async () => {
    const asked = await client.send('ask me');
    expect(stateOf(asked)).toBe('INPUT_REQUIRED');
    await expectDoneOnce(await client.send('that one', { taskId: asked.id }), 'that one');
  });

  it('cancels at the agent, after a note and a mark that took a command each', async () => {
    const task = await startSlow('slow, cancelled');
    await eventually(async () => (await active([Types.request])).some(({ payload }) => payload.inProgress));
    await client.cancel(task.id);
    await world.reaches(task.id, 'CANCELED');
    expect(agent.upstream.cancels).toHaveLength(1);
  });

  it('runs each task of a burst once, and confirms them all', async () => {
    const texts = Array.from({ length: 12 }, (_, index) => `${index % 3 ? 'quick' : 'slow'} ${index}`);
    const tasks = await Promise.all(texts.map((text) => client.send(text)));
    for (const [index, task] of tasks.entries()) await expectDoneOnce(task, texts[index]);
    const replies = await Promise.all(tasks.slice(0, 4).map((task) => attest(task, 'confirm')));
    expect(replies.map(({ body }) => factsOf(body).attested)).toEqual([true, true, true, true]);
  });

  it('carries a typed amount exactly, and names a broken term', async () => {
    const settle = (turn) => turn.reply('{"settlementId": "s-1"}');
    const terms = { capabilities: ['settlement'], maxRequestsPerDay: '1' };
    const desk = await world.host('desk', { execute: settle }, terms);
    const order = { amount: '1234567890123456789.0000000001', currency: 'USD' };
    const done = await (await desk.client()).send(order);
    expect(done.artifacts[0].parts[0].data).toEqual({ settlementId: 's-1' });
    expect(desk.upstream.calls[0].parts.find(({ data }) => data).data).toEqual(order);
    const refused = await (await desk.client()).send(order);
    expect([stateOf(refused), textsOf(refused.status.message)[0]]).toEqual([
      'REJECTED',
      expect.stringContaining('maxRequestsPerDay'),
    ]);
  });

  it('revises a listed agent and retires it, one command at a time', async () => {
    const listing = { access: 'Ask us', registries: [world.registry.party] };
    await world.expose('listed', agent.upstream.url, { listing });
    const revised = await world.asOwner((owner) => owner.revise('listed', { maxRequestsPerDay: '7' }));
    expect([...revised.roles, ...revised.listings].map(({ terms }) => terms.maxRequestsPerDay)).toEqual(
      Array(4).fill('7'),
    );
    const retired = await world.asOwner((owner) => owner.retire('listed'));
    expect(retired).toMatchObject({ roles: [], listings: [] });
    expect(retired.quotas).toHaveLength(revised.quotas.length - 2);
  });
});

describe('a lost reply', () => {
  it.each([
    ['gateway', /AgentRole_RequestMany/],
    ['worker', /ExchangeRequest_Complete/],
  ])("at the %s doubles nothing, though that side's streams break with it", async (side, sent) => {
    const lost = loseReply(side, sent, async () => links[side].cut()());
    const task = await client.start(`lost at the ${side}`);
    await lost;
    await expectDoneOnce(task, `lost at the ${side}`);
  });

  it('doubles nothing where the gateway dies before it hears, and the task ends while it is away', async () => {
    const recorded = async () => (await active([Types.record])).some(({ payload }) => /UNHEARD/.test(payload.events));
    const die = () => world.restart('gateway', { signal: 'SIGKILL', whileDown: () => eventually(recorded) });
    const lost = loseReply('gateway', /AgentRole_RequestMany/, die);
    const task = await client.start('unheard');
    await lost;
    await expectDoneOnce(task, 'unheard');
  });
});

describe('a restart', () => {
  it('of the worker runs what came meanwhile, and takes up what was running', async () => {
    const running = await startSlow('slow, across a restart');
    let waiting;
    async function whileDown() {
      waiting = await client.start('while away');
      await eventually(async () => (await active([Types.request])).length === 2);
    }
    await world.restart('worker', { signal: 'SIGKILL', whileDown });
    gates['slow, across a restart'].open();
    await expectDoneOnce(running, 'slow, across a restart');
    await expectDoneOnce(waiting, 'while away');
  });

  it('of the gateway leaves its tasks as they were, and learns of a dispute', async () => {
    const asked = await client.send('ask me');
    gates['slow turn'] = gate();
    await client.start('slow turn', { taskId: asked.id });
    await world.reaches(asked.id, 'WORKING');
    const slow = await startSlow('slow, disputed');
    gates['slow, disputed'].open();
    await world.reaches(slow.id, 'COMPLETED');
    const before = await world.reaches(asked.id, 'WORKING');
    await world.restart('gateway', { whileDown: () => disputeAsOwner(slow) });
    expect(factsOf(await world.reaches(slow.id, 'COMPLETED')).disputed).toBe(true);
    expect(await world.reaches(asked.id, 'WORKING')).toEqual(before);
    gates['slow turn'].open();
    await expectDoneOnce(asked, 'slow turn');
  });

  it('of a gateway that lost its store finds a repeated message done', async () => {
    const task = await client.send('before the loss', { messageId: 'repeated' });
    await world.restart('gateway', { wipe: true });
    expect((await client.send('before the loss', { messageId: 'repeated' })).id).toBe(task.id);
    await expectDoneOnce(task, 'before the loss');
  });

  it('of a worker that lost its store holds the requests that it finds', async () => {
    let task;
    async function whileDown() {
      task = await client.start('held');
      await eventually(async () => (await active([Types.request])).length === 1);
    }
    await world.restart('worker', { wipe: true, whileDown });
    await world.expose('mine', agent.upstream.url);
    const held = async () => (await world.admin('worker', 'get', '/v1/admin/jobs')).body.jobs.map(({ id }) => id);
    expect(await eventually(held, (ids) => ids.length > 0)).toEqual([task.id]);
    await expectDoneOnce(await client.send('after the loss'), 'after the loss');
    expect(runsOf('held')).toBe(0);
    expect((await world.cli('worker', 'tasks', 'release', task.id)).code).toBe(0);
    await expectDoneOnce(task, 'held');
  });
});

describe.skipIf(onRealV1)('a stream that merges transactions', () => {
  it('gives the result, though its request is left out', async () => {
    let task;
    gates.merged = gate();
    await services.gateway.merging(async () => {
      task = await client.start('merged');
      await eventually(async () => (await active([Types.request])).some(({ payload }) => payload.inProgress));
      gates.merged.open();
      await eventually(async () => (await recordsOf(task)).length);
    });
    await expectDoneOnce(task, 'merged');
  });

  it('ends a task whose request came and went unseen', async () => {
    gates.unseen = gate();
    let task;
    const cancelled = new Promise((resolve) => {
      async function cancelAsOwner() {
        await eventually(() => task && runsOf('unseen'));
        resolve(await world.asOwner((owner) => owner.cancel(task.id, 'Not today')));
      }
      links.gateway.traps.add({ sent: /AgentRole_RequestMany/, heard: /completionOffset/, spring: cancelAsOwner });
    });
    await services.gateway.merging(async () => {
      task = await client.start('unseen');
      await cancelled;
      task = await world.reaches(task.id, 'FAILED');
    });
    expect([factsOf(task).mayHaveRun, runsOf('unseen')]).toEqual([true, 1]);
  });

  it('says that the outcome is unknown, and not "cancelled", where the record is left out', async () => {
    const task = await startSlow('slow, merged away');
    await services.gateway.merging(async () => {
      gates['slow, merged away'].open();
      await eventually(async () => (await recordsOf(task)).length);
      await disputeAsOwner(task);
    });
    const ended = await world.reaches(task.id, 'FAILED');
    expect(textsOf(ended.status.message)[0]).toMatch(/^Outcome unknown/);
    expect(factsOf(ended).mayHaveRun).toBe(true);
  });
});

it("refuses to read out a party's contracts", async () => {
  const { stderr, code } = await world.cli('gateway', 'watch', world.a.party);
  expect([code, stderr]).toEqual([1, expect.stringContaining('needs JSON API v2')]);
});
