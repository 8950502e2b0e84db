/** Takes each HTTP request through the door, and on to the routes of its network. */
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import type { Pass } from '../access/access.js';
import type { Door } from '../access/door.js';
import { SELECTOR_HINT } from '../access/policy.js';
import type { Caller } from '../access/scopes.js';
import { RateLimitError } from '../access/tiers.js';
import { CantonA2AError } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { sendError } from './app.js';

export interface Destination {
  listener: RequestListener;
  /** Starts reading the ledger for a caller that is new here. */
  welcome(caller: Caller): Promise<void> | undefined;
}

const PREFIX = /^\/networks\/([\w-]+)(?=[/?]|$)/;
/** Here `network` is also a filter, so a name that is not ours matches nothing. */
const SEARCH = /^\/v1\/(agents|facets)\/?$/;

const invalid = (message: string) => new CantonA2AError('invalid', message);

export const withoutNetwork = (url: string): string => url.replace(PREFIX, '').replace(/^(?!\/)/, '/');

/** Takes the network out of the address, where it is a prefix of the path or a query parameter. */
function takeNetwork(request: IncomingMessage, networks: string[]): string | undefined {
  const [, inPath] = PREFIX.exec(request.url ?? '') ?? [];
  if (inPath) request.url = withoutNetwork(request.url ?? '');
  const [, path = '', search] = (request.url?.includes('network=') && /^([^?]*)\?(.*)$/s.exec(request.url)) || [];
  const query = search === undefined ? undefined : new URLSearchParams(search);
  const given = query?.getAll('network').filter(Boolean) ?? [];
  const inQuery = SEARCH.test(path) ? given.filter((name) => networks.includes(name)) : given;
  if (!query || inQuery.length === 0) return inPath;
  if (inQuery.some((name) => name !== (inPath ?? inQuery[0])))
    throw invalid('A request goes to one network at a time.');
  query.delete('network');
  request.url = `${path}?${query}`;
  return inQuery[0];
}

function showRate(response: ServerResponse, error: CantonA2AError): void {
  if (!(error instanceof RateLimitError)) return;
  const { tier, limit, retryAfterMs } = error.details;
  response.setHeader('retry-after', Math.ceil(retryAfterMs / 1000));
  response.setHeader('ratelimit-policy', `"${tier}";q=${limit};w=60`);
}

export function createFront(door: Door, destinations: Map<string, Destination>, log: Logger): RequestListener {
  const { networks } = door.policy;

  /** The admin has no key to take a network from. Express matches paths in any letter case. */
  function needsNetwork(path: string): boolean {
    const [, area] = /^\/v1\/admin\/(ledger|jobs|tasks)\b/i.exec(path) ?? [];
    return area !== undefined && (area.toLowerCase() === 'ledger' || networks.length > 1);
  }

  async function logAction(pass: Pass, entry: { action: string; address?: string }, response: ServerResponse) {
    const end = await door.journal.begin({ ...entry, network: pass.network });
    response.once('close', () => {
      const status = response.writableEnded ? response.statusCode : undefined;
      end({ status, details: pass.notes }).catch((err) => log.error({ err }, "an admin action's end was not stored"));
    });
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const network = takeNetwork(request, networks);
    const { method, url = '', headers, socket } = request;
    const describe = () => ({
      action: `${method} ${excerpt(url.replace(/\?.*/s, ''), 400)}`,
      address: socket.remoteAddress,
    });
    const pass = await door.enter(headers, { network, describe, onRefusal: (error) => showRate(response, error) });
    const destination = destinations.get(pass.network);
    if (!destination) throw new CantonA2AError('not-found', `There is no network "${excerpt(pass.network)}" here.`);
    if (pass.caller) await destination.welcome(pass.caller);
    if (pass.isAdmin) {
      const isNamed = network ?? headers['x-canton-network'];
      if (!isNamed && needsNetwork(url))
        pass.fault = invalid(`This needs a network: ${networks.join(', ')}. ${SELECTOR_HINT}`);
      if (/^\/v1\/admin\//i.test(url)) await logAction(pass, describe(), response);
    }
    destination.listener(request, response);
  }

  return (request, response) => void serve(request, response).catch((error) => sendError(response, error, log));
}
