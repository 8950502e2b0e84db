/** Our routes inside someone else's Express app. */
import { once, setMaxListeners } from 'node:events';
import type { RequestListener, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import { CantonA2AError } from '../util/errors.js';
import { readSchema } from '../util/schemas.js';
import { sendError } from './app.js';
import { withoutNetwork } from './front.js';
import { type ParsedRequest, restoreBody } from './parsed-body.js';

interface MountOptions {
  listener: RequestListener;
  hasRegistry: boolean;
  hasRootCard: boolean;
  log: Logger;
}

type HostRequest = ParsedRequest & { originalUrl?: string; query?: unknown };

const REGISTRY_TAGS = ['Browse', 'Cards', 'ARD'];
/** Every party id has `::`, so a host keeps its own `/agents/7/profile`. */
const AGENT = /^\w+ \/agents\/[^/]+(:|%3A){2}[^/]+\/[^/]/i;
const PAGE = /^GET \/(web\/(main\.js|main\.css|icon\.svg|licenses\.txt))?$/;
const ROOT_CARD = /^GET \/\.well-known\/agent(-card)?\.json$/;

/** Each matches a method and a path. A test holds the description to the routes that are served. */
function routesOf({ hasRegistry, hasRootCard }: MountOptions): RegExp[] {
  const paths = readSchema('openapi.json').paths as Record<string, Record<string, { tags?: string[] }>>;
  const described = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations)
      .filter(([, { tags }]) => tags && (hasRegistry || !tags.some((tag) => REGISTRY_TAGS.includes(tag))))
      .map(([method]) => `${method.toUpperCase()} ${path}`),
  );
  const patterns = described
    .filter((route) => !route.endsWith('/agent-card.json'))
    .map((route) => new RegExp(`^${route.replaceAll('.', '\\.').replace(/{\w+}/g, '[^/]+')}/?$`));
  return [AGENT, ...patterns, ...(hasRegistry ? [PAGE] : []), ...(hasRootCard ? [ROOT_CARD] : [])];
}

/** It decides by the address alone, before anything reads or changes the request. */
export function createMount(options: MountOptions) {
  const { listener, log } = options;
  const routes = routesOf(options);
  const open = new Set<ServerResponse>();
  let isClosed = false;

  function middleware(request: HostRequest, response: ServerResponse, next: () => void) {
    const { method = '', url = '', originalUrl = url } = request;
    const [path] = withoutNetwork(url).split('?');
    const route = `${method === 'HEAD' ? 'GET' : method} ${path}`;
    if (!routes.some((each) => each.test(route))) return next();

    // The page's addresses are relative, so its own must end in a slash.
    const [, last, query] = (path === '/' && /^[^?]*\/([^/?]+)(\?.*|)$/s.exec(originalUrl)) || [];
    if (last) return void response.writeHead(302, { location: `./${last}/${query}` }).end();

    // Express 4 leaves its own reading of the query on the request.
    delete request.query;
    try {
      if (isClosed) throw new CantonA2AError('unavailable', 'This service has stopped.');
      restoreBody(request);
    } catch (error) {
      return sendError(response, error, log);
    }
    if (!response.closed) open.add(response.once('close', () => open.delete(response)));
    listener(request, response);
  }

  /** The server is the host's, and stays open. */
  async function close(patienceMs: number): Promise<void> {
    isClosed = true;
    const signal = AbortSignal.timeout(patienceMs);
    setMaxListeners(0, signal);
    await Promise.all([...open].map((response) => once(response, 'close', { signal }).catch(() => response.destroy())));
  }
  return { middleware, close };
}
