import { Router } from 'express';
import type { Access } from '../../access/access.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import { agentOf } from '../agent.js';
import type { Catalog } from '../catalog.js';
import { cardUrlOf, type Site } from '../site.js';
import { callerOf } from './caller.js';
import { pageOf } from './paging.js';

export function browseRoutes({
  catalog,
  access,
  capabilities,
  site,
}: {
  catalog: Catalog;
  access: Access;
  capabilities: Capabilities;
  site: Site;
}): Router {
  return Router().get('/v1/agents', (request, response) => {
    const view = catalog.view(callerOf(access, request, response));
    const { q, pageToken } = request.query as Record<string, string>;
    const { hits, next } = pageOf(view, { text: q }, { pageSize: 50, pageToken, query: { q } });
    const agents = hits.map(({ item }) => ({
      ...agentOf(item.entry, capabilities),
      cardUrl: cardUrlOf(site, item.entry),
    }));
    response.json({ agents, nextPageToken: next ?? '' });
  });
}
