import { Router } from 'express';
import { LRUCache } from 'lru-cache';
import type { Access } from '../../access/access.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import { type Entry, keyOf } from '../../bridge/directory.js';
import { canonicalJson } from '../../util/json.js';
import { agentOf, provenanceOf } from '../agent.js';
import { audienceOf, type Catalog } from '../catalog.js';
import type { Changes } from '../changes.js';
import type { Evidence } from '../evidence/evidence.js';
import { queryReader } from '../openapi.js';
import { countValues, findAll } from '../search/search.js';
import { FACETS } from '../search/shelf.js';
import type { Site } from '../site.js';
import { summaryOf } from '../summary.js';
import { callerOf } from './caller.js';
import { type Filters, searchOf } from './filters.js';
import { limitOf, type Paging, pageOf } from './paging.js';

interface BrowseOptions {
  catalog: Catalog;
  changes: Changes;
  evidence: Evidence;
  access: Access;
  capabilities: Capabilities;
  site: Site;
}

const readSearch = queryReader<Filters & Paging>('/v1/agents');
const readCount = queryReader<Filters & { limit: number }>('/v1/facets');
const readChanges = queryReader<{ cursor?: string; pageSize: number }>('/v1/changes');

export function browseRoutes({ catalog, changes, evidence, access, capabilities, site }: BrowseOptions): Router {
  const summary = (entry: Entry, agent = agentOf(entry, capabilities)) =>
    summaryOf(entry, agent, site, catalog.isPublic(entry));

  /** A count reads every match, and every visitor of the web page asks for the same one. */
  const counts = new LRUCache<string, object>({ max: 200 });
  catalog.onChange(() => counts.size > 0 && counts.clear());

  return Router()
    .get('/v1/agents', (request, response) => {
      const view = catalog.view(callerOf(access, request, response));
      const { pageSize, pageToken, ...query } = readSearch(request);
      const { hits, next } = pageOf(view, searchOf(query), { pageSize: limitOf(pageSize), pageToken, query });
      const agents = hits.map(({ item, score }) => ({ ...summary(item.entry), score: score || undefined }));
      response.json({ agents, nextPageToken: next ?? '' });
    })

    .get('/v1/facets', (request, response) => {
      const caller = callerOf(access, request, response);
      const { limit, ...query } = readCount(request);
      const key = canonicalJson([audienceOf(caller), limit, query]);
      if (!counts.has(key)) {
        const items = findAll(catalog.view(caller), searchOf(query));
        const facets = FACETS.map((facet) => [facet, countValues(items, (item) => item.facets[facet]).slice(0, limit)]);
        counts.set(key, { total: items.length, facets: Object.fromEntries(facets) });
      }
      response.json(counts.get(key));
    })

    .get('/v1/agents/:owner/:agentId', async (request, response) => {
      const caller = callerOf(access, request, response);
      const entry = catalog.require(caller, request.params);
      const agent = agentOf(entry, capabilities);
      const party = caller?.scopes.agents?.includes(keyOf(entry)) === false ? undefined : caller?.party;
      response.json({
        ...summary(entry, agent),
        ...agent,
        provenance: provenanceOf(entry, site.network),
        quota: party && (await evidence.quota(party, entry)),
        trackRecord: party && (await evidence.trackRecord(party, entry)),
      });
    })

    .get('/v1/changes', async (request, response) => {
      const caller = callerOf(access, request, response);
      const { cursor, pageSize } = readChanges(request);
      const { agents, ...position } = await changes.after(caller, cursor, limitOf(pageSize));
      const listed = agents.map((key) => {
        const entry = catalog.find(caller, key);
        return { ...key, removed: !entry, agent: entry && summary(entry) };
      });
      response.json({ changes: listed, ...position });
    });
}
