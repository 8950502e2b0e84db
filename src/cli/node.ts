/** Runs a configuration: one HTTP server, and the roles behind it. */
import { once, setMaxListeners } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Router } from 'express';
import type { Logger } from 'pino';
import type { GuardOptions } from '../a2a/outbound/guard.js';
import { type Access, createAccess } from '../access/access.js';
import { createListener, type Routes } from '../api/app.js';
import { operationRoutes } from '../api/operations.js';
import { openApiHandler } from '../registry/openapi.js';
import { pause } from '../util/backoff.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import type { Config, Secret } from './config.js';
import { connectLedger, createCleanup, readCapabilities } from './resources.js';
import type { RunningRole } from './roles/role.js';
import { readSecret } from './secrets.js';

export interface NodeOptions {
  log: Logger;
  /** Looks up the hosts of webhooks, in place of the system's resolver. */
  resolve?: GuardOptions['resolve'];
}

export type RunningNode = Awaited<ReturnType<typeof startNode>>;

const MIN_KEY_LENGTH = 16;
/** Longer than the idle time of common proxies, so that they close first and never reuse a dying connection. */
const KEEP_ALIVE_MS = 75_000;
/** For calls that were waiting to get their last answer out. */
const FAREWELL_MS = 1000;

const invalid = (message: string) => new CantonA2AError('invalid', message);

function assertServable({ registry, gateway, worker, apiKeys, anonymousParty, server }: Config): void {
  const isLoopback = ['127.0.0.1', '::1', 'localhost'].includes(server.host);
  if (!registry && !gateway && !worker) throw invalid('Nothing would run. Add a registry, gateway or worker section.');
  if (gateway && apiKeys.length === 0 && !anonymousParty) {
    throw invalid('A gateway does not start without authentication. Add apiKeys, each with a party and a key.');
  }
  if (anonymousParty && !isLoopback) {
    throw invalid('anonymousParty lets anyone act as that party, so it needs server.host to be 127.0.0.1.');
  }
  if (registry && !gateway && !registry.gatewayUrl) throw invalid('Cards need a gateway. Set registry.gatewayUrl.');
  if (registry && !isLoopback && !server.publicUrl) throw invalid('Cards need an address. Set server.publicUrl.');
}

function accessOf({ apiKeys, adminToken, anonymousParty }: Config): Access {
  const seen = new Set<string>();
  function read(secret: Secret, setting: string): string {
    const key = readSecret(secret, setting);
    if (key.length < MIN_KEY_LENGTH || !/^[!-~]+$/.test(key)) {
      throw invalid(`${setting} must be at least ${MIN_KEY_LENGTH} ASCII characters, with no spaces.`);
    }
    if (seen.has(key)) throw invalid(`${setting} is the same as an earlier key. Each must be its own.`);
    seen.add(key);
    return key;
  }
  return createAccess({
    apiKeys: apiKeys.map(({ party, key }, index) => ({ party, key: read(key, `apiKeys.${index}.key`) })),
    adminToken: adminToken && read(adminToken, 'adminToken'),
    anonymousParty,
  });
}

/** It starts while the ledger is down, and says so on `/readyz`. */
export async function startNode(config: Config, { log, resolve }: NodeOptions) {
  assertServable(config);
  const [access, capabilities, ledger] = [accessOf(config), readCapabilities(config), connectLedger(config)];
  const cleanup = createCleanup();
  cleanup.add(() => ledger.close());
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);

  let listener: RequestListener = (_request, response) => response.writeHead(503, { 'retry-after': '1' }).end();
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => listener(request, response));

  async function stop(): Promise<void> {
    stopping.abort();
    const closed = new Promise((done) => server.close(done));
    const sweep = setInterval(() => server.closeIdleConnections(), 10);
    const patience = new AbortController();
    await Promise.race([closed, pause(FAREWELL_MS, patience.signal)]);
    patience.abort();
    clearInterval(sweep);
    server.closeAllConnections();
    await cleanup.run();
  }

  try {
    const { host, port, publicUrl } = config.server;
    await once(server.listen({ host, port, backlog: 4096 }), 'listening').catch((error) => {
      throw new CantonA2AError(
        'conflict',
        `Cannot listen on ${host}:${port}. Choose another port. (${messageOf(error)})`,
      );
    });
    const localUrl = `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
    const url = publicUrl?.replace(/\/+$/, '') ?? localUrl;
    const routes: Routes = { hot: [], routers: [] };
    const given = { config, capabilities, access, ledger, log, routes, cleanup, stopping: stopping.signal, url };

    // Each side's code is loaded only where it runs.
    const consumer =
      (config.registry || config.gateway) &&
      (await (await import('./roles/consumer.js')).startConsumerRoles(given, resolve));
    const provider =
      config.worker && (await (await import('./roles/provider.js')).startProviderRole(given, config.worker));
    const roles = [consumer?.role, provider].filter((role): role is RunningRole => role !== undefined);
    const feeds = () => roles.flatMap((role) => role.feeds());
    routes.routers.push(
      operationRoutes({
        feeds: () => feeds().map((feed) => feed.status()),
        outbox: () => roles.reduce((sum, role) => sum + role.backlog(), 0),
        jobs: () => provider?.jobs?.() ?? [],
      }),
    );
    if (!config.registry) routes.routers.push(Router().get('/openapi.json', openApiHandler(url)));
    listener = createListener(routes, log);
    return {
      url,
      localUrl,
      grpcUrl: consumer?.grpcUrl,
      /** Resolves when every role has read all that the ledger held at the time of the call. */
      caughtUp: async () => void (await Promise.all(feeds().map((feed) => feed.sync()))),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
