/**
 * Two institutions that share nothing but the ledger: one runs a registry and a gateway for the consumers `a` and `b`,
 * and the other a worker. On Canton they are on two participants. Authentication is on everywhere.
 */
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import request from 'supertest';
import { newSecret } from '../../src/access/credential.js';
import { agentPath, CARD_PATH } from '../../src/bridge/agent-path.js';
import { loadConfig } from '../../src/cli/config.js';
import { asOwner, expose } from '../../src/cli/exposing.js';
import { startNode } from '../../src/cli/node.js';
import { runCli, startCli } from './cli.js';
import { stateOf, stockClient } from './client.js';
import { dropDatabase, newDatabase } from './database.js';
import { ADMIN_USER, startTestLedger } from './ledger.js';
import { startStockAgent } from './stock-agent.js';
import { eventually } from './wait.js';

const log = pino({ level: process.env.TEST_LOG ?? 'error' });

/**
 * With `processes`, each side is a `canton-a2a serve` of its own. `configure(configs, parties)` may change the two
 * configurations, `configs.gateway` and `configs.worker`, before the start. `resolve` looks up webhook hosts.
 * With `postgres`, each side keeps its stores there, and `start` runs any further configuration as a replica.
 */
export async function startWorld({
  processes = false,
  configure = (_configs, _parties) => {},
  resolve = undefined,
  postgres = Boolean(process.env.TEST_ON_POSTGRES),
} = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'canton-a2a-world-'));
  const ledgers = await startTestLedger();
  const { consumer: near, provider: far } = ledgers;
  const [owner, auditor, registry, ...consumers] = await Promise.all([
    far.createActor('provider'),
    far.createActor('auditor'),
    ...['registry', 'bank-a', 'bank-b'].map((name) => near.createActor(name)),
  ]);
  const [a, b] = consumers.map((consumer) => ({ ...consumer, key: newSecret('key') }));
  const gatewayUser = await near.createUser('gateway', { actAs: [a.party, b.party], readAs: [registry.party] });
  const adminToken = newSecret('admin');
  const common = (side) => ({
    dataDir: side,
    logLevel: log.level,
    adminToken,
    server: { port: 0 },
    ...(postgres && { database: newDatabase(2) }),
  });
  const configs = {
    gateway: {
      ...common('gateway'),
      ledger: { url: near.url, oauth: near.oauth(gatewayUser) },
      apiKeys: [a, b].map(({ party, key }) => ({ party, key, tier: 'test' })),
      tiers: { test: { perMinute: 1e9 } },
      registry: { parties: [registry.party] },
      gateway: {},
    },
    worker: {
      ...common('worker'),
      ledger: { url: far.url, oauth: owner.oauth, admin: { oauth: far.oauth(ADMIN_USER) } },
      worker: {
        owner: owner.party,
        progress: { firstSeconds: 0.1, everySeconds: 0 },
        shutdownSeconds: 0.2,
        agents: {},
      },
    },
  };
  await configure(configs, { owner, auditor, registry, a, b });
  const fileOf = (side) => join(folder, `${side}.json`);
  const nodes = {};
  const agents = [];

  async function start(side) {
    await writeFile(fileOf(side), JSON.stringify(configs[side]));
    const node = await (processes
      ? startCli(['serve', '--config', fileOf(side)])
      : startNode(loadConfig(fileOf(side)), { log, resolve }));
    nodes[side] = node;
    configs[side].server.port = Number(new URL(node.localUrl).port);
    await writeFile(fileOf(side), JSON.stringify(configs[side]));
    await eventually(async () => (await request(node.localUrl).get('/readyz')).ok);
  }
  await Promise.all([start('gateway'), start('worker')]);

  /** A request to the gateway's server, as a consumer or with no credentials. */
  const http = (method, path, caller = a) =>
    request(nodes.gateway.localUrl)
      [method](path)
      .set({ 'a2a-version': '1.0', ...(caller && { authorization: `Bearer ${caller.key}` }) });

  function agentNamed(agentId) {
    const path = agentPath({ owner: owner.party, agentId });
    const cardUrl = nodes.gateway.url + path + CARD_PATH;
    return {
      agentId,
      path,
      cardUrl,
      client: ({ as = a, ...options } = {}) => stockClient(cardUrl, { key: as.key, ...options }),
      /** Resolves to the HTTP response. */
      rpc: (method, params, caller = a) => http('post', path, caller).send({ jsonrpc: '2.0', id: 1, method, params }),
      card: (caller = a) => http('get', path + CARD_PATH, caller),
    };
  }

  /** Offers the agent to both consumers, and resolves once their gateway knows it. `terms` is an `Exposure`. */
  async function exposeAgent(agentId, url, terms = {}) {
    const exposure = { agentId, url, addConsumers: [a.party, b.party], maxRequestsPerDay: '1000000000', ...terms };
    const { roles } = await expose(loadConfig(fileOf('worker')), exposure, log);
    const agent = agentNamed(agentId);
    for (const consumer of [a, b].filter(({ party }) => exposure.addConsumers.includes(party))) {
      const role = roles.find(({ observers }) => observers.includes(consumer.party));
      await eventually(async () => (await agent.card(consumer)).text.includes(role.contractId));
    }
    return { ...agent, party: roles[0].agent };
  }

  return {
    ledgers,
    owner,
    auditor,
    registry,
    a,
    b,
    adminToken,
    folder,
    configs,
    fileOf,
    start,
    /** By side: `url`, and for processes `pid` and `stderr()`. */
    nodes,
    http,
    agent: agentNamed,
    expose: exposeAgent,
    /** Starts an agent on the stock SDK, and exposes it. `upstream` is what `startStockAgent` gives. */
    async host(agentId, options = {}, terms = {}) {
      const upstream = await startStockAgent(options);
      agents.push(upstream);
      return { ...(await exposeAgent(agentId, upstream.url, terms)), upstream };
    },
    asOwner: (work) => asOwner(loadConfig(fileOf('worker')), log, work),
    admin: (side, method, path) =>
      request(nodes[side].localUrl)[method](path).set('authorization', `Bearer ${adminToken}`),
    cli: (side, ...args) => runCli([...args, '--config', fileOf(side)]),
    /** Resolves to the task, with its timeline, once it is in this state, such as `COMPLETED`. */
    reaches: (id, state, caller = a) =>
      eventually(
        async () => (await http('get', `/v1/tasks/${id}`, caller)).body,
        (task) => task.status && stateOf(task) === state,
      ),
    /** `signal` is for processes. `wipe` loses the side's data folder. Changes to `configs` take effect. */
    async restart(side, { signal = 'SIGTERM', wipe = false, whileDown = async () => {} } = {}) {
      await nodes[side].stop(signal);
      await whileDown();
      if (wipe) await rm(join(folder, side), { recursive: true, force: true });
      if (wipe && postgres) await dropDatabase(configs[side].database);
      await start(side);
    },
    async close() {
      await Promise.all(Object.values(nodes).map((node) => node.stop()));
      await Promise.all(agents.map((agent) => agent.close()));
      await ledgers.close();
      await rm(folder, { recursive: true });
    },
  };
}
