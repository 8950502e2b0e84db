/** The whole product against /openapi.json. The other tests here hold every registry reply to it. */
import { verifyAgentCardSignature } from '@a2a-js/sdk';
import { importJWK } from 'jose';
import { afterAll, expect, test, vi } from 'vitest';
import { checkoutRoutes } from '../../src/api/checkouts.js';
import { jobRoutes } from '../../src/api/jobs.js';
import { keyRoutes } from '../../src/api/keys.js';
import { ledgerAdminRoutes } from '../../src/api/ledger-admin.js';
import { operationRoutes } from '../../src/api/operations.js';
import { taskRoutes } from '../../src/api/tasks.js';
import { traceRoutes } from '../../src/api/traces.js';
import { usageRoutes } from '../../src/api/usage.js';
import { watchRoutes } from '../../src/api/watch.js';
import { readSchema } from '../../src/util/schemas.js';
import { startWorld } from '../support/world.js';
import { expectDescribed, expectSchema } from './described.js';
import { detailPath, paramsOf, registryWith } from './support.js';

const world = await startWorld();
afterAll(world.close);

const routesOf = ({ stack }) =>
  stack.flatMap(({ route, handle }) => {
    if (!route) return handle.stack ? routesOf(handle) : [];
    const methods = Object.keys(route.methods);
    return [route.path]
      .flat()
      .flatMap((path) => methods.map((method) => `${method} ${path.replace(/:(\w+)/g, '{$1}')}`));
  });

test('the description has exactly the routes that are served, and no link to another file', async () => {
  const { registry, get, url } = await registryWith();
  const { body: api, text } = await get('/openapi.json');
  const routers = [registry.router, taskRoutes({}), jobRoutes({ worker: {} }), operationRoutes({})];
  routers.push(
    watchRoutes({}),
    traceRoutes({}),
    ledgerAdminRoutes({}),
    keyRoutes({}),
    usageRoutes(),
    checkoutRoutes({}),
  );
  const cards = ['get /.well-known/agent-card.json', 'get /agents/{owner}/{agentId}/.well-known/agent-card.json'];
  const described = Object.entries(api.paths).flatMap(([path, all]) =>
    Object.keys(all).flatMap((one) => (one === 'parameters' ? [] : `${one} ${path}`)),
  );
  expect(described.sort()).toEqual([...routers.flatMap(routesOf), ...cards].sort());
  const { scopes } = readSchema('config.schema.json').$defs;
  expect(Object.keys(api.components.schemas.Scopes.properties)).toEqual(Object.keys(scopes.properties));
  expect(api.servers).toEqual([{ url }]);
  for (const [, target] of text.matchAll(/"\$ref":"([^"]*)"/g)) expect({ '#': api }).toHaveProperty(target.split('/'));
});

async function call(pending, status) {
  const response = await pending;
  expectDescribed(pending.method, pending.url, response);
  expect(response.status).toBe(status);
  return response.body;
}

test('task, admin and operations replies fit it, and the verdicts reach the track record', async () => {
  const { http, admin, b } = world;
  const agent = await world.host('echo');
  const client = await agent.client();
  const [good, bad] = [`/v1/tasks/${(await client.send('one')).id}`, `/v1/tasks/${(await client.send('two')).id}`];

  await call(http('post', `${good}/confirm`), 200);
  await call(http('post', `${bad}/dispute`).send({}), 400);
  await call(http('post', `${bad}/dispute`).send({ reason: 'Wrong.' }), 200);
  await call(http('post', `${bad}/confirm`), 409);
  await call(http('post', `${good}/cancel`), 409);
  await call(http('get', good), 200);
  await call(http('get', good, b), 404);
  await call(http('get', good, null), 401);
  expect((await call(http('get', '/v1/tasks'), 200)).tasks).toHaveLength(2);
  await call(admin('gateway', 'get', '/v1/admin/tasks'), 200);
  await call(admin('worker', 'get', '/v1/admin/jobs'), 200);
  await call(admin('worker', 'get', good.replace('tasks', 'admin/jobs')), 200);
  await call(admin('worker', 'post', '/v1/admin/jobs/missing/release'), 404);
  for (const path of ['/healthz', '/readyz', '/metrics']) await call(http('get', path, null), 200);

  await expect
    .poll(() => call(http('get', detailPath('echo', world.owner.party)), 200), { timeout: 30_000 })
    .toMatchObject({
      quota: { used: '2' },
      trackRecord: { records: 2, attested: { count: 1 }, disputed: { count: 1 } },
    });
});

test('replies about keys, refusals, the audit log and usage fit it', async () => {
  const { http, a, b } = world;
  const admin = (method, path) => world.admin('gateway', method, `/v1/admin${path}`);
  const asked = { party: a.party, subject: 'desk', tier: 'free', expiresAt: '2099-01-01T00:00:00Z' };
  expectSchema({ $ref: '#/components/schemas/NewKey' }, asked);
  const { id } = await call(admin('post', '/keys').send(asked), 201);
  const key = await call(admin('post', `/keys/${id}/rotate`), 200);
  await call(http('get', '/v1/admin/keys', key), 403);
  await call(http('get', '/v1/tasks', key).set('x-canton-as', b.party), 403);
  await Promise.all(Array.from({ length: 60 }, () => http('get', '/v1/tasks', key)));
  expect((await call(http('get', '/v1/tasks', key), 429)).error).toMatchObject({ tier: 'free', limit: 60 });
  await call(http('post', '/search', key).send({ query: { text: 'echo' } }), 429);
  await call(admin('post', `/keys/${id}/revoke`), 200);
  await call(admin('post', '/keys/missing/revoke'), 404);
  for (const path of ['/keys', '/audit', '/usage', '/usage?groupBy=subject']) await call(admin('get', path), 200);
});

test.each(['JSONRPC', 'HTTP+JSON'])('the stock client verifies the extended card over %s', async (binding) => {
  vi.spyOn(console, 'debug').mockImplementation(() => {});
  const { sdk, options } = await (await world.host(`extended-${binding.length}`)).client({ binding });
  const { keys } = (await world.http('get', '/.well-known/jwks.json')).body;
  const verify = verifyAgentCardSignature(() => importJWK(keys[0]));
  expect(paramsOf(await sdk.getAgentCard(options(), verify)).caller).toBe(world.a.party);
});
