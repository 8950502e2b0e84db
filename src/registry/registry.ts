import type { IncomingMessage, ServerResponse } from 'node:http';
import { Router } from 'express';
import type { Logger } from 'pino';
import type { Access } from '../access/access.js';
import type { Capabilities } from '../bridge/capabilities.js';
import type { AgentKey, Directory } from '../bridge/directory.js';
import type { Follower } from '../bridge/follower.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Store } from '../store/store.js';
import type { JsonObject } from '../util/json.js';
import { ardRoutes } from './ard/routes.js';
import { createCards } from './card/cards.js';
import { createSigner, JWKS_PATH } from './card/signing.js';
import { createCatalog, type Viewer } from './catalog.js';
import { startChanges } from './changes.js';
import { startEvidence } from './evidence/evidence.js';
import { openApiHandler } from './openapi.js';
import { browseRoutes } from './routes/browse.js';
import { createCardRoute } from './routes/card.js';
import type { Site } from './site.js';

export { newSigningKey } from './card/signing.js';

export interface RegistryOptions extends Site {
  directory: Directory;
  capabilities: Capabilities;
  access: Access;
  store: Store;
  ledger: Ledger;
  log: Logger;
  /** The parties that callers act as. Each sees its own roles, and track records from its own Service Records. */
  parties: string[];
  /** The agent whose card is also served at the root. */
  rootAgent?: AgentKey;
  /** P-256 private keys in PEM form. The first signs, and all are published. */
  signingKeys: string[];
  now?: () => number;
}

export interface Registry {
  router: Router;
  /** Answers a request for a card, and returns false for any other. It throws a refusal, as `router` does. */
  serveCard(request: IncomingMessage, response: ServerResponse): boolean;
  /** The signed card with the party's quota, in its wire form. */
  extendedCard(viewer: Viewer, agent: AgentKey): Promise<JsonObject | undefined>;
  /** Starts serving one more caller, whose party the directory must follow already. */
  follow(viewer: Viewer): Promise<void>;
  feeds: Map<string, Follower>;
  stop(): Promise<void>;
}

const withoutSlash = (url: string): string => url.replace(/\/+$/, '');

export async function startRegistry(options: RegistryOptions): Promise<Registry> {
  const { directory, capabilities, access, store, ledger, log, network, grpcUrl, rootAgent, now = Date.now } = options;
  const parties = [...new Set(options.parties)];
  const site = {
    network,
    grpcUrl,
    strictCards: options.strictCards,
    publicUrl: withoutSlash(options.publicUrl),
    gatewayUrl: withoutSlash(options.gatewayUrl),
  };
  const signer = await createSigner({ pems: options.signingKeys, publicUrl: site.publicUrl });
  const catalog = createCatalog({ directory, capabilities, parties, network, log });
  const changes = await startChanges({ catalog, store, site, log });
  const evidence = await startEvidence({ parties, ledger, store, log, now });
  const cards = createCards({ site, capabilities, signer });
  const serveCard = createCardRoute({ catalog, cards, access, rootAgent, now });

  const router = Router()
    .use((request, response, next) => serveCard(request, response) || next())
    .get(JWKS_PATH, (_request, response) => response.set('cache-control', 'max-age=300').json(signer.jwks))
    .get('/openapi.json', openApiHandler(site.publicUrl))
    .use(browseRoutes({ catalog, changes, evidence, access, capabilities, site }))
    .use(ardRoutes({ catalog, access, capabilities, site }));

  return {
    router,
    serveCard,
    async follow(viewer) {
      catalog.add(viewer);
      await evidence.follow(viewer.party);
    },
    async extendedCard(viewer, agent) {
      const { party } = viewer;
      const entry = catalog.find(viewer, agent);
      return entry && cards.extended(entry, { caller: party, quota: await evidence.quota(party, entry) });
    },
    feeds: evidence.feeds,
    async stop() {
      await Promise.all([...evidence.feeds.values()].map((feed) => feed.stop()));
      await changes.flush();
    },
  };
}
