import type { Entry } from '../bridge/directory.js';
import { type Agent, accessOf } from './agent.js';
import { cardUrlOf, detailUrlOf, interfaceUrlOf, type Site } from './site.js';

/** An agent as lists and the change feed show it. */
export const summaryOf = (entry: Entry, agent: Agent, site: Site, isPublic: boolean) => ({
  owner: agent.owner,
  agentId: agent.agentId,
  name: agent.name,
  description: agent.description,
  version: agent.version,
  network: site.network,
  cardUrl: cardUrlOf(site, agent),
  interfaceUrl: interfaceUrlOf(site, agent),
  detailUrl: detailUrlOf(site, agent),
  callable: agent.callable,
  public: isPublic,
  access: accessOf(entry),
  tags: agent.tags,
  skills: agent.skills.map(({ id, name }) => ({ id, name })),
  terms: agent.terms,
  updatedAt: entry.createdAt,
});
