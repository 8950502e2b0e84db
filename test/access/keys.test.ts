import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateKeyPair } from 'jose';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { collect, stateOf, userMessage } from '../support/client.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { auditOf, createKey, startIssuer } from './support.js';

let world;
let issuer;
let agent;

const statusWith = async (key) => (await world.http('get', '/v1/tasks', { key })).status;
const keyOf = (settings) => createKey(world, { party: world.a.party, ...settings });
const act = (id, action, body = {}) => world.admin('gateway', 'post', `/v1/admin/keys/${id}/${action}`).send(body);

beforeAll(async () => {
  issuer = await startIssuer();
  function configure({ gateway }, { a, b }) {
    gateway.server.grpcPort = 0;
    gateway.tiers.tiny = { perMinute: 3 };
    const rules = [
      { claim: 'groups', value: 'audit', party: b.party, readAs: [b.party] },
      { claim: 'scope', value: 'agents:call', party: a.party },
    ];
    gateway.oidc = { ...issuer.settings, rules };
  }
  world = await startWorld({ configure });
  const execute = (turn) => (turn.text === 'wait' ? gate(turn.status(State.working)).opened : turn.complete('ok'));
  const skills = ['quote', 'trade'].map((id) => ({ id, name: id, description: id, tags: [] }));
  agent = await world.host('mine', { execute, card: { skills } }, { fee: { amount: '0.1', currency: 'USD' } });
});
afterAll(async () => {
  await world?.close();
  issuer.close();
});

it('shows a key once, stores no secret, and keeps it across a restart', async () => {
  const made = await world.cli(
    'gateway',
    'keys',
    'create',
    world.a.party,
    '--subject',
    'treasury',
    '--expires',
    '90d',
    '--json',
  );
  const { id, key } = JSON.parse(made.stdout);
  const listed = (await world.cli('gateway', 'keys', '--json')).stdout;
  expect(listed).toContain(id);
  await world.restart('gateway');
  expect(await statusWith(key)).toBe(200);
  const folder = join(world.folder, 'gateway');
  const stored = readdirSync(folder)
    .filter((name) => /\.db(-wal)?$/.test(name))
    .map((name) => readFileSync(join(folder, name), 'latin1'));
  expect(stored.join('')).toContain('treasury');
  for (const secret of [key, world.a.key, world.adminToken]) expect(stored.join('') + listed).not.toContain(secret);
});

it('rotates a key, with or without a grace', async () => {
  const first = await keyOf({});
  const second = (await act(first.id, 'rotate', { graceSeconds: 600 })).body;
  expect([second.id, await statusWith(first.key), await statusWith(second.key)]).toEqual([first.id, 200, 200]);
  const third = (await act(first.id, 'rotate')).body;
  expect(await Promise.all([first, second, third].map(({ key }) => statusWith(key)))).toEqual([401, 401, 200]);
  await act(first.id, 'revoke');
  await act(first.id, 'rotate').expect(409);
  await world.restart('gateway');
  expect(await statusWith(third.key)).toBe(401);
});

it.each([
  [{ tier: 'gold' }, /tier must be one of/],
  [{ networks: ['mars'] }, /networks has "mars"/],
  [{ expiresAt: '2001-01-01T00:00:00Z' }, /in the future/],
  [{ agent: ['x'] }, /no field "agent"/],
  [{ spending: { currency: 'USD', perDay: 100 } }, /perDay/],
])('refuses a key with %j', async (settings, cause) => {
  const { body } = await world
    .admin('gateway', 'post', '/v1/admin/keys')
    .send({ party: world.a.party, ...settings })
    .expect(400);
  expect(body.error.message).toMatch(cause);
});

describe.each(['JSONRPC', 'HTTP+JSON', 'GRPC'])('over %s', (binding) => {
  it('ends the streams and waiting calls of a revoked key, and the task goes on', async () => {
    const key = await keyOf({});
    const client = await agent.client({ as: key, binding });
    const stream = client.stream('wait');
    const { task } = (await stream.next()).value;
    const calls = agent.upstream.calls.length;
    const endings = [collect(stream), client.send('wait')].map((call) => expect(call).rejects.toThrow(/was revoked/));
    const events = await fetch(`${world.nodes.gateway.url}/v1/tasks/${task.id}/events`, {
      headers: { 'x-api-key': key.key },
    });
    await eventually(() => agent.upstream.calls.length >= calls + 1);
    await world.reaches(task.id, 'WORKING');
    await act(key.id, 'revoke');
    await Promise.all([...endings, events.text()]);
    await world.reaches(task.id, 'WORKING');
  });

  it('says the tier, the limit and when to retry', async () => {
    const client = await agent.client({ as: await keyOf({ tier: 'tiny' }), binding });
    await Promise.all([client.list(), client.list()]);
    await expect(client.list()).rejects.toThrow(/tier \W*tiny\W* allows 3 calls a minute. Try again in \d+ s/);
  });
});

it('gives those as fields and headers too, and counts each key apart', async () => {
  const [key, other] = await Promise.all([keyOf({ tier: 'tiny' }), keyOf({ tier: 'tiny' })]);
  const statuses = await Promise.all([1, 2, 3, 4, 5].map(() => statusWith(key.key)));
  expect(statuses.toSorted()).toEqual([200, 200, 200, 429, 429]);
  const plain = await world.http('get', '/v1/tasks', key).expect('retry-after', /^(5\d|60)$/);
  expect(plain.body.error).toMatchObject({ tier: 'tiny', limit: 3, retryAfterMs: expect.any(Number) });
  const metadata = { tier: 'tiny', limit: '3', retryAfterMs: expect.any(String) };
  expect((await agent.rpc('ListTasks', {}, key).expect(429)).body.error).toMatchObject({
    code: -32000,
    data: [{ metadata }],
  });
  const rest = await world.http('get', `${agent.path}/tasks`, key).expect(429);
  expect(rest.body.error).toMatchObject({ status: 'RESOURCE_EXHAUSTED', details: [{ metadata }] });
  expect(await statusWith(other.key)).toBe(200);

  const third = await keyOf({ tier: 'tiny' });
  const client = await agent.client({ as: third, binding: 'GRPC' });
  await Promise.all([statusWith(third.key), statusWith(third.key)]);
  const { cause } = await client.list().catch((error) => error);
  const trailers = { tier: 'tiny', limit: '3', 'grpc-retry-pushback-ms': expect.stringMatching(/^\d+$/) };
  expect([cause.code, cause.metadata.getMap()]).toMatchObject([8, trailers]);
});

it('ends a stream when its key expires', async () => {
  const client = await agent.client({ as: await keyOf({ expiresAt: new Date(Date.now() + 2000).toISOString() }) });
  await expect(collect(client.stream('wait'))).rejects.toThrow(/has expired/);
});

it('acts and reads as the parties that it names, and as no other', async () => {
  const key = await createKey(world, { party: world.b.party, readAs: [world.a.party] });
  const { id } = await (await agent.client()).send('for a');
  await world.http('get', `/v1/tasks/${id}`, key).expect(404);
  await world.http('get', `/v1/tasks/${id}`, key).set('x-canton-as', world.a.party).expect(200);
  await world.http('post', `/v1/tasks/${id}/confirm`, key).set('x-canton-as', world.a.party).expect(403);
  await world.http('get', '/v1/tasks', key).set('x-canton-as', world.registry.party).expect(403);
  const both = await createKey(world, { party: world.b.party, actAs: [world.a.party] });
  await world.http('post', `/v1/tasks/${id}/confirm`, both).set('x-canton-as', world.a.party).expect(200);
});

it('serves a party that the configuration never named, and finishes its task after a restart', async () => {
  const { consumer } = world.ledgers;
  const party = await consumer.allocateParty('newcomer');
  const userId = await consumer.createUser('gateway', {
    actAs: [party, world.a.party, world.b.party],
    readAs: [world.registry.party],
  });
  world.configs.gateway.ledger.oauth = consumer.oauth(userId);
  await world.restart('gateway');
  await world.asOwner((owner) => owner.revise('mine', { addConsumers: [party] }));
  const key = await createKey(world, { party });
  await eventually(async () => (await agent.card(key)).ok);
  const { id } = await (await agent.client({ as: key })).start('hello');
  await world.restart('gateway');
  const all = async () => (await world.admin('gateway', 'get', '/v1/admin/tasks?state=TASK_STATE_COMPLETED')).text;
  await eventually(async () => (await all()).includes(id));
});

it('stays ready, and hides nothing from others, when a key names a party that the ledger user may not read', async () => {
  const key = await createKey(world, { party: world.auditor.party });
  expect(await statusWith(key.key)).toBe(503);
  await world.http('get', '/readyz').expect(200);
  await world.agent('nobody').card().expect(404);
});

it('limits a key to its agents: their cards, their tasks, and no others', async () => {
  const second = await world.host('second');
  const hidden = await (await second.client()).send('hidden');
  const key = await keyOf({ agents: [`${world.owner.party}/mine`] });
  expect(stateOf(await (await agent.client({ as: key })).send('allowed'))).toBe('COMPLETED');
  await second.card(key).expect(404);
  await second.rpc('SendMessage', { message: userMessage('no') }, key).expect(404);
  await world.http('get', `/v1/tasks/${hidden.id}`, key).expect(404);
  for (const path of ['/v1/tasks', '/v1/agents', '/v1/changes', '/.well-known/ai-catalog.json']) {
    const { text } = await world.http('get', path, key).expect(200);
    expect([text.includes('mine'), text.includes('second')], path).toEqual([true, false]);
  }
  expect((await world.http('get', '/v1/facets', key)).body.total).toBe(1);
  expect((await world.http('get', '/v1/facets')).body.total).toBe(2);
});

it('limits a key to its skills', async () => {
  const client = await agent.client({ as: await keyOf({ skills: ['quote'] }) });
  expect(stateOf(await client.send('x', { metadata: { skillId: 'quote' } }))).toBe('COMPLETED');
  for (const metadata of [{ skillId: 'trade' }, undefined]) {
    await expect(client.send('x', { metadata })).rejects.toThrow(/only these skills/);
  }
  const trade = await (await agent.client()).start('wait', { metadata: { skillId: 'trade' } });
  await expect(client.cancel(trade.id)).rejects.toThrow(/only these skills/);
  await expect(client.send('x', { taskId: trade.id, metadata: { skillId: 'quote' } })).rejects.toThrow(
    /only these skills/,
  );
});

describe('a token of the identity provider', () => {
  const good = { sub: 'desk', scope: 'openid agents:call' };

  it('is neither taken nor called invalid while the provider is down', async () => {
    issuer.isDown = true;
    expect(await statusWith(await issuer.token(good))).toBe(503);
    issuer.isDown = false;
  });

  it('gets the scopes of its first rule', async () => {
    const caller = { key: await issuer.token(good) };
    expect(stateOf(await (await agent.client({ as: caller })).send('hello'))).toBe('COMPLETED');
    const reader = { key: await issuer.token({ ...good, groups: ['staff', 'audit'] }) };
    await agent.rpc('SendMessage', { message: userMessage('no') }, reader).expect(403);
    expect(await statusWith(await issuer.token({ sub: 'visitor', scope: 'agents:caller' }))).toBe(403);
  });

  it('is refused if anything about it is wrong', async () => {
    const unsigned = `${btoa('{"alg":"none"}').replaceAll('=', '')}.${(await issuer.token(good)).split('.')[1]}.`;
    const tokens = await Promise.all([
      ...[
        { iss: 'https://other.example' },
        { aud: 'other' },
        { exp: 1 },
        { exp: undefined },
        { sub: undefined },
        { nbf: 1e11 },
      ].map((claims) => issuer.token({ ...good, ...claims })),
      issuer.token(good, (await generateKeyPair('ES256')).privateKey),
      issuer.token(good, Buffer.alloc(32), 'HS256'),
      unsigned,
    ]);
    expect(await Promise.all(tokens.map(statusWith))).toEqual(tokens.map(() => 401));
  });
});

it('adds up calls, tasks and fees by key and by subject, exactly', async () => {
  const keys = await Promise.all([keyOf({ subject: 'fx desk' }), keyOf({ subject: 'fx desk' })]);
  for (const key of [keys[0], keys[0], keys[1]]) await agent.rpc('SendMessage', { message: userMessage('count') }, key);
  await statusWith(keys[1].key);
  await world.restart('gateway');
  const usage = async (by, name) =>
    JSON.parse((await world.cli('gateway', 'keys', 'usage', '--by', by, '--json')).stdout).usage.find(
      (row) => row.name === name,
    );
  expect(await usage('key', keys[1].id)).toMatchObject({ calls: 2, tasks: 1, lastCall: expect.stringMatching(/Z$/) });
  expect(await usage('subject', 'fx desk')).toMatchObject({
    calls: 4,
    tasks: 3,
    fees: [{ currency: 'USD', owed: '0.3', paid: '0.0' }],
  });
});

it('logs admin actions and refusals, with no secret, and a flood as a few entries', async () => {
  const key = await keyOf({ tier: 'free' });
  await agent.rpc('SendMessage', { message: userMessage('no') }, key).expect(403);
  await Promise.all(
    Array.from({ length: 100 }, (_, n) => world.http('get', `/v1/tasks/flood-${n}`, { key: 'hunter2' })),
  );
  const entries = await auditOf(world);
  const since = entries.slice(0, entries.findIndex(({ details }) => details?.id === key.id) + 1);
  expect(since.at(-1)).toMatchObject({
    kind: 'admin',
    action: 'POST /v1/admin/keys',
    status: 201,
    details: { scopes: { tier: 'free' } },
  });
  expect(since.find(({ actor }) => actor === key.id)).toMatchObject({
    kind: 'refusal',
    reason: 'The tier "free" allows no writes.',
  });
  const flood = since.filter(({ actor }) => actor === 'unknown');
  expect(flood.reduce((sum, { count }) => sum + count, 0)).toBeGreaterThanOrEqual(100);
  expect(flood.length).toBeLessThan(50);
  for (const secret of [key.key, 'hunter2', world.adminToken]) expect(JSON.stringify(entries)).not.toContain(secret);
  expect((await world.cli('gateway', 'keys', 'audit')).stdout).toContain('allows no writes');
});
