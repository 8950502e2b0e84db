/** Every route, and every operation of every binding, with every kind of credential. */
import { randomUUID } from 'node:crypto';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { credentials, Metadata, makeGenericClientConstructor } from '@grpc/grpc-js';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { readDescription } from '../../src/registry/openapi.js';
import { factsOf, userMessage } from '../support/client.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { createKey, startIssuer } from './support.js';

const KINDS = [
  'none',
  'wrong',
  'expired',
  'revoked',
  'other party',
  'other network',
  'read-only',
  'free',
  'admin',
  'own',
  'token',
];

/** What each kind gets, in that order. `ok` is any answer that is neither a refusal nor "not found". */
const EXPECTED = {
  open: 'ok   ok  ok  ok  ok  ok  ok  ok  ok  ok  ok',
  browse: 'ok   401 401 401 ok  403 ok  ok  403 ok  ok',
  card: '401  401 401 401 404 403 ok  ok  403 ok  ok',
  list: '401  401 401 401 ok  403 ok  ok  403 ok  ok',
  read: '401  401 401 401 404 403 ok  ok  403 ok  ok',
  write: '401  401 401 401 404 403 403 403 403 ok  ok',
  party: '401  401 401 401 403 403 ok  ok  403 ok  ok',
  admin: '401  401 401 401 403 403 403 403 ok  403 403',
};

/** The first that matches a route of the OpenAPI description. A route that none matches fails the test. */
const CLASSES = [
  [/^get \/(healthz|readyz|metrics|openapi\.json|.*jwks\.json)$/, 'open'],
  [/ \/v1\/admin\//, 'admin'],
  [/agent-card\.json$|^get \/v1\/agents\/\{/, 'card'],
  [/ \/(v1\/(agents|facets|changes)|agents|search|explore|\.well-known\/(ard|ai-catalog)\.json)$/, 'browse'],
  [/^get \/v1\/tasks$/, 'list'],
  [/^get \/v1\/(tasks|traces)\//, 'read'],
  [/^post \/v1\/(tasks\/|checkouts)/, 'write'],
  [/^get \/v1\/parties\//, 'party'],
];

const push = (taskId, id = 'hook') => ({ taskId, id, url: 'http://127.0.0.1/' });
const send = () => ({ message: userMessage('hello') });

/** Name, class, parameters, the SDK's type of them, and the HTTP+JSON route. */
const OPERATIONS = [
  ['SendMessage', 'write', send, 'SendMessageRequest', 'post /message:send'],
  ['SendStreamingMessage', 'write', send, 'SendMessageRequest', 'post /message:stream'],
  ['GetTask', 'read', (id) => ({ id }), 'GetTaskRequest', 'get /tasks/ID'],
  ['ListTasks', 'list', () => ({}), 'ListTasksRequest', 'get /tasks'],
  ['CancelTask', 'write', (id) => ({ id }), 'CancelTaskRequest', 'post /tasks/ID:cancel'],
  ['SubscribeToTask', 'read', (id) => ({ id }), 'SubscribeToTaskRequest', 'post /tasks/ID:subscribe'],
  [
    'CreateTaskPushNotificationConfig',
    'write',
    push,
    'TaskPushNotificationConfig',
    'post /tasks/ID/pushNotificationConfigs',
  ],
  [
    'GetTaskPushNotificationConfig',
    'read',
    push,
    'GetTaskPushNotificationConfigRequest',
    'get /tasks/ID/pushNotificationConfigs/hook',
  ],
  [
    'ListTaskPushNotificationConfigs',
    'read',
    push,
    'ListTaskPushNotificationConfigsRequest',
    'get /tasks/ID/pushNotificationConfigs',
  ],
  [
    'DeleteTaskPushNotificationConfig',
    'write',
    (id) => push(id, 'other'),
    'DeleteTaskPushNotificationConfigRequest',
    'delete /tasks/ID/pushNotificationConfigs/other',
  ],
  ['GetExtendedAgentCard', 'card', () => ({}), 'GetExtendedAgentCardRequest', 'get /extendedAgentCard'],
];

const sdk = await import('@a2a-js/sdk');
let world;
let issuer;
let agent;
let task;
let channel;
let secrets;

beforeAll(async () => {
  issuer = await startIssuer();
  function configure({ gateway }, { a, owner }) {
    gateway.server.grpcPort = 0;
    gateway.gateway.allowWebhooks = ['127.0.0.1'];
    gateway.registry.rootAgent = `${owner.party}/mine`;
    gateway.auditor = { parties: [a.party] };
    gateway.worker = { owner: a.party };
    gateway.networks = { other: { ledger: gateway.ledger, gateway: {} } };
    gateway.tiers.free = { perMinute: 1e9, writes: false };
    gateway.oidc = { ...issuer.settings, rules: [{ claim: 'sub', value: 'desk', party: a.party, tier: 'test' }] };
  }
  world = await startWorld({ configure });
  const { party } = world.a;
  agent = await world.host('mine', {}, { addConsumers: [party] });
  task = await (await agent.client()).send('first');
  await agent.rpc('CreateTaskPushNotificationConfig', push(task.id));

  const keyWith = (settings) => createKey(world, { party, tier: 'test', ...settings });
  const expired = await keyWith({ expiresAt: new Date(Date.now() + 500).toISOString() });
  const revoked = await keyWith({});
  await world.admin('gateway', 'post', `/v1/admin/keys/${revoked.id}/revoke`).expect(200);
  const [elsewhere, reader, free] = await Promise.all(
    [{ networks: ['other'] }, { readAs: [party] }, { tier: 'free' }].map(keyWith),
  );
  secrets = [undefined, 'key_wrong', expired.key, revoked.key, world.b.key, elsewhere.key, reader.key, free.key];
  secrets.push(world.adminToken, world.a.key, await issuer.token({ sub: 'desk' }));
  await eventually(() => Date.now() > Date.parse(expired.expiresAt));
  channel = new (makeGenericClientConstructor(A2AService, 'A2A'))(
    world.nodes.gateway.grpcUrl,
    credentials.createInsecure(),
  );
});
afterAll(async () => {
  channel?.close();
  await world?.close();
  issuer.close();
});

const headersOf = (secret) => ({
  'a2a-version': '1.0',
  'x-canton-network': 'canton',
  ...(secret && { authorization: `Bearer ${secret}` }),
});

async function overHttp(route, body, secret) {
  const [method, path] = route.toUpperCase().startsWith('GET') ? ['GET', route.slice(4)] : route.split(' ');
  const headers = { ...headersOf(secret), 'content-type': 'application/json' };
  const init = {
    method: method.toUpperCase(),
    headers,
    body: /^(post|patch)/.test(route) ? JSON.stringify(body) : undefined,
  };
  const response = await fetch(world.nodes.gateway.url + path, init);
  const isStream = response.headers.get('content-type')?.includes('event-stream');
  const text = isStream ? await response.body.cancel() : await response.text();
  return { status: text?.includes('"code":-32001') ? 404 : response.status, text };
}

function overGrpc(name, request, secret) {
  const method = name[0].toLowerCase() + name.slice(1);
  const metadata = Metadata.fromHttp2Headers(headersOf(secret));
  return new Promise((resolve) => {
    const done = (error, reply) =>
      resolve({
        status: { 16: 401, 7: 403, 5: 404, 2: 500, 13: 500 }[error?.code] ?? 200,
        text: JSON.stringify(reply),
      });
    if (!A2AService[method].responseStream) channel[method](request, metadata, done);
    else
      channel[method](request, metadata)
        .on('error', done)
        .on('data', () => {})
        .on('end', done);
  });
}

/** With `made`, the request names something that does not exist, so "not found" means that it was let in. */
async function expectRow(kind, call, made = false) {
  const row = {};
  for (const [index, name] of KINDS.entries()) {
    const { status, text = '' } = await call(secrets[index]);
    row[name] = [401, 403, 500, ...(made ? [] : [404])].includes(status) ? String(status) : 'ok';
    if (!['read-only', 'free', 'admin', 'own', 'token'].includes(name))
      expect(text, name).not.toContain(factsOf(task).recordId);
  }
  expect(row).toEqual(Object.fromEntries(EXPECTED[kind].split(/ +/).map((cell, index) => [KINDS[index], cell])));
}

describe.each(OPERATIONS)('%s', (name, kind, paramsOf, type, route) => {
  it('over JSON-RPC', () =>
    expectRow(kind, (secret) =>
      overHttp(`post ${agent.path}`, { jsonrpc: '2.0', id: 1, method: name, params: paramsOf(task.id) }, secret),
    ));

  it('over HTTP+JSON', () =>
    expectRow(kind, (secret) =>
      overHttp(route.replace(' ', ` ${agent.path}`).replace('ID', task.id), paramsOf(task.id), secret),
    ));

  it('over gRPC', () =>
    expectRow(kind, (secret) =>
      overGrpc(name, sdk[type].fromJSON({ ...paramsOf(task.id), tenant: `${world.owner.party}/mine` }), secret),
    ));
});

const routes = Object.entries(readDescription().paths).flatMap(([path, all]) =>
  Object.keys(all).flatMap((method) => (method === 'parameters' ? [] : `${method} ${path}`)),
);

it.each(routes)('%s', async (route) => {
  const [, kind] = CLASSES.find(([pattern]) => pattern.test(route));
  const isAdmin = kind === 'admin';
  const values = {
    owner: world.owner.party,
    agentId: 'mine',
    party: world.a.party,
    traceId: factsOf(task).traceId,
    id: isAdmin ? randomUUID() : task.id,
  };
  const filled = route.replace(/\{(\w+)\}/g, (_all, name) => values[name]);
  const body = isAdmin
    ? {}
    : route.includes('checkouts')
      ? { owner: values.owner, agentId: 'mine', ...send() }
      : { reason: 'No' };
  await expectRow(kind, (secret) => overHttp(filled, body, secret), isAdmin);
});
