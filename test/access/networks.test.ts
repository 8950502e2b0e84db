/** One gateway and one worker process, each on two ledgers. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stateOf, stockClient, textsOf } from '../support/client.js';
import { ADMIN_USER, onCanton, startTestLedger } from '../support/ledger.js';
import { startStockAgent } from '../support/stock-agent.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { createKey } from './support.js';

describe.skipIf(onCanton)('two networks', () => {
  let world;
  let second;
  let bank;
  let upstream;
  let main;
  const onSecond = { key: 'a-key-for-the-second-network' };
  const agentsOf = (caller, path = '/v1/agents') => world.http('get', path, caller);
  const cardUrl = async () => (await agentsOf(onSecond)).body.agents[0]?.cardUrl;

  beforeAll(async () => {
    second = await startTestLedger();
    upstream = await startStockAgent({ execute: (turn) => turn.complete('second') });
    const { provider: node } = second;
    const owner = await node.createActor('provider');
    bank = await node.createActor('bank');
    function configure({ gateway, worker }) {
      gateway.server.grpcPort = 0;
      gateway.networks = { testnet: { ledger: { url: node.url, oauth: bank.oauth }, registry: null, gateway: null } };
      gateway.apiKeys.push({ ...onSecond, party: bank.party, networks: ['testnet'], tier: 'test' });
      const ledger = { url: node.url, oauth: owner.oauth, admin: { oauth: node.oauth(ADMIN_USER) } };
      worker.networks = { testnet: { ledger, worker: { owner: owner.party, shutdownSeconds: 0 } } };
    }
    world = await startWorld({ configure });
    main = await world.host('mine', { execute: (turn) => turn.complete('main') });
    const expose = (...flags) =>
      world.cli('worker', 'expose', upstream.url, '--id', 'mine', '--consumer', bank.party, ...flags);
    expect((await expose()).stderr).toMatch(/--network with one of: canton, testnet/);
    expect((await expose('--network', 'testnet')).code).toBe(0);
    await eventually(cardUrl);
  });
  afterAll(async () => {
    await world?.close();
    await Promise.all([second.close(), upstream.close()]);
  });

  it('take a key to its only network, and keep their tasks apart', async () => {
    const task = await (await stockClient(await cardUrl(), onSecond)).send('hi');
    expect(textsOf(task.artifacts[0])).toEqual(['second']);
    expect(textsOf((await (await main.client()).send('hi')).artifacts[0])).toEqual(['main']);
    await world.http('get', `/v1/tasks/${task.id}`, onSecond).expect(200);
    await world.http('get', `/v1/tasks/${task.id}`).expect(404);
    await world.http('get', `/networks/testnet/v1/tasks/${task.id}`).expect(403);
    expect((await world.cli('gateway', 'send', 'mine', 'hi', '--network', 'testnet')).stdout).toMatch(/^second/);
  });

  it('ask a key with several to choose, in any of three ways that agree', async () => {
    const key = await createKey(world, { party: bank.party, networks: ['canton', 'testnet'] });
    expect((await agentsOf(key).expect(400)).body.error.message).toMatch(/several networks: canton, testnet/);
    const ways = [
      agentsOf(key).set('x-canton-network', 'testnet'),
      agentsOf(key, '/v1/agents?network=testnet'),
      agentsOf(key, '/networks/testnet/v1/agents'),
    ];
    for (const { body } of await Promise.all(ways)) expect(body.agents).toMatchObject([{ network: 'testnet' }]);
    await agentsOf(key, '/networks/testnet/v1/agents').set('x-canton-network', 'canton').expect(400);
    await agentsOf(key, '/networks/testnet/v1/tasks?network=canton').expect(400);
    await agentsOf(key, '/v1/tasks?network=mars').expect(404);
    await agentsOf(null, '/networks/mars/v1/agents').expect(404);
    // A card's addresses name its network, so a stock client needs nothing more.
    for (const binding of ['JSONRPC', 'HTTP+JSON', 'GRPC']) {
      expect(stateOf(await (await stockClient(await cardUrl(), { ...key, binding })).send('hi'))).toBe('COMPLETED');
    }
  });

  it('make the admin name one', async () => {
    for (const path of ['/v1/admin/tasks', '/V1/Admin/Tasks', '/v1/admin/ledger/parties']) {
      expect((await world.admin('gateway', 'get', path).expect(400)).body.error.message).toMatch(/needs a network/);
    }
    await world.admin('gateway', 'get', '/v1/admin/tasks?network=testnet').expect(200);
  });

  it('go on alone while the other is down, even through a restart', async () => {
    const client = await stockClient(await cardUrl(), onSecond);
    let waiting;
    await second.restart(async () => {
      waiting = await client.start('later');
      await Promise.all([world.restart('gateway'), world.restart('worker')]);
      expect(stateOf(await (await main.client()).send('meanwhile'))).toBe('COMPLETED');
      const { body } = await world.http('get', '/readyz').expect(200);
      expect(body.networks).toEqual({ canton: 'ready', testnet: 'catching-up' });
    });
    await world.reaches(waiting.id, 'COMPLETED', onSecond);
  });
});
