/** Agents as entries of an AI Catalog (ards-project/ard-spec, section 4). */
import type { AgentKey, Entry } from '../../bridge/directory.js';
import type { Agent } from '../agent.js';
import { cardUrlOf, type Site } from '../site.js';

export const CARD_TYPE = 'application/a2a-agent-card+json';

/** The registry vouches for its own host name. A party id says nothing of a domain. */
export const publisherOf = (site: Site): string => new URL(site.publicUrl).hostname.replace(/[^a-z\d.-]/g, '-');

/** A URN segment has few characters to choose from. The escape keeps different names apart. */
const segment = (text: string): string =>
  text.replace(/[^a-zA-Z\d.-]/gu, (character) => `_${character.codePointAt(0)?.toString(16)}_`) || '_';

export const urnOf = (site: Site, ...names: string[]): string =>
  ['urn:air', publisherOf(site), ...names.map(segment)].join(':');

const identifierOf = (site: Site, { owner, agentId }: AgentKey): string => urnOf(site, ...owner.split('::'), agentId);

export function catalogEntryOf(entry: Entry, agent: Agent, site: Site) {
  // A typed skill's examples are JSON, which is no query. The schema takes two to five.
  const queries = agent.skills.flatMap((skill) => (skill.typed ? [] : skill.examples)).slice(0, 5);
  return {
    identifier: identifierOf(site, agent),
    displayName: agent.name,
    type: CARD_TYPE,
    url: cardUrlOf(site, agent),
    description: agent.description,
    tags: agent.tags,
    capabilities: agent.skills.map(({ id }) => id),
    representativeQueries: queries.length >= 2 ? queries : undefined,
    version: agent.version,
    updatedAt: entry.createdAt,
    metadata: {
      owner: agent.owner,
      agentId: agent.agentId,
      network: site.network,
      callable: agent.callable,
      ...agent.terms,
    },
  };
}
