/** Gateways, registries and workers as processes, each behind links of its own, around one ledger and the agents. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { newSecret } from '../../src/access/credential.js';
import { loadConfig } from '../../src/cli/config.js';
import { asOwner, expose } from '../../src/cli/exposing.js';
import { ADMIN_USER, onCanton, startTestLedger } from '../support/ledger.js';
import { postgresDatabases, sqliteDatabases } from './databases.js';
import { startLink } from './link.js';
import { until } from './patience.js';
import { agentsWith, CONSUMERS } from './plan.js';
import { supervise } from './replica.js';
import { startUpstream } from './upstream.js';

/** Each token claims to last an hour, so that the ledger refuses it in the middle of the work. */
const TOKEN_LIFE = { seconds: onCanton ? 30 : 6, claimed: 3600 };

const log = pino({ level: 'error' });

export const isReady = ({ url }) =>
  fetch(`${url()}/readyz`).then(
    ({ ok }) => ok,
    () => false,
  );

/** `defer(close)` is told how to end each thing that is started. */
export async function startCluster({ folder, databaseUrl, replicas, history, defer }) {
  const keep = (thing) => defer(() => thing.close()) ?? thing;
  const ledgers = keep(await startTestLedger());
  const databases = keep(databaseUrl ? await postgresDatabases(databaseUrl) : sqliteDatabases());
  const { consumer: near, provider: far } = ledgers;
  const owner = await far.createActor('provider');
  const consumers = await Promise.all(
    CONSUMERS.map(async (id) => {
      const keys = { key: newSecret('key'), budgetKey: newSecret('key') };
      return { id, ...keys, ...(await near.createActor(`bank-${id}`)) };
    }),
  );
  const bankUser = await near.createUser('gateway', { actAs: consumers.map(({ party }) => party) });
  const adminToken = newSecret('admin');
  const agents = agentsWith(history.limits);
  for (const [id, agent] of Object.entries(agents)) agent.upstream = keep(await startUpstream(id, history.runs));

  function writeConfig(name, config) {
    const file = join(folder, `${name}.json`);
    writeFileSync(file, JSON.stringify({ dataDir: name, adminToken, server: { port: 0 }, ...config }));
    return file;
  }

  // The owner has a store of its own: the workers know each agent from their configuration, even after losing theirs.
  const ownersConfig = loadConfig(
    writeConfig('owner', {
      ledger: { url: far.url, oauth: owner.oauth, admin: { oauth: far.oauth(ADMIN_USER) } },
      worker: { owner: owner.party },
    }),
  );
  async function offer(agentId) {
    const { upstream, terms, consumers: ids = CONSUMERS } = agents[agentId];
    const addConsumers = consumers.filter(({ id }) => ids.includes(id)).map(({ party }) => party);
    const exposure = { agentId, url: upstream.url, opaque: true, addConsumers, maxRequestsPerDay: '1000000000' };
    agents[agentId].party = (await expose(ownersConfig, { ...exposure, ...terms }, log)).roles[0].agent;
  }
  for (const agentId of Object.keys(agents)) await offer(agentId);

  const spending = { currency: 'USD', perDay: String(history.limits.spendingPerDay) };
  const access = {
    apiKeys: consumers.flatMap(({ party, key, budgetKey }) => [
      { party, key, tier: 'test' },
      { party, key: budgetKey, tier: 'test', spending },
    ]),
    tiers: { test: { perMinute: 1e9 } },
  };
  const linkTo = async (url) => keep(await startLink(() => url));

  async function workerSettings(links) {
    const settings = {};
    for (const [id, agent] of Object.entries(agents)) {
      const link = await linkTo(agent.upstream.url);
      links.agents.push(link);
      settings[id] = { party: agent.party, url: link.to(), protocol: 'a2a', ...agent.settings };
    }
    const progress = { firstSeconds: 0.1, everySeconds: 0.1 };
    return { worker: { owner: owner.party, progress, shutdownSeconds: 0.2, agents: settings } };
  }

  const roles = {};

  async function startReplica(role, number) {
    const name = `${role}-${number}`;
    const [participant, user] = role === 'worker' ? [far, owner.userId] : [near, bankUser];
    const oauth = participant.oauth(user, TOKEN_LIFE.seconds, TOKEN_LIFE.claimed);
    const links = {
      ledger: await linkTo(participant.url),
      login: await linkTo(oauth.tokenUrl),
      database: databaseUrl && (await linkTo(databaseUrl)),
      agents: [],
    };
    const file = writeConfig(name, {
      ledger: { url: links.ledger.to(), oauth: { ...oauth, tokenUrl: links.login.to(oauth.tokenUrl) } },
      database: databases.settings(role, links.database),
      ...(role === 'worker'
        ? await workerSettings(links)
        : { ...access, [role]: role === 'registry' ? { gatewayUrl: roles.gateway[0].links.callers.to() } : {} }),
    });
    const replica = keep(supervise(file, join(folder, `${name}.log`)));
    links.callers = keep(await startLink(replica.url));
    return { ...replica, name, dataDir: join(folder, name), links };
  }

  for (const role of ['gateway', 'registry', 'worker']) {
    roles[role] = await Promise.all(Array.from({ length: replicas }, (_, index) => startReplica(role, index + 1)));
  }
  const all = Object.values(roles).flat();
  for (const replica of all) await until(() => isReady(replica));

  return {
    ledgers,
    databases,
    owner,
    consumers,
    adminToken,
    roles,
    all,
    offer,
    asOwner: (work) => asOwner(ownersConfig, log, work),
  };
}
