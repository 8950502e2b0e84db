import { AgentCard, canonicalizeAgentCard } from '@a2a-js/sdk';
import { LRUCache } from 'lru-cache';
import type { Capabilities } from '../../bridge/capabilities.js';
import type { Entry } from '../../bridge/directory.js';
import { sha256 } from '../../bridge/ids.js';
import type { JsonObject } from '../../util/json.js';
import { agentOf } from '../agent.js';
import type { Site } from '../site.js';
import type { Signer } from './signing.js';
import { wireCard } from './wire.js';

export interface SignedCard {
  body: Buffer;
  /** Weak, because signing the same card again gives other bytes. */
  etag: string;
}

export interface Cards {
  signed(entry: Entry): SignedCard;
  extended(entry: Entry, extra: JsonObject): JsonObject;
}

const CACHE_BYTES = 64 * 1024 * 1024;

export function createCards({
  site,
  capabilities,
  signer,
}: {
  site: Site;
  capabilities: Capabilities;
  signer: Signer;
}): Cards {
  const cardOf = (entry: Entry, extra?: JsonObject) => wireCard(entry, agentOf(entry, capabilities), site, extra);
  /**
   * The JS SDK's client turns an extended or strict card into its typed form, and then verifies it without
   * `securitySchemes`. So those get a second signature, over that shorter payload.
   */
  const signaturesOf = (card: JsonObject, alsoTyped = false) =>
    [card as unknown as AgentCard, ...(alsoTyped ? [AgentCard.fromJSON(card)] : [])].map((form) =>
      signer.sign(canonicalizeAgentCard(form)),
    );
  const cache = new LRUCache<Entry, SignedCard>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ body }) => body.length,
    memoMethod(entry) {
      const card = cardOf(entry);
      const signatures = signaturesOf(card, site.strictCards);
      const etag = `W/"${sha256(signer.kid + JSON.stringify(card)).slice(0, 32)}"`;
      return { body: Buffer.from(JSON.stringify({ ...card, signatures })), etag };
    },
  });
  return {
    signed: (entry) => cache.memo(entry),
    extended(entry, extra) {
      const card = cardOf(entry, extra);
      return { ...card, signatures: signaturesOf(card, true) };
    },
  };
}
