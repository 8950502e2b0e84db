/** The configuration file, in the form of `schemas/config.schema.json`. */
import { dirname, join, resolve } from 'node:path';
import type { KeySettings } from '../access/keys.js';
import type { OidcSettings } from '../access/oidc.js';
import type { Tier } from '../access/tiers.js';
import type { GatewayOptions } from '../bridge/gateway/gateway.js';
import type { Upstream } from '../bridge/upstream.js';
import type { AgentSettings, Pace } from '../bridge/worker/agent.js';
import { CantonA2AError } from '../util/errors.js';
import { isObject, type JsonObject } from '../util/json.js';
import { schemaCheck } from '../util/schemas.js';
import type { ClientCredentials } from '../util/tokens.js';
import { readDataFile } from './files.js';

export type Secret = string | { env: string } | { file: string };

export interface Login {
  token?: Secret;
  oauth?: Omit<ClientCredentials, 'clientSecret'> & { clientSecret: Secret };
}

export type TlsConfig = { ca?: Secret; cert?: Secret; key?: Secret };

export interface AgentConfig extends Login, Partial<AgentSettings> {
  url?: string;
  party?: string;
  protocol?: 'a2a' | 'mcp';
  apiKey?: Secret;
  apiKeyHeader?: string;
  origins?: string[];
  /** An agent that runs in this process. The package's API sets it, and no file can. */
  upstream?: Upstream;
  tls?: TlsConfig;
}

export interface WorkerConfig {
  owner: string;
  progress: Pace;
  shutdownSeconds: number;
  agents: Record<string, AgentConfig>;
  fees?: JsonObject;
}

/** What each network has of its own. */
interface NetworkConfig {
  ledger: Login & { url: string; api?: 'v1' | 'v2'; network: string; tls?: TlsConfig; admin?: Login };
  registry?: {
    parties: string[];
    gatewayUrl?: string;
    rootAgent?: string;
    strictCards?: boolean;
    signingKeys?: Secret[];
  };
  gateway?: GatewayOptions['settings'] & {
    allowWebhooks: string[];
    heartbeatSeconds: number;
    mandates?: JsonObject;
    fees?: JsonObject;
  };
  worker?: WorkerConfig;
  auditor?: JsonObject;
}

export interface Config extends NetworkConfig {
  dataDir: string;
  database?: { url: Secret; prefix: string; leaseSeconds: number };
  /** Set on the configuration of a network that is not the default one. */
  furtherNetwork?: string;
  logLevel: string;
  server: { host: string; port: number; publicUrl?: string; grpcPort?: number; grpcUrl?: string };
  networks: Record<string, NetworkConfig>;
  adminToken?: Secret;
  apiKeys: (KeySettings & { id?: string; key: Secret })[];
  anonymousParty?: string;
  tiers?: Record<string, Tier>;
  oidc?: OidcSettings;
  capabilities: string[];
}

const checkSchema = schemaCheck<Config>('config.schema.json');
export const checkName = schemaCheck<string>('config.schema.json', 'name');
export const checkParty = schemaCheck<string>('config.schema.json', 'party');

const SECRET_KEYS = new Set([
  'token',
  'clientSecret',
  'adminToken',
  'key',
  'apiKey',
  'signingKeys',
  'ca',
  'cert',
  'url',
]);

/** Stops at `capabilities`, where a mapping's data may have fields of any name. */
function resolveSecretFiles(node: unknown, folder: string, isSecret = false): void {
  if (isSecret && isObject(node) && typeof node.file === 'string') node.file = resolve(folder, node.file);
  if (typeof node !== 'object' || node === null) return;
  for (const [key, child] of Object.entries(node)) {
    if (key !== 'capabilities')
      resolveSecretFiles(child, folder, Array.isArray(node) ? isSecret : SECRET_KEYS.has(key));
  }
}

/** Fills in the defaults, and makes every path absolute. */
export function checkConfig(given: unknown, folder: string): Config {
  // In YAML, a heading with nothing under it is null.
  const others = isObject(given) && isObject(given.networks) ? Object.values(given.networks) : [];
  for (const network of [given, ...others].filter(isObject)) {
    for (const role of ['registry', 'gateway']) if (network[role] === null) network[role] = {};
  }
  const config = checkSchema(given, 'config');
  const names = [config.ledger.network, ...Object.keys(config.networks)];
  // Each has a folder, and some file systems ignore letter case.
  if (new Set(names.map((name) => name.toLowerCase())).size < names.length) {
    throw new CantonA2AError('invalid', `Each network needs a name of its own, but they are: ${names.join(', ')}.`);
  }
  config.dataDir = resolve(folder, config.dataDir);
  config.capabilities = config.capabilities.map((path) => resolve(folder, path));
  resolveSecretFiles(config, folder);
  return config;
}

/** `complete` lets `dev` put its own settings around the file's. */
export function loadConfig(path: string, complete = (content: JsonObject) => content): Config {
  const content = readDataFile(path);
  try {
    return checkConfig(isObject(content) ? complete(content) : content, dirname(path));
  } catch (error) {
    throw error instanceof CantonA2AError ? new CantonA2AError('invalid', `${path}: ${error.message}`) : error;
  }
}

/** One for each network, the default first, as if it were the only one. */
export function networkConfigs(config: Config): Config[] {
  const {
    ledger,
    registry: _registry,
    gateway: _gateway,
    worker: _worker,
    auditor: _auditor,
    anonymousParty: _anonymous,
    ...common
  } = config;
  const keysOn = (name: string) => config.apiKeys.filter(({ networks = [ledger.network] }) => networks.includes(name));
  const others = Object.entries(config.networks).map(([network, own]) => ({
    ...common,
    ...own,
    ledger: { ...own.ledger, network },
    dataDir: join(config.dataDir, 'networks', network),
    furtherNetwork: network,
    apiKeys: keysOn(network),
  }));
  return [{ ...config, apiKeys: keysOn(ledger.network) }, ...others];
}
