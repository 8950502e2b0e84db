/** The eleven operations on each binding and version, and push notifications. */
import { once } from 'node:events';
import { TaskPushNotificationConfig } from '@a2a-js/sdk';
import express from 'express';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { collect, stateOf, textsOf, userMessage } from '../support/client.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
let agent;
let receiver;
const hook = { url: '', status: 200, got: [] };
const addresses = { 'hook.test': '127.0.0.1', 'inside.test': '10.0.0.1' };

function execute(turn) {
  if (turn.text === 'ask') return turn.status(State.inputRequired, 'Which?');
  if (turn.text === 'wait') return gate(turn.status(State.working)).opened;
  turn.complete(turn.text);
}

beforeAll(async () => {
  const app = express().post('/:name', express.json({ type: () => true }), ({ params, headers, body }, response) => {
    hook.got.push({ name: params.name, headers, body, status: hook.status });
    response.sendStatus(hook.status);
  });
  receiver = app.listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  hook.url = `http://hook.test:${receiver.address().port}`;
  function configure({ gateway }) {
    gateway.server.grpcPort = 0;
    gateway.gateway = { allowWebhooks: ['127.0.0.1'], heartbeatSeconds: 0.05 };
  }
  world = await startWorld({ configure, resolve: async (host) => [addresses[host]] });
  agent = await world.host('mine', { execute });
});
afterAll(async () => {
  await world?.close();
  receiver.close();
});

describe.each(
  ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((binding) => ['1.0', '0.3'].map((version) => [binding, version])),
)('%s %s', (binding, version) => {
  let client;
  beforeAll(async () => {
    client = await agent.client({ binding, version, headers: { 'A2A-Version': version } });
  });

  it('sends, streams, gets and lists', async () => {
    const task = await client.send('hello');
    expect([stateOf(task), task.artifacts.map(textsOf)]).toEqual(['COMPLETED', [['hello']]]);
    expect((await client.get(task.id)).artifacts).toEqual(task.artifacts);
    // Version 0.3 has no ListTasks.
    if (version === '1.0')
      expect((await client.list({ contextId: task.contextId })).tasks).toMatchObject([{ id: task.id }]);
    const events = await collect(client.stream('streamed'));
    expect(textsOf(events.find((event) => event.artifactUpdate).artifactUpdate.artifact)).toEqual(['streamed']);
    expect(stateOf(events.at(-1).statusUpdate)).toBe('COMPLETED');
    await expect(client.get('no-such-task')).rejects.toMatchObject({ name: 'TaskNotFoundError' });
  });

  it('subscribes and cancels', async () => {
    const { id } = await client.start('wait');
    await world.reaches(id, 'WORKING');
    const subscription = client.subscribe(id);
    expect(stateOf((await subscription.next()).value.task)).toBe('WORKING');
    expect(stateOf(await client.cancel(id))).toBe('CANCELED');
    expect(stateOf((await collect(subscription)).at(-1).statusUpdate)).toBe('CANCELED');
  });

  it('keeps push notification configs, and calls them in its own version', async () => {
    const { sdk, options } = client;
    const { id: taskId } = await client.send('ask');
    const name = `${binding.replace('+', '')}-${version}`;
    const config = (id, path) =>
      TaskPushNotificationConfig.fromJSON({ taskId, id, url: `${hook.url}/${path}`, token: 't' });
    await sdk.createTaskPushNotificationConfig(config('kept', name), options());
    await sdk.createTaskPushNotificationConfig(config('dropped', 'dropped'), options());
    await sdk.deleteTaskPushNotificationConfig({ taskId, id: 'dropped', tenant: '' }, options());
    expect(await sdk.getTaskPushNotificationConfig({ taskId, id: 'kept', tenant: '' }, options())).toMatchObject({
      token: 't',
    });
    const { configs } = await sdk.listTaskPushNotificationConfig(
      { taskId, tenant: '', pageSize: 0, pageToken: '' },
      options(),
    );
    expect(configs.map(({ id }) => id)).toEqual(['kept']);

    await client.send('this', { taskId });
    const isLast = ({ body }) =>
      version === '1.0' ? body.statusUpdate?.status.state === State.completed : body.status.state === 'completed';
    const last = await eventually(() => hook.got.filter((each) => each.name === name).find(isLast));
    expect(last.headers['x-a2a-notification-token']).toBe('t');
    expect(hook.got.filter((each) => each.name === 'dropped')).toEqual([]);
  });

  it('gives the extended card', async () => {
    const card = await client.sdk.transport.getExtendedAgentCard({ tenant: '' }, client.options());
    expect(card.name).toBe('Stock agent');
  });
});

it('refuses a gRPC call with a wrong key', async () => {
  const client = await agent.client({ binding: 'GRPC' });
  const call = client.sdk.getTask({ id: 'x', tenant: '' }, { serviceParameters: { authorization: 'Bearer wrong' } });
  await expect(call).rejects.toThrow(/API key is not known/);
});

it('pages ListTasks newest first, with no task twice', async () => {
  const client = await agent.client({ as: world.b });
  const sent = [];
  for (const text of 'abcde') sent.unshift((await client.send(text)).id);
  const first = await client.list({ pageSize: 3 });
  const second = await client.list({ pageSize: 3, pageToken: first.nextPageToken });
  expect([...first.tasks, ...second.tasks].map(({ id }) => id)).toEqual(sent);
  expect([first.totalSize, second.nextPageToken, first.tasks[0].artifacts]).toEqual([5, '', undefined]);
  expect((await client.list({ status: State.failed })).tasks).toEqual([]);
  await expect(client.list({ pageSize: 101 })).rejects.toThrow(/pageSize/);
});

it('answers a plain GetTask over HTTP+JSON as the SDK answers one with a query', async () => {
  const { id } = await (await agent.client()).send('polled');
  async function read(path, key) {
    const headers = { authorization: `Bearer ${key}`, 'a2a-version': '1.0' };
    const response = await fetch(world.nodes.gateway.url + path, { headers });
    const [type] = response.headers.get('content-type').split(';');
    return { status: response.status, type, cache: response.headers.get('cache-control'), body: await response.json() };
  }
  for (const [path, key, status] of [
    [`${agent.path}/tasks/${id}`, world.a.key, 200],
    [`${agent.path}/tasks/${id}`, world.b.key, 404],
    [`${agent.path}-other/tasks/${id}`, world.a.key, 404],
    [`${agent.path}/tasks/${id}`, 'wrong', 401],
  ]) {
    expect(await read(path, key)).toEqual({ ...(await read(`${path}?historyLength=9`, key)), status });
  }
});

it.each(['', '/message:stream'])('sends heartbeats on a quiet stream at AGENT%s', async (path) => {
  const params = { message: userMessage('wait') };
  const response = await fetch(world.nodes.gateway.url + agent.path + path, {
    method: 'POST',
    headers: { authorization: `Bearer ${world.a.key}`, 'a2a-version': '1.0', 'content-type': 'application/json' },
    body: JSON.stringify(path ? params : { jsonrpc: '2.0', id: 1, method: 'SendStreamingMessage', params }),
  });
  let text = '';
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes(': heartbeat\n\n')) break;
  }
  expect(text).toMatch(/^data: .*: heartbeat/s);
});

describe('a webhook', () => {
  const sendWith = async (url) =>
    (await agent.client()).send('hooked', { configuration: { taskPushNotificationConfig: { url } } });

  it.each(['http://inside.test/x', 'file:///x', 'http://user:pass@hook.test/'])('at %s is refused', async (url) => {
    await expect(sendWith(url)).rejects.toMatchObject({ name: 'RequestMalformedError' });
  });

  it('that is down gets everything later, in order, across a restart', async () => {
    hook.status = 503;
    await sendWith(`${hook.url}/patient`);
    await eventually(() => hook.got.filter(({ name }) => name === 'patient').length >= 2);
    await world.restart('gateway', { whileDown: async () => Object.assign(hook, { status: 200 }) });
    const taken = () =>
      hook.got.filter(({ name, status }) => name === 'patient' && status === 200).map(({ body }) => body);
    const bodies = await eventually(taken, (all) => all.at(-1)?.statusUpdate?.status.state === State.completed);
    expect(Object.keys(bodies[0])).toEqual(['task']);
    expect(bodies.flatMap(({ artifactUpdate }) => (artifactUpdate ? textsOf(artifactUpdate.artifact) : []))).toEqual([
      'hooked',
    ]);
  });
});
