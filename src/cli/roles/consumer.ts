/** Starts the registry, the gateway or both: the consumer's side, which shares one directory of roles. */
import { createGuard, type GuardOptions } from '../../a2a/outbound/guard.js';
import { createRequestHandler } from '../../a2a/server/handler.js';
import type { EdgeOptions } from '../../a2a/server/http-call.js';
import { createJsonRpc } from '../../a2a/server/json-rpc.js';
import { createPush } from '../../a2a/server/push.js';
import { createRest, createRestPoll } from '../../a2a/server/rest.js';
import { taskRoutes } from '../../api/tasks.js';
import { parseAgentKey } from '../../bridge/agent-path.js';
import { type Directory, startDirectory } from '../../bridge/directory.js';
import { servedParties, startGateway } from '../../bridge/gateway/gateway.js';
import type { ChangeHook } from '../../bridge/gateway/tasks.js';
import { newSigningKey, type Registry, startRegistry } from '../../registry/registry.js';
import { webPage } from '../../registry/web/page.js';
import type { Store } from '../../store/store.js';
import { repeat } from '../../util/backoff.js';
import { about } from '../about.js';
import type { Config } from '../config.js';
import { signingKeysOf } from '../secrets.js';
import { ownKey } from '../stores.js';
import { feeOptionsOf } from './fees.js';
import { startMandates } from './mandates.js';
import { type Host, takeLeases, takeStore } from './role.js';
import { createWelcome } from './welcome.js';

/** A party that first called another replica is followed here too, so that its tasks outlive that one. */
const PARTY_POLL_MS = 2000;

interface Shared {
  parties: string[];
  directory: Directory;
  store: Store;
}

async function runRegistry(host: Host, settings: NonNullable<Config['registry']>, shared: Shared): Promise<Registry> {
  const { config, capabilities, access, ledger, log, routes, cleanup, url, grpcUrl } = host;
  const { gatewayUrl = url, strictCards, rootAgent = '' } = settings;
  const registry = await startRegistry({
    ...{ ...shared, capabilities, access, ledger, log },
    ...{ network: config.ledger.network, publicUrl: url, gatewayUrl, grpcUrl, strictCards },
    rootAgent: parseAgentKey(rootAgent),
    signingKeys: signingKeysOf(settings.signingKeys, 'registry.signingKeys') ?? [
      await ownKey(config, shared.store, 'signing-key.pem', newSigningKey),
    ],
  });
  cleanup.add(registry.stop);
  routes.hot.push(registry.serveCard);
  const page = webPage({ gateway: Boolean(config.gateway), anonymous: Boolean(config.anonymousParty) });
  routes.routers.push(registry.router, page);
  return registry;
}

async function runGateway(
  host: Host,
  settings: NonNullable<Config['gateway']>,
  shared: Shared,
  { registry, resolve }: { registry?: Registry; resolve?: GuardOptions['resolve'] },
) {
  const { capabilities, access, ledger, log, routes, cleanup, stopping } = host;
  const { allowWebhooks, heartbeatSeconds } = settings;
  const leases = await takeLeases(host, shared.store);
  const guard = about('gateway.allowWebhooks', () => createGuard({ allow: allowWebhooks, resolve }));
  const push = createPush({ store: shared.store, leases, guard, log });
  cleanup.add(() => Promise.all([push.stop(), guard.close()]));
  const mandates = await startMandates(host, shared.store);
  const onChange: ChangeHook = async (tx, change) => {
    await mandates.onChange(tx, change);
    await push.onChange(tx, change);
  };
  const gateway = await startGateway({
    ...shared,
    capabilities,
    ledger,
    log,
    leases,
    settings,
    onChange,
    ...feeOptionsOf(host),
  });
  cleanup.add(gateway.stop);
  await push.resume();

  const handler = createRequestHandler({
    gateway,
    guard,
    log,
    prepare: mandates.prepare,
    extendedCard: registry?.extendedCard,
  });
  const edge: EdgeOptions = { handler, log, stopping, heartbeatMs: heartbeatSeconds * 1000 };
  routes.hot.unshift(createJsonRpc(edge), createRestPoll(edge));
  routes.routers.unshift(createRest(edge), taskRoutes({ gateway, access, stopping }), mandates.routes(gateway));
  return { gateway, edge };
}

/** The parties that the configuration says will call on this network. */
function configuredParties({ apiKeys, anonymousParty }: Config): string[] {
  const parties = apiKeys.flatMap(({ party, networks = [] }) => (networks.length > 1 ? [] : party));
  return [...new Set([...parties, ...(anonymousParty ? [anonymousParty] : [])])];
}

export async function startConsumerRoles(host: Host, resolve?: GuardOptions['resolve']) {
  const { config, ledger, log, cleanup } = host;
  const store = await takeStore(host, 'gateway');
  const parties = configuredParties(config);
  const directory = await startDirectory({
    parties: [...parties, ...(config.registry?.parties ?? [])],
    ledger,
    store,
    log,
  });
  cleanup.add(() => directory.stop());
  const shared = { parties, directory, store };
  const registry = config.registry && (await runRegistry(host, config.registry, shared));
  const { gateway, edge } =
    (config.gateway && (await runGateway(host, config.gateway, shared, { registry, resolve }))) ?? {};

  // Readiness goes by the configured parties. One that a key names later may never be ours to read.
  const feeds = [directory, registry, gateway].flatMap((part) => [...(part?.feeds.values() ?? [])]);
  const { welcome, follow } = createWelcome({ directory, registry, gateway });
  async function followServed(): Promise<void> {
    for (const party of await servedParties(store)) await follow({ party });
  }
  await followServed();
  if (store.shared)
    cleanup.add(repeat(PARTY_POLL_MS, followServed, (err) => log.debug({ err }, 'no parties were read')));
  const grpc = edge && { ...edge, welcome, rootAgent: parseAgentKey(config.registry?.rootAgent ?? '') };
  const writerFeeds = () => [...(gateway?.feeds.values() ?? [])];
  return { feeds: () => feeds, writerFeeds, backlog: () => gateway?.backlog() ?? 0, store, welcome, grpc };
}
