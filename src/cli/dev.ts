/** Everything on loopback: a ledger, two consumers, a provider with sample agents, and all three roles. */
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { newSecret } from '../access/credential.js';
import { agentPath, CARD_PATH } from '../bridge/agent-path.js';
import { startLedgerThread } from '../dev/ledger/thread.js';
import { SAMPLES, startSampleAgents } from '../dev/sample-agents.js';
import { createJsonApiLedger } from '../ledger/json-api/driver.js';
import { lockStore } from '../store/lock.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { isObject, type JsonObject } from '../util/json.js';
import { type Config, checkConfig, loadConfig } from './config.js';
import { asOwner, expose } from './exposing.js';
import { startNode } from './node.js';
import { DEV_CONFIG } from './options.js';
import { type Cleanup, createCleanup, dataFile } from './resources.js';

export interface DevOptions {
  port: number;
  grpcPort?: number;
  dataDir: string;
  ledgerUrl?: string;
  dar: string[];
  expose: { agentId: string; url: string }[];
  /** A configuration file whose settings are added to ours. */
  config?: string;
}

export type DevReport = Awaited<ReturnType<typeof startDev>>['report'];

const GENEROUS = '1000000000';
const SETTLEMENT_CAP = { amount: '1000000000', currency: 'USD' };

function writePrivate(file: string, content: unknown): void {
  writeFileSync(`${file}.new`, JSON.stringify(content, null, 2), { mode: 0o600, flush: true });
  renameSync(`${file}.new`, file);
}

function keptSecrets(dataDir: string): { adminToken: string; apiKeys: string[] } {
  const file = dataFile(dataDir, 'keys.json');
  if (!existsSync(file))
    writePrivate(file, { adminToken: newSecret('admin'), apiKeys: [newSecret('key'), newSecret('key')] });
  return JSON.parse(readFileSync(file, 'utf8'));
}

async function prepareLedger({ ledgerUrl, dataDir, dar }: DevOptions, cleanup: Cleanup, log: Logger) {
  let url = ledgerUrl;
  if (!url) {
    const embedded = await startLedgerThread({ file: dataFile(dataDir, 'ledger.db'), logLevel: log.level });
    cleanup.add(() => embedded.close());
    url = embedded.url;
  }
  const ledger = createJsonApiLedger({ url });
  try {
    for (const file of dar) await ledger.uploadDar(readFileSync(file));
    const [owner, registry, ...consumers] = await Promise.all([
      ledger.ensureParty('provider'),
      ledger.ensureParty('registry'),
      ledger.ensureParty('bank-a'),
      ledger.ensureParty('bank-b'),
    ]);
    return { url, owner, registry, consumers };
  } finally {
    await ledger.close();
  }
}

function merged(ours: JsonObject, theirs: JsonObject): JsonObject {
  const both = Object.entries(theirs).map(([key, value]) => {
    const own = ours[key];
    return [key, isObject(own) && isObject(value) ? merged(own, value) : (value ?? own)];
  });
  return { ...ours, ...Object.fromEntries(both) };
}

export async function startDev(options: DevOptions, log: Logger) {
  const cleanup = createCleanup();
  try {
    return { ...(await start({ ...options, dataDir: resolve(options.dataDir) }, cleanup, log)), stop: cleanup.run };
  } catch (error) {
    await cleanup.run();
    throw error;
  }
}

async function start(options: DevOptions, cleanup: Cleanup, log: Logger) {
  const { dataDir, port, grpcPort } = options;
  const taken = options.expose.find(({ agentId }) => Object.hasOwn(SAMPLES, agentId));
  if (taken) throw new CantonA2AError('invalid', `"${taken.agentId}" is the id of a sample agent. Choose another.`);
  cleanup.add(lockStore(dataFile(dataDir, 'dev')));
  const { adminToken, apiKeys } = keptSecrets(dataDir);
  const { url: ledgerUrl, owner, registry, consumers } = await prepareLedger(options, cleanup, log);
  const samples = await startSampleAgents();
  cleanup.add(samples.close);

  const ours = {
    // Offsets belong to one participant, and a party's id names it. So a new sandbox gets new stores.
    dataDir: join(dataDir, `participant-${owner.slice(-12)}`),
    server: { port, grpcPort },
    ledger: { url: ledgerUrl, network: options.ledgerUrl ? 'sandbox' : 'embedded' },
    adminToken,
    apiKeys: consumers.map((party, index) => ({ party, key: apiKeys[index], tier: 'dev' })),
    tiers: { dev: { perMinute: Number(GENEROUS) } },
    registry: { parties: [registry] },
    gateway: {},
    worker: { owner, progress: { firstSeconds: 0.2, everySeconds: 0 }, shutdownSeconds: 2 },
  };
  const config: Config = options.config
    ? loadConfig(options.config, (theirs) => merged(ours, theirs))
    : checkConfig(ours, dataDir);

  const known = await asOwner(config, log, async (it) => (await it.holdings()).roles.map((role) => role.agentId));
  // What the user has since changed about an agent stays as it is.
  const ifNew = <T>(agentId: string, terms: T) =>
    known.includes(agentId) ? {} : { ...terms, addConsumers: consumers, maxRequestsPerDay: GENEROUS };
  for (const agentId of Object.keys(SAMPLES)) {
    const listing = { registries: [registry], access: 'Use either API key that `canton-a2a dev` prints.' };
    const cap = agentId === 'settlement' ? SETTLEMENT_CAP : undefined;
    const terms = ifNew(agentId, { capabilities: [agentId], cap, latencyTargetMs: '1000', listing });
    await expose(config, { agentId, url: samples.urlOf(agentId), protocol: 'a2a', opaque: true, ...terms }, log);
  }
  for (const { agentId, url } of options.expose) {
    const typed = Object.keys(config.worker?.agents[agentId]?.capabilities ?? {});
    const capabilities = typed.length > 0 ? typed : undefined;
    await expose(config, { agentId, url, capabilities, ...ifNew(agentId, {}) }, log).catch((error) => {
      // Its tasks must stay readable while it is down.
      const isDown = error instanceof CantonA2AError && error.code === 'unavailable' && known.includes(agentId);
      if (!isDown)
        throw new CantonA2AError('invalid', `Cannot expose ${agentId}: ${messageOf(error)}`, { cause: error });
      log.warn({ agentId, reason: error.message }, 'the agent is down, so it stays as it was exposed before');
    });
  }

  const node = await startNode(config, { log });
  cleanup.add(node.stop);
  await node.caughtUp();
  // The other commands find the server, the keys and the ledger here.
  writePrivate(dataFile(dataDir, DEV_CONFIG), { ...config, server: { ...config.server, publicUrl: node.url } });
  const agentIds = new Set([...Object.keys(SAMPLES), ...options.expose.map(({ agentId }) => agentId), ...known]);
  const report = {
    url: node.url,
    ledgerUrl,
    ...(node.grpcUrl && { grpcUrl: node.grpcUrl }),
    adminToken,
    consumers: consumers.map((party, index) => ({ party, apiKey: apiKeys[index] })),
    agents: [...agentIds].map((agentId) => ({
      agentId,
      cardUrl: node.url + agentPath({ owner, agentId }) + CARD_PATH,
    })),
  };
  return { report, lost: node.lost };
}
