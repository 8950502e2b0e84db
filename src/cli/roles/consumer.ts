/** Starts the registry, the gateway or both: the consumer's side, which shares one directory of roles. */
import { existsSync, writeFileSync } from 'node:fs';
import { createGuard, type GuardOptions } from '../../a2a/outbound/guard.js';
import { createRequestHandler } from '../../a2a/server/handler.js';
import { createJsonRpc } from '../../a2a/server/json-rpc.js';
import { createPush } from '../../a2a/server/push.js';
import { createRest } from '../../a2a/server/rest.js';
import { taskRoutes } from '../../api/tasks.js';
import { parseAgentKey } from '../../bridge/agent-path.js';
import { startDirectory } from '../../bridge/directory.js';
import { type Gateway, startGateway } from '../../bridge/gateway/gateway.js';
import { newSigningKey, type Registry, startRegistry } from '../../registry/registry.js';
import { webPage } from '../../registry/web/page.js';
import type { Config } from '../config.js';
import { dataFile } from '../resources.js';
import { readSecret } from '../secrets.js';
import { GATEWAY_STORE, type Host, type RunningRole, takeStore } from './role.js';

async function signingKeysOf({ registry, dataDir }: Config): Promise<string[]> {
  if (registry?.signingKeys) return registry.signingKeys.map((key) => readSecret(key, 'registry.signingKeys'));
  const file = dataFile(dataDir, 'signing-key.pem');
  if (!existsSync(file)) writeFileSync(file, await newSigningKey(), { mode: 0o600, flush: true });
  return [readSecret({ file }, 'The signing key')];
}

export async function startConsumerRoles(host: Host, resolve?: GuardOptions['resolve']) {
  const { config, capabilities, access, ledger, log, routes, cleanup, stopping, url } = host;
  const store = await takeStore(host, GATEWAY_STORE);
  const parties = [
    ...config.apiKeys.map(({ party }) => party),
    ...(config.anonymousParty ? [config.anonymousParty] : []),
  ];
  const directory = await startDirectory({
    parties: [...parties, ...(config.registry?.parties ?? [])],
    ledger,
    store,
    log,
  });
  cleanup.add(() => directory.stop());
  const shared = { parties, directory, capabilities, ledger, store, log };
  const rootAgent = parseAgentKey(config.registry?.rootAgent ?? '');

  const { host: address, grpcPort: port } = config.server;
  const grpc =
    config.gateway && port !== undefined
      ? await (await import('../../a2a/server/grpc.js')).listenGrpc({ host: address, port, rootAgent })
      : undefined;
  if (grpc) cleanup.add(grpc.close);
  const grpcUrl = config.server.grpcUrl ?? (grpc && `${new URL(url).hostname}:${grpc.port}`);

  let registry: Registry | undefined;
  if (config.registry) {
    const site = {
      network: config.ledger.network,
      publicUrl: url,
      gatewayUrl: config.registry.gatewayUrl ?? url,
      grpcUrl,
      strictCards: config.registry.strictCards,
    };
    registry = await startRegistry({ ...shared, ...site, access, rootAgent, signingKeys: await signingKeysOf(config) });
    cleanup.add(registry.stop);
    routes.hot.push(registry.serveCard);
    const page = webPage({ gateway: Boolean(config.gateway), anonymous: Boolean(config.anonymousParty) });
    routes.routers.push(registry.router, page);
  }

  let gateway: Gateway | undefined;
  if (config.gateway) {
    const { allowWebhooks, reusedMessageIds, heartbeatSeconds } = config.gateway;
    const guard = createGuard({ allow: allowWebhooks, resolve });
    const push = createPush({ store, guard, log });
    cleanup.add(() => Promise.all([push.stop(), guard.close()]));
    gateway = await startGateway({ ...shared, reusedMessageIds, onChange: push.onChange });
    cleanup.add(gateway.stop);
    await push.resume();
    const handler = createRequestHandler({ gateway, guard, log, extendedCard: registry?.extendedCard });
    const edge = { handler, access, log, stopping, heartbeatMs: heartbeatSeconds * 1000 };
    routes.hot.unshift(createJsonRpc(edge));
    routes.routers.unshift(createRest(edge), taskRoutes({ gateway, access, stopping }));
    grpc?.serve(edge);
  }

  const role: RunningRole = {
    feeds: () => [directory, registry, gateway].flatMap((part) => [...(part?.feeds.values() ?? [])]),
    backlog: () => gateway?.backlog() ?? 0,
  };
  return { role, grpcUrl };
}
