/** The networks and tiers that there are, and what they mean for a caller's scopes. */
import { CantonA2AError } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { forbidden } from './access.js';
import type { Scopes } from './scopes.js';
import { BUILT_IN_TIERS, DEFAULT_TIER, type Tier } from './tiers.js';

export type Policy = ReturnType<typeof createPolicy>;

const invalid = (message: string) => new CantonA2AError('invalid', message);

export const SELECTOR_HINT = 'Name one in the header X-Canton-Network, or with --network.';

/** The first network is the default. */
export function createPolicy(networks: [string, ...string[]], ownTiers: Record<string, Tier> = {}) {
  const tiers = new Map(Object.entries({ ...BUILT_IN_TIERS, ...ownTiers }));
  const [defaultNetwork] = networks;
  const usual = [defaultNetwork];
  const networksOf = (scopes: Scopes): string[] => scopes.networks ?? usual;

  return {
    networks,
    defaultNetwork,
    networksOf,
    /** A stored key may name a tier that has since been removed. */
    tierOf({ tier = DEFAULT_TIER }: Scopes): [string, Tier] {
      const found = tiers.get(tier);
      if (!found) throw forbidden(`This key's tier "${tier}" no longer exists.`);
      return [tier, found];
    },
    networkFor(selector: string | undefined, scopes?: Scopes): string {
      const allowed = scopes && networksOf(scopes);
      if (!selector && allowed && allowed.length > 1) {
        throw invalid(`This key has several networks: ${allowed.join(', ')}. ${SELECTOR_HINT}`);
      }
      const network = selector ?? allowed?.[0] ?? defaultNetwork;
      if (allowed && !allowed.includes(network)) {
        throw forbidden(`This key may not use the network "${excerpt(network)}". It may use: ${allowed.join(', ')}.`);
      }
      if (!networks.includes(network)) throw invalid(`There is no network "${excerpt(network)}" here.`);
      return network;
    },
    /** Refuses scopes that could never work, or whose limits could be got round. */
    check({ tier = DEFAULT_TIER, networks: named = usual, spending }: Scopes, subject: string): void {
      const stray = named.find((name) => !networks.includes(name));
      if (stray) throw invalid(`${subject}.networks has "${stray}", but the networks are: ${networks.join(', ')}.`);
      if (!tiers.has(tier)) throw invalid(`${subject}.tier must be one of: ${[...tiers.keys()].join(', ')}.`);
      if (spending && named.length > 1)
        throw invalid(`${subject}.spending is counted on one network, so give the key only one.`);
    },
  };
}
