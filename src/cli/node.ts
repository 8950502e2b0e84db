/** Runs a configuration: one server, its door, and each network's roles behind it. */
import { once, setMaxListeners } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import type { GuardOptions } from '../a2a/outbound/guard.js';
import { createListener, sendError } from '../api/app.js';
import { createFront, type Destination } from '../api/front.js';
import { keyRoutes } from '../api/keys.js';
import { createMount } from '../api/mount.js';
import { operationRoutes } from '../api/operations.js';
import { usageRoutes } from '../api/usage.js';
import { pause } from '../util/backoff.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { type Config, networkConfigs } from './config.js';
import { openConfiguredDoor } from './door.js';
import { type Network, startNetwork } from './network.js';
import { createCleanup, readCapabilities } from './resources.js';
import { takeStore } from './roles/role.js';
import { vitalsOf } from './vitals.js';

export interface NodeOptions {
  log: Logger;
  /** Looks up the hosts of webhooks, in place of the system's resolver. */
  resolve?: GuardOptions['resolve'];
  /** Another program's server takes the requests, and hands ours to `middleware`. */
  isMounted?: boolean;
}

/** Longer than the idle time of common proxies, so that they close first and never reuse a dying connection. */
const KEEP_ALIVE_MS = 75_000;
/** For calls that were waiting to get their last answer out. */
const FAREWELL_MS = 1000;

const invalid = (message: string) => new CantonA2AError('invalid', message);

export function assertServable({ registry, gateway, worker, auditor, ledger }: Config, whole: Config): void {
  const { apiKeys, anonymousParty, adminToken, oidc, server } = whole;
  const isLoopback = ['127.0.0.1', '::1', 'localhost'].includes(server.host);
  if (!registry && !gateway && !worker && !auditor) {
    throw invalid(
      `Nothing would run on the network ${ledger.network}. Add a registry, gateway, worker or auditor section.`,
    );
  }
  if ((gateway || auditor) && apiKeys.length === 0 && !adminToken && !oidc && !anonymousParty) {
    throw invalid('This does not start without authentication. Add apiKeys, oidc, or an adminToken to make keys with.');
  }
  if (anonymousParty && !isLoopback) {
    throw invalid('anonymousParty lets anyone act as that party, so it needs server.host to be 127.0.0.1.');
  }
  if (registry && !gateway && !registry.gatewayUrl) throw invalid('Cards need a gateway. Set registry.gatewayUrl.');
  if (registry && !isLoopback && !server.publicUrl) throw invalid('Cards need an address. Set server.publicUrl.');
}

function assertMountable({ server, anonymousParty }: Config): string {
  if (anonymousParty) throw invalid('anonymousParty is only for loopback, so it cannot be mounted in another server.');
  if (server.publicUrl) return server.publicUrl;
  throw invalid('Set server.publicUrl to the address that this is mounted at, such as https://example.com/a2a.');
}

async function listen(server: Server, { host, port }: Config['server']): Promise<string> {
  await once(server.listen({ host, port, backlog: 4096 }), 'listening').catch((error) => {
    throw new CantonA2AError(
      'conflict',
      `Cannot listen on ${host}:${port}. Choose another port. (${messageOf(error)})`,
    );
  });
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

async function close(server: Server): Promise<void> {
  const closed = new Promise((done) => server.close(done));
  const sweep = setInterval(() => server.closeIdleConnections(), 10);
  const patience = new AbortController();
  await Promise.race([closed, pause(FAREWELL_MS, patience.signal)]);
  patience.abort();
  clearInterval(sweep);
  server.closeAllConnections();
}

/** It starts while a ledger is down, and says so on `/readyz`. */
export async function startNode(config: Config, { log, resolve, isMounted }: NodeOptions) {
  const configs = networkConfigs(config);
  for (const each of configs) assertServable(each, config);
  const mountedUrl = isMounted ? assertMountable(config) : undefined;
  const capabilities = readCapabilities(config);
  const cleanup = createCleanup();
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const { promise: lost, resolve: onLost } = Promise.withResolvers<CantonA2AError>();

  let listener: RequestListener = (_request, response) =>
    sendError(response, new CantonA2AError('unavailable', 'This server is starting.'), log);
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => listener(request, response));
  const mount = createMount({
    listener: (request, response) => listener(request, response),
    hasRegistry: configs.some(({ registry }) => registry),
    hasRootCard: configs.some(({ registry }) => registry?.rootAgent),
    log,
  });

  async function stop(): Promise<void> {
    stopping.abort();
    await Promise.all([close(server), mount.close(FAREWELL_MS)]);
    await cleanup.run();
  }

  try {
    // A worker alone has a store of its own, so that it can share a data folder with a gateway's process.
    const isWorkerAlone = configs.every(({ registry, gateway, auditor }) => !registry && !gateway && !auditor);
    const door = await openConfiguredDoor(
      config,
      await takeStore({ config, cleanup, log, onLost }, isWorkerAlone ? 'worker-access' : 'access'),
      log,
    );
    cleanup.add(door.close);
    const localUrl = mountedUrl ?? (await listen(server, config.server));
    const url = config.server.publicUrl?.replace(/\/+$/, '') ?? localUrl;
    const { host, grpcPort: port } = config.server;
    const hasGrpc = port !== undefined && configs.some(({ gateway }) => gateway);
    const grpc = hasGrpc ? await (await import('../a2a/server/grpc.js')).listenGrpc({ host, port }) : undefined;
    if (grpc) cleanup.add(grpc.close);
    const grpcUrl = config.server.grpcUrl ?? (grpc && `${new URL(url).hostname}:${grpc.port}`);

    const networks: Network[] = [];
    for (const each of configs) {
      const { network } = each.ledger;
      const own =
        configs.length > 1 ? { url: `${url}/networks/${network}`, log: log.child({ network }) } : { url, log };
      networks.push(
        await startNetwork(
          { ...own, config: each, capabilities, cleanup, stopping: stopping.signal, onLost, grpcUrl },
          resolve,
        ),
      );
    }

    const stores = networks.flatMap(({ consumer }) => consumer?.store ?? []);
    const common = [keyRoutes(door), usageRoutes(door.journal, stores), operationRoutes(networks.map(vitalsOf))];
    const destinations = new Map<string, Destination>();
    for (const { name, routes, consumer } of networks) {
      routes.routers.push(...common);
      destinations.set(name, { listener: createListener(routes, log), welcome: (caller) => consumer?.welcome(caller) });
    }
    listener = createFront(door, destinations, log);
    grpc?.serve(
      door,
      new Map(networks.flatMap(({ name, consumer }) => (consumer?.grpc ? [[name, consumer.grpc]] : []))),
      log,
    );

    lost
      .then((err) => {
        log.error({ err }, 'stopping, as a store no longer fits what this process remembers');
        return stop();
      })
      .catch((err) => log.error({ err }, 'the stop failed'));

    return {
      url,
      localUrl,
      grpcUrl,
      middleware: mount.middleware,
      /** Resolves when every role has read all that its ledger held at the time of the call. */
      async caughtUp(): Promise<void> {
        await Promise.all(
          networks.flatMap(({ roles }) => roles.flatMap((role) => role.feeds().map((feed) => feed.sync()))),
        );
      },
      stop,
      /** Resolves if the database was lost or restored under the server, which has then begun to stop. */
      lost,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
