/** Streaming, further turns and cancel, through the ledger. */
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { State } from '../../src/bridge/protocol.js';
import { collect, factsOf, stateOf, textsOf } from '../support/client.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
let agent;
let client;
/** What the agent does, by the text of a task's first message. */
const scripts = new Map();
let onCancel;

function script(execute) {
  const text = randomUUID();
  scripts.set(text, execute);
  return text;
}

const chunksOf = (events) =>
  events.flatMap(({ artifactUpdate }) => (artifactUpdate ? textsOf(artifactUpdate.artifact) : []));

async function ledgerText() {
  const { party, ledger } = world.a;
  const query = { party, interfaces: [Types.request, Types.record], templates: [Types.note] };
  return JSON.stringify(await ledger.snapshot(query, await ledger.end()));
}

beforeAll(async () => {
  world = await startWorld();
  agent = await world.host(
    'talker',
    {
      execute: (turn) => scripts.get(turn.task?.history[0].parts[0].text ?? turn.text)(turn),
      cancel: (turn) => onCancel(turn),
    },
    { fee: { amount: '1', currency: 'USD' } },
  );
  client = await agent.client();
});
afterAll(() => world?.close());

describe('a stream', () => {
  it('brings chunks while the agent still works, in order, to a late subscriber too', async () => {
    const hold = gate();
    const text = script(async (turn) => {
      turn.status(State.working, 'Thinking');
      turn.artifact('a');
      await hold.opened;
      for (const chunk of 'bcd') turn.artifact(chunk, { append: true, lastChunk: chunk === 'd' });
      turn.status(State.completed, 'Done');
    });
    const events = [];
    let late;
    for await (const event of client.stream(text)) {
      events.push(event);
      if (!event.artifactUpdate || late) continue;
      const subscription = client.subscribe(events[0].task.id);
      expect((await subscription.next()).value.task.artifacts.map(textsOf)).toEqual([['a']]);
      late = collect(subscription);
      hold.open();
    }
    expect(chunksOf(events)).toEqual(['a', 'b', 'c', 'd']);
    expect(chunksOf(await late)).toEqual(['b', 'c', 'd']);
    const last = events.at(-1).statusUpdate;
    expect([stateOf(last), textsOf(last.status.message), factsOf(last).outcome]).toEqual([
      'COMPLETED',
      ['Done'],
      'Success',
    ]);
    const task = await client.get(last.taskId);
    expect(task.history.map(textsOf)).toEqual([[text], ['Thinking'], ['Done']]);
    await expect(collect(client.subscribe(task.id))).rejects.toThrow(/has ended/);
  });

  it('may be left, and the task goes on', async () => {
    const hold = gate();
    const stream = client.stream(script((turn) => hold.opened.then(() => turn.complete('still done'))));
    const { task } = (await stream.next()).value;
    await stream.return();
    hold.open();
    expect((await world.reaches(task.id, 'COMPLETED')).artifacts.map(textsOf)).toEqual([['still done']]);
  });

  it('of thousands of chunks costs few notes, and loses none', async () => {
    const chunks = Array.from({ length: 1500 }, (_, index) => `${index} `);
    const text = script(async (turn) => {
      for (const [index, chunk] of chunks.entries()) {
        turn.artifact(chunk, { append: index > 0 });
        if (index % 100 === 0) await new Promise((resolve) => setTimeout(resolve, 20));
      }
      turn.complete();
    });
    const events = await collect(client.stream(text));
    expect(chunksOf(events)).toEqual(chunks);
    const { timeline } = await world.reaches(events[0].task.id, 'COMPLETED');
    expect(Number(/\d+/.exec(timeline.findLast(({ kind }) => kind === 'progress').detail))).toBeLessThan(
      chunks.length / 2,
    );
  });
});

describe('a further turn', () => {
  it('answers each question, once, in one task with one record', async () => {
    const text = script((turn) =>
      turn.text === 'enough' ? turn.complete('booked') : turn.status(State.inputRequired, 'And?'),
    );
    const asked = await client.send(text);
    expect([stateOf(asked), textsOf(asked.status.message)]).toEqual(['INPUT_REQUIRED', ['And?']]);
    const more = { taskId: asked.id, messageId: randomUUID() };
    expect(stateOf(await client.send('more', more))).toBe('INPUT_REQUIRED');
    expect(stateOf(await client.send('more', more))).toBe('INPUT_REQUIRED');
    const done = await client.send('enough', { taskId: asked.id });
    expect(done).toMatchObject({ id: asked.id, status: { state: State.completed } });
    expect(done.history.flatMap(textsOf)).toEqual([text, 'And?', 'more', 'And?', 'enough']);
    expect(agent.upstream.calls.filter((call) => call.messageId === more.messageId)).toHaveLength(1);
    await expect(client.send('late', { taskId: asked.id })).rejects.toThrow(/has ended/);
  });

  it('that answers a request for credentials never reaches the ledger', async () => {
    const text = script((turn) => (turn.task ? turn.complete('in') : turn.status(State.authRequired, 'Sign in')));
    const asked = await client.send(text);
    expect(stateOf(asked)).toBe('AUTH_REQUIRED');
    const done = await client.send('my password is hunter2', { taskId: asked.id, requestMetadata: { pin: 'hunter2' } });
    expect(stateOf(done)).toBe('COMPLETED');
    const seen = (await ledgerText()) + JSON.stringify([done, agent.upstream.calls]);
    expect(seen).toContain('Sign in');
    expect(seen).not.toContain('hunter2');
  });

  it('is not needed where the agent is authorized out of band', async () => {
    const granted = gate();
    const text = script(async (turn) => {
      turn.status(State.authRequired, 'Open the link');
      await granted.opened;
      turn.complete('authorized');
    });
    const asked = await client.send(text);
    granted.open();
    expect((await world.reaches(asked.id, 'COMPLETED')).artifacts.map(textsOf)).toEqual([['authorized']]);
  });
});

it('keeps a context together, and apart from another consumer who chose the same id', async () => {
  const text = script((turn) => turn.complete(turn.contextId));
  const other = await agent.client({ as: world.b });
  const tasks = await Promise.all([client, client, other].map((each) => each.send(text, { contextId: 'shared' })));
  const [first, second, theirs] = tasks.map((task) => textsOf(task.artifacts[0])[0]);
  expect(tasks.map((task) => task.contextId)).toEqual(['shared', 'shared', 'shared']);
  expect(second).toBe(first);
  expect(theirs).not.toBe(first);

  await client.send(text, { referenceTaskIds: [tasks[0].id, tasks[2].id] });
  expect(agent.upstream.calls.at(-1).referenceTaskIds).toHaveLength(1);
});

it("gives a plain reply as a message, with the record's id", async () => {
  const reply = await client.send(script((turn) => turn.reply('just this')));
  expect(reply).toMatchObject({ role: 'ROLE_AGENT', parts: [{ text: 'just this' }] });
  expect(await ledgerText()).toContain(factsOf(reply).recordId);
  await world.http('post', `/v1/tasks/${reply.taskId}/confirm`).expect(200);
});

it.each([
  ['REJECTED', State.rejected, false],
  ['FAILED', State.failed, true],
])("passes on the agent's own %s, with a Failure record", async (name, state, mayHaveRun) => {
  const task = await client.send(script((turn) => turn.status(state, 'Not today')));
  expect([stateOf(task), textsOf(task.status.message)]).toEqual([name, ['Not today']]);
  expect(factsOf(task)).toMatchObject({ outcome: 'Failure', mayHaveRun });
  expect(factsOf(task).feeOwed).toBeUndefined();
});

it('carries text, data and file parts both ways, unchanged', async () => {
  const parts = [
    { text: script((turn) => turn.complete(turn.message.parts)) },
    { data: { nul: '\0', emoji: '🏦', list: [1.5, null, '1e400'] }, metadata: { a: 1 } },
    {
      raw: Buffer.from([0, 255, 254, 10]).toString('base64'),
      filename: 'a.bin',
      mediaType: 'application/octet-stream',
    },
    { url: 'https://files.example/a.pdf' },
  ];
  expect((await client.send(parts)).artifacts[0].parts).toEqual(parts);
});

it('says so when a result is too large for the ledger, and keeps it for the operator', async () => {
  const large = 'x'.repeat(1_200_000);
  const task = await client.send(script((turn) => turn.complete(large)));
  expect([stateOf(task), factsOf(task).outcome]).toEqual(['COMPLETED', 'Partial']);
  expect(textsOf(task.status.message)[0]).toMatch(/over the 1048576 bytes.*has kept it/);
  const { answer } = (await world.admin('worker', 'get', `/v1/admin/jobs/${task.id}`)).body;
  expect(textsOf(answer.artifacts[0])[0] === large).toBe(true);

  const fits = large.slice(0, 1_000_000);
  expect(textsOf((await client.send(script((turn) => turn.complete(fits)))).artifacts[0])[0] === fits).toBe(true);
});

describe('cancel', () => {
  async function working(hold) {
    const text = script(async (turn) => {
      turn.status(State.working);
      await hold.opened;
      turn.complete('finished');
    });
    const { id } = await client.start(text);
    await eventually(() => agent.upstream.calls.some((call) => textsOf(call)[0] === text));
    return id;
  }

  it('reaches the agent, and the task is listed as one that may have run', async () => {
    onCancel = (turn) => turn.status(State.canceled, 'Stopped');
    const id = await working(gate());
    const task = await client.cancel(id);
    expect([stateOf(task), textsOf(task.status.message)]).toEqual(['CANCELED', ['Stopped']]);
    expect(factsOf(task)).toMatchObject({ outcome: 'Failure', mayHaveRun: true });
    expect(await client.cancel(id)).toEqual(task);
    for (const side of ['gateway', 'worker'])
      expect((await world.cli(side, 'tasks', 'reconcile')).stdout).toContain(id);
  });

  it('that the agent refuses leaves the task to finish', async () => {
    onCancel = () => Promise.reject(new Error('Too late'));
    const hold = gate();
    const id = await working(hold);
    await expect(client.cancel(id)).rejects.toThrow(/cannot be cancelled/);
    hold.open();
    expect((await world.reaches(id, 'COMPLETED')).artifacts.map(textsOf)).toEqual([['finished']]);
    await expect(client.cancel(id)).rejects.toThrow(/has ended/);
  });

  it('ends a task that waits for its caller', async () => {
    onCancel = (turn) => turn.status(State.canceled);
    const asked = await client.send(script((turn) => turn.status(State.inputRequired, 'Sure?')));
    expect(stateOf(await client.cancel(asked.id))).toBe('CANCELED');
  });

  it("by the owner, with the standard's choice, stops the agent and hides nothing", async () => {
    onCancel = (turn) => turn.status(State.canceled);
    const id = await working(gate());
    const before = agent.upstream.cancels.length;
    expect((await world.cli('worker', 'agents', 'cancel', id, '--reason', 'Desk closed')).code).toBe(0);
    const task = await world.reaches(id, 'CANCELED');
    expect(textsOf(task.status.message)[0]).toMatch(/owner cancelled the request: Desk closed/);
    expect(factsOf(task).mayHaveRun).toBe(true);
    await eventually(() => agent.upstream.cancels.length > before);
    await eventually(async () => (await world.admin('worker', 'get', '/v1/admin/jobs')).text.includes(id));
  });
});
