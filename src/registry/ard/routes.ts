/** Agentic Resource Discovery: the catalog, and the search, explore and list routes of its section 7. */
import { type ErrorRequestHandler, type Request, type Response, Router } from 'express';
import type { Access } from '../../access/access.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import { CantonA2AError } from '../../util/errors.js';
import { parseExactJson } from '../../util/json.js';
import { readBody, setStatus } from '../../util/serve.js';
import { STATUSES } from '../../util/statuses.js';
import { agentOf } from '../agent.js';
import type { Catalog } from '../catalog.js';
import { componentCheck, queryReader } from '../openapi.js';
import { callerOf } from '../routes/caller.js';
import { limitOf, type Paging, pageOf } from '../routes/paging.js';
import { countValues, findAll, type Hit } from '../search/search.js';
import type { Site } from '../site.js';
import { catalogEntryOf, publisherOf, urnOf } from './entry.js';
import { fieldOf, orderOf, type Query, searchOfFilter, searchOfQuery } from './query.js';

interface ArdOptions {
  catalog: Catalog;
  access: Access;
  capabilities: Capabilities;
  site: Site;
}

interface Explore {
  query?: Query;
  resultType: { facets: { field: string; limit: number; minCount: number }[] };
}

const CATALOG_PATH = '/.well-known/ai-catalog.json';
const CATALOG_PAGE_SIZE = 500;

const readCatalog = queryReader<{ pageToken?: string }>(CATALOG_PATH);
const readList = queryReader<Paging & { filter?: string; orderBy?: string }>('/agents');
const checkSearch = componentCheck<Paging & { query: Query }>('ArdSearch');
const checkExplore = componentCheck<Explore>('ArdExplore');

const readJson = async (request: Request, response: Response) => parseExactJson(await readBody(request, response));

/** ARD has its own form of error (appendix B). */
const answerError: ErrorRequestHandler = (error, _request, response, next) => {
  if (!(error instanceof CantonA2AError)) return next(error);
  const { http, name } = STATUSES[error.code];
  setStatus(response, http);
  response.json({ errorCode: name, message: error.message });
};

export function ardRoutes({ catalog, access, capabilities, site }: ArdOptions): Router {
  const viewOf = (request: Request, response: Response) => catalog.view(callerOf(access, request, response));
  const entryOf = ({ item: { entry } }: Hit) => catalogEntryOf(entry, agentOf(entry, capabilities), site);
  const source = `${site.publicUrl}/`;
  const host = { displayName: `Canton agents on ${site.network}`, identifier: publisherOf(site) };
  const registry = {
    identifier: urnOf(site, 'registry'),
    displayName: host.displayName,
    type: 'application/ai-registry+json',
    url: source,
  };
  const rest = (pageToken: string) => ({
    identifier: urnOf(site, `catalog-${pageToken}`),
    displayName: 'More agents',
    type: 'application/ai-catalog+json',
    url: `${site.publicUrl}${CATALOG_PATH}?pageToken=${pageToken}`,
  });

  return Router()
    .get([CATALOG_PATH, '/.well-known/ard.json'], (request, response) => {
      const view = viewOf(request, response);
      const { pageToken } = readCatalog(request);
      const { hits, next } = pageOf(view, {}, { pageSize: CATALOG_PAGE_SIZE, pageToken, query: CATALOG_PATH });
      const entries = [...(pageToken ? [] : [registry]), ...hits.map(entryOf), ...(next ? [rest(next)] : [])];
      response.json({ specVersion: '1.0', host, entries });
    })

    .post('/search', async (request, response) => {
      const view = viewOf(request, response);
      const { query, pageSize, pageToken } = checkSearch(await readJson(request, response), 'body');
      if (!query.text?.trim()) throw new CantonA2AError('invalid', 'body.query.text is empty. GET /agents lists all.');
      const page = pageOf(view, searchOfQuery(query, site), { pageSize: limitOf(pageSize), pageToken, query });
      const results = page.hits.map((hit) => ({ ...entryOf(hit), score: hit.score, source }));
      response.json({ results, pageToken: page.next });
    })

    .post('/explore', async (request, response) => {
      const view = viewOf(request, response);
      const { query = {}, resultType } = checkExplore(await readJson(request, response), 'body');
      const items = findAll(view, searchOfQuery(query, site));
      const facets = resultType.facets.map(({ field, limit, minCount }) => {
        const counted = countValues(items, fieldOf(field, site)).filter(({ count }) => count >= minCount);
        const otherCount = counted.slice(limit).reduce((sum, { count }) => sum + count, 0);
        return [field, { buckets: counted.slice(0, limit), otherCount }];
      });
      response.json({ resultType: 'facets', facets: Object.fromEntries(facets) });
    })

    .get('/agents', (request, response) => {
      const view = viewOf(request, response);
      const { pageSize, pageToken, ...query } = readList(request);
      const order = query.orderBy === undefined ? undefined : orderOf(query.orderBy);
      const search = { ...searchOfFilter(query.filter ?? '', site), order };
      const { hits, next } = pageOf(view, search, { pageSize: limitOf(pageSize), pageToken, query });
      response.json({ items: hits.map(entryOf), pageToken: next });
    })

    .use(answerError);
}
