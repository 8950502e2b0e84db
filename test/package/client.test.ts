import { createServer, request } from 'node:http';
import { CantonA2AError, createClient, factsOf, InDoubtError, State, TaskError } from 'canton-a2a';
import { afterAll, beforeEach, expect, it } from 'vitest';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { failureOf, listening } from './support.js';

// Here only the Idempotency-Key marks a retry, so a client that forgot it would run a task twice.
const world = await startWorld({
  configure: ({ gateway }) => Object.assign(gateway.gateway, { reusedMessageIds: true }),
});
let held = gate();
const echo = await world.host('echo', {
  async execute(turn) {
    if (turn.text === 'ask') return turn.status(State.inputRequired, 'Which?');
    if (turn.text === 'fail') return turn.status(State.failed, 'It broke.');
    if (turn.text === 'reply') return turn.reply('plainly');
    if (turn.text === 'hold') {
      turn.status(State.working, 'Halfway');
      await held.opened;
    }
    turn.complete(turn.message.parts);
  },
});
await world.host('pay', {}, { capabilities: ['settlement'], cap: { amount: '100', currency: 'USD' } });

/** What becomes of each of the next POSTs: its reply is lost, or it gets this status and goes no further. */
let mishaps = [];
const proxy = await listening(
  createServer((incoming, response) => {
    const { method, headers, url } = incoming;
    const mishap = method === 'POST' ? mishaps.shift() : undefined;
    if (typeof mishap === 'number') return void response.writeHead(mishap, { 'retry-after': '0' }).end();
    const onward = request(world.nodes.gateway.localUrl + url, { method, headers, agent: false }, (reply) =>
      mishap ? response.destroy() : reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward.on('error', () => response.destroy()));
  }),
);
const clientWith = (options = {}) => createClient({ url: `${proxy.url}/`, key: world.a.key, ...options });
const client = clientWith();
const runsOf = (messageId) => echo.upstream.calls.filter((message) => message.messageId === messageId).length;

beforeEach(() => {
  [mishaps, held] = [[], gate()];
});
afterAll(() => {
  proxy.close();
  return world.close();
});

it('browses, calls, confirms and disputes', async () => {
  const [found, ...others] = await client.agents({ skill: 'answer', granted: true });
  expect([found.agentId, others]).toEqual(['echo', []]);
  expect(await client.agents({ limit: 1 })).toHaveLength(1);
  expect((await client.agent('pay')).terms.capCurrency).toBe('USD');

  const result = await client.call(found, { text: 'Hello', data: { big: 2n ** 63n }, traceId: 'trip-1' });
  expect(result).toMatchObject({ text: 'Hello', data: { big: '9223372036854775808' } });
  expect(result.facts).toMatchObject({ outcome: 'Success', traceId: 'trip-1', attested: false });
  expect(factsOf(await client.confirm(result.task.id)).attested).toBe(true);

  const { task, text } = await client.call(`${world.owner.party}/echo`, { text: 'reply' });
  expect(text).toBe('plainly');
  expect(factsOf(await client.dispute(task.id, 'Too plain.')).disputed).toBe(true);
  expect((await client.tasks({ state: State.completed })).map(({ id }) => id)).toEqual([task.id, result.task.id]);
});

it('answers a question, and cancels', async () => {
  const { task, mayHaveRun } = await failureOf(client.call('echo', { text: 'ask' }));
  expect([task.status.state, mayHaveRun]).toEqual([State.inputRequired, true]);
  expect((await client.call('echo', { text: 'This', taskId: task.id })).text).toBe('This');
  const asked = await client.wait((await client.send('echo', { text: 'ask' })).id);
  expect((await client.cancel(asked.id)).status.state).toBe(State.canceled);
});

it('says whether a task that did not complete may have run', async () => {
  const failed = await failureOf(client.call('echo', { text: 'fail' }));
  expect(failed).toBeInstanceOf(TaskError);
  expect(failed).toMatchObject({ mayHaveRun: true, message: expect.stringMatching(/FAILED\. It broke\./) });
  const overCap = client.call('pay', { data: { amount: '101', currency: 'USD' } });
  expect(await failureOf(overCap)).toMatchObject({ mayHaveRun: false, task: { status: { state: State.rejected } } });
});

it.each([
  ['unauthenticated', /not known/, () => clientWith({ key: 'wrong' }).tasks()],
  ['not-found', /no agent "ech"/, () => client.call('ech', { text: 'x' })],
  ['not-found', /no task/, () => client.wait('nothing')],
  ['invalid', /amount/, () => client.call('pay', { data: { amount: 0.1 + 0.2, currency: 'USD' } })],
  ['invalid', /NaN/, () => client.call('echo', { data: { amount: Number.NaN } })],
  ['invalid', /no field "messageID"/, () => client.call('echo', { text: 'x', messageID: 'a' })],
  ['invalid', /nothing to send/, () => client.call('echo', {})],
  ['invalid', /URL must be like/, async () => clientWith({ url: 'localhost:8080' })],
  ['invalid', /key must be ASCII/, async () => clientWith({ key: 'secret\n' })],
  ['invalid', /x-canton-as/, () => clientWith({ as: 'a\r\nb: c' }).tasks()],
])('fails with the code %s and %s', async (code, message, act) => {
  const error = await failureOf(act());
  expect(error).toBeInstanceOf(CantonA2AError);
  expect(error).toMatchObject({ name: 'CantonA2AError', code, message: expect.stringMatching(message) });
});

it('runs a task once, though replies are lost and the server is busy', async () => {
  mishaps = ['lost', 503, 429, 'lost'];
  const retries = [];
  const before = echo.upstream.calls.length;
  const { task } = await clientWith({ onRetry: ({ code }) => retries.push(code) }).call('echo', { text: 'once' });
  expect(retries).toEqual(['unavailable', 'unavailable', 'rate-limited', 'unavailable']);
  expect(echo.upstream.calls).toHaveLength(before + 1);
  mishaps = ['lost'];
  expect(factsOf(await client.dispute(task.id, 'Late.')).disputed).toBe(true);
});

it('gives the id to send again where it cannot tell, whatever a later try was told', async () => {
  mishaps = ['lost', 401];
  const error = await failureOf(client.call('echo', { text: 'doubt' }));
  expect(error).toBeInstanceOf(InDoubtError);
  expect((await client.call('echo', { text: 'doubt', messageId: error.messageId })).text).toBe('doubt');
  expect(runsOf(error.messageId)).toBe(1);
  mishaps = [503];
  expect(await failureOf(clientWith({ retrySeconds: 0 }).send('echo', { text: 'x' }))).toBeInstanceOf(InDoubtError);
});

it('does not repeat a message whose id fits no header', async () => {
  mishaps = ['lost'];
  expect(await failureOf(client.send('echo', { text: 'x', messageId: 'é-1' }))).toBeInstanceOf(InDoubtError);
});

it('names the task that goes on when its caller stops waiting', async () => {
  const control = new AbortController();
  const waiting = client.call('echo', { text: 'hold' }, { signal: control.signal, onProgress: () => control.abort() });
  const { taskId } = await failureOf(waiting);
  held.open();
  expect((await client.wait(taskId)).status.state).toBe(State.completed);
});

it('waits through a restart of the gateway', async () => {
  const said = [];
  const onProgress = ({ status }) => said.push(status.message?.parts[0].text);
  const waiting = client.call('echo', { text: 'hold', messageId: 'long' }, { onProgress });
  await eventually(() => said.includes('Halfway'));
  await world.restart('gateway', { whileDown: async () => held.open() });
  expect((await waiting).text).toBe('hold');
  expect(runsOf('long')).toBe(1);
});
