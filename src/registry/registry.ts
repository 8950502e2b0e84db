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
import { createCards } from './card/cards.js';
import { createSigner, JWKS_PATH } from './card/signing.js';
import { createCatalog } from './catalog.js';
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
  /** Answers a request for a card, and returns false for any other. `router` does the same. */
  serveCard(request: IncomingMessage, response: ServerResponse): boolean;
  extendedCard(party: string, agent: AgentKey): Promise<JsonObject | undefined>;
  feeds: Map<string, Follower>;
  stop(): Promise<void>;
}

const withoutSlash = (url: string): string => url.replace(/\/+$/, '');

export async function startRegistry(options: RegistryOptions): Promise<Registry> {
  const { directory, capabilities, access, log, network, grpcUrl, rootAgent, now = Date.now } = options;
  const parties = [...new Set(options.parties)];
  const site = {
    network,
    grpcUrl,
    publicUrl: withoutSlash(options.publicUrl),
    gatewayUrl: withoutSlash(options.gatewayUrl),
  };
  const signer = await createSigner({ pems: options.signingKeys, publicUrl: site.publicUrl });
  const catalog = createCatalog({ directory, capabilities, parties, log });
  const cards = createCards({ site, capabilities, signer });
  const serveCard = createCardRoute({ catalog, cards, access, rootAgent, now });

  const router = Router()
    .use((request, response, next) => serveCard(request, response) || next())
    .get(JWKS_PATH, (_request, response) => response.set('cache-control', 'max-age=300').json(signer.jwks))
    .use(browseRoutes({ catalog, access, capabilities, site }));

  return {
    router,
    serveCard,
    async extendedCard(party, agent) {
      const entry = catalog.find({ party }, agent);
      return entry && cards.extended(entry, {});
    },
    feeds: new Map(),
    async stop() {},
  };
}
