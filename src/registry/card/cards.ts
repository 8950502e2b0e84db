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
  const cache = new LRUCache<Entry, SignedCard>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ body }) => body.length,
    memoMethod(entry) {
      const card = cardOf(entry);
      const signatures = [signer.sign(canonicalizeAgentCard(card as unknown as AgentCard))];
      const etag = `W/"${sha256(signer.kid + JSON.stringify(card)).slice(0, 32)}"`;
      return { body: Buffer.from(JSON.stringify({ ...card, signatures })), etag };
    },
  });
  return {
    signed: (entry) => cache.memo(entry),
    extended(entry, extra) {
      const card = cardOf(entry, extra);
      // The JS SDK verifies the extended card in its typed form, and leaves `securitySchemes` out of that one's payload.
      const forms = [card as unknown as AgentCard, AgentCard.fromJSON(card)];
      return { ...card, signatures: forms.map((form) => signer.sign(canonicalizeAgentCard(form))) };
    },
  };
}
