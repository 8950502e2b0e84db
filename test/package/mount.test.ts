import { createServer } from 'node:http';
import { join } from 'node:path';
import { createClient, createMiddleware, State } from 'canton-a2a';
import express from 'express';
import request from 'supertest';
import { afterAll, afterEach, describe, expect, it } from 'vitest';
import { stateOf, stockClient, userMessage } from '../support/client.js';
import { databaseUrl, dropDatabase, newDatabase } from '../support/database.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { failureOf, listening } from './support.js';

const world = await startWorld();
const held = gate();
const echo = await world.host('echo', {
  async execute(turn) {
    if (turn.text === 'hold') await held.opened;
    turn.complete(turn.message.parts);
  },
});
await world.nodes.gateway.stop();
const headers = { authorization: `Bearer ${world.a.key}`, 'a2a-version': '1.0', 'content-type': 'application/json' };
const configWith = (settings) => ({ ...world.configs.gateway, dataDir: join(world.folder, 'gateway'), ...settings });
let stop = async () => {};

/** A host with `before` ahead of the mount, and after it a parser, a route that takes the rest, and a 404. */
async function hostWith({ path = '', before = [], onLost = undefined, ...settings } = {}) {
  const app = express();
  const host = await listening(createServer(app));
  const url = host.url + path;
  const bridge = await createMiddleware({ onLost, config: configWith({ server: { publicUrl: url }, ...settings }) });
  stop = () => bridge.stop().then(host.close);
  for (const parser of before) app.use(parser);
  app.use(path || '/', bridge).use(express.json());
  app.use('/missing', (_request, response) => response.status(404).send('Not at the host'));
  app.use(({ originalUrl, url, body, app: seen }, response) =>
    response.json({ originalUrl, url, body, own: seen === app }),
  );
  await eventually(async () => (await fetch(`${url}/readyz`)).ok);
  const post = (route, text) => request(url).post(route).set(headers).send(text);
  return { url, hostUrl: host.url, bridge, post, client: createClient({ url, key: world.a.key }) };
}

const sendBody = (data) => `{"message": ${JSON.stringify(userMessage({ n: '?' })).replace('"?"', data)}}`;
const rpcBody = (data) => `{"jsonrpc": "2.0", "id": 7, "method": "SendMessage", "params": ${sendBody(data)}}`;
const dataOf = ({ body }) => (body.result ?? body).task.artifacts[0].parts[0].data;

afterEach(() => stop());
afterAll(world.close);

it('serves stock clients, the page and the API under a sub-path', async () => {
  const { url, client } = await hostWith({ path: '/bank/a2a' });
  const [{ cardUrl }] = await client.agents({ q: 'echo' });
  expect(cardUrl).toBe(`${url}${echo.path}/.well-known/agent-card.json`);
  for (const options of [{}, { binding: 'HTTP+JSON' }, { version: '0.3' }]) {
    const stock = await stockClient(cardUrl, { key: world.a.key, ...options });
    expect(stateOf(await stock.send('Hello'))).toBe('COMPLETED');
  }
  await client.confirm((await client.call('echo', { text: 'x' })).task.id);

  const page = await fetch(`${url}?a=/b`);
  expect(page.url).toBe(`${url}/?a=/b`);
  const links = [...(await page.text()).matchAll(/(?:href|src)="([^"]+)"/g)].map(([, link]) => new URL(link, page.url));
  expect(links).toHaveLength(4);
  for (const link of [...links, `${url}/networks/canton/v1/agents`, `${url}/openapi.json`]) {
    const response = await fetch(link);
    expect([response.status, response.headers.get('x-content-type-options')]).toEqual([200, 'nosniff']);
  }
  expect((await fetch(`${url}/v1/tasks`)).status).toBe(401);
});

it("leaves the host's routes, bodies and 404s alone, even at the root", async () => {
  const { url } = await hostWith();
  for (const path of [
    '/orders?network=a&network=b',
    '/networks/visa/fees',
    '/agents/7/profile',
    '/v1/admin/users',
    '/v1/tasks',
    '/web/app.js',
    '/%zz',
  ]) {
    const response = await request(url).post(path).set('authorization', 'Bearer a.b.c').send({ n: 1.5 });
    expect(response.body).toEqual({ originalUrl: path, url: path, body: { n: 1.5 }, own: true });
    expect(response.headers).not.toHaveProperty('x-content-type-options');
  }
  expect((await request(url).get('/.well-known/agent-card.json')).body.own).toBe(true);
  expect(await request(url).get('/missing')).toMatchObject({ status: 404, text: 'Not at the host' });
});

it('takes only the routes of its own roles', async () => {
  const { url, client } = await hostWith({ registry: undefined });
  for (const path of ['/', '/agents', '/v1/agents']) expect((await request(url).get(path)).body.own).toBe(true);
  expect((await client.call(`${world.owner.party}/echo`, { text: 'x' })).text).toBe('x');
});

describe.each([
  ['no parser', [], true],
  ['express.raw', [express.raw({ type: '*/*' })], true],
  ['express.text', [express.text({ type: '*/*' })], true],
  [
    'a kept rawBody',
    [express.json({ verify: (given, _response, rawBody) => Object.assign(given, { rawBody }) })],
    true,
  ],
  ['express.json', [express.json(), express.urlencoded()], false],
])('behind %s', (_name, before, hasBytes) => {
  it('rounds no number', async () => {
    const { post, client } = await hostWith({ path: '/a2a', before });
    for (const [route, bodyOf] of [
      [echo.path, rpcBody],
      [`${echo.path}/message:send`, sendBody],
    ]) {
      const calls = echo.upstream.calls.length;
      for (const digits of ['9007199254740993', '1.00000000000000001', '[{"id": 0.1234567890123456789}]', '1e400']) {
        expect((await post(route, bodyOf(digits))).body.error.message).toMatch(/rounded|no number/);
      }
      expect(echo.upstream.calls).toHaveLength(calls);
      expect(dataOf(await post(route, bodyOf('"9007199254740993"')))).toEqual({ n: '9007199254740993' });
      const exact = await post(route, bodyOf('12.5'));
      if (hasBytes) expect(dataOf(exact)).toEqual({ n: 12.5 });
      else expect(exact.body.error.message).toMatch(/may have rounded body\..*data\.n\. .*ahead of that parser/);
    }
    const { task } = await client.call('echo', { text: 'x' });
    await client.dispute(task.id, 'Wrong.');
    expect((await post('/search', '{"query": {"text": "echo"}, "pageSize": 1}')).body.results).toHaveLength(1);
  });
});

it('refuses a body that the host has used up, or that is too large', async () => {
  const drain = (given, _response, next) => (given.is('text/*') ? given.resume().on('end', next) : next());
  const { post } = await hostWith({ before: [drain, express.json({ limit: '9mb' })] });
  expect((await post(echo.path, 'x').type('text/plain')).body.error.message).toMatch(/left no JSON/);
  expect((await post(echo.path, rpcBody(`"${'x'.repeat(3e6)}"`))).status).toBe(413);
});

it('answers a waiting call when it stops, and the host goes on', async () => {
  const { url, bridge, post } = await hostWith();
  const calls = echo.upstream.calls.length;
  const waiting = post(`${echo.path}/message:send`, { message: userMessage('hold') }).then(({ body }) => body);
  await eventually(() => echo.upstream.calls.length > calls);
  await bridge.stop();
  held.open();
  expect([State.submitted, State.working]).toContain((await waiting).task.status.state);
  expect((await request(url).get('/v1/tasks').set(headers)).status).toBe(503);
  expect((await request(url).get('/orders')).body.own).toBe(true);
});

it.skipIf(!databaseUrl)('stops itself and says so if its database is lost, and the host goes on', async () => {
  const [database, losses] = [newDatabase(2), []];
  const settings = { database, dataDir: join(world.folder, 'replica'), logLevel: 'silent' };
  const { url } = await hostWith({ ...settings, onLost: (error) => losses.push(error.message) });
  await dropDatabase(database);
  expect(await eventually(() => losses[0])).toMatch(/must be started again/);
  expect((await request(url).get('/readyz')).body.error.message).toBe('This service has stopped.');
  expect((await request(url).get('/orders')).body.own).toBe(true);
});

it.each([
  [/server\.publicUrl/, {}],
  [/anonymousParty/, { server: { publicUrl: 'http://localhost' }, anonymousParty: world.a.party }],
  [/config has no field "gatway"/, { gatway: {} }],
])('does not start, and says %s', async (message, settings) => {
  const config = configWith(settings);
  const given = structuredClone(config);
  expect((await failureOf(createMiddleware({ config }))).message).toMatch(message);
  expect(config).toEqual(given);
});
