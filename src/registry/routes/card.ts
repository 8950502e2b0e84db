import type { IncomingMessage, ServerResponse } from 'node:http';
import { unescape as unescapePath } from 'node:querystring';
import type { Access } from '../../access/access.js';
import type { AgentKey, Entry } from '../../bridge/directory.js';
import type { Cards } from '../card/cards.js';
import type { Catalog } from '../catalog.js';
import { callerOf } from './caller.js';

interface CardRouteOptions {
  catalog: Catalog;
  cards: Cards;
  access: Access;
  rootAgent?: AgentKey;
  now(): number;
}

const AGENT_CARD = /^\/agents\/([^/?]+)\/([^/?]+)(?:(?:\/\.well-known)?\/agent(?:-card)?\.json)?\/?(?:\?|$)/;
const ROOT_CARD = /^\/\.well-known\/agent(?:-card)?\.json\/?(?:\?|$)/;

/** Plain `node:http`, so that it can run ahead of Express. Returns whether it answered. */
export function createCardRoute({ catalog, cards, access, rootAgent, now }: CardRouteOptions) {
  const startedAt = now();
  const dates = new WeakMap<Entry, string>();
  /** Entries that replaced another within one second, which a date cannot tell apart. */
  const hasty = new WeakSet<Entry>();

  /** Keys, addresses and manifests shape a card too, and may have changed at the start. */
  function lastModified(entry: Entry): string {
    let date = dates.get(entry);
    if (!date) {
      date = new Date(Math.max(startedAt, Date.parse(entry.createdAt))).toUTCString();
      dates.set(entry, date);
    }
    return date;
  }

  catalog.onChange(({ agent, before, after }) => {
    const listing = catalog.find(undefined, agent);
    const [old, current] = [before?.entry ?? listing, after?.entry ?? listing];
    if (old && current && old !== current && lastModified(old) === lastModified(current)) hasty.add(current);
  });

  function agentAt(url: string): AgentKey | undefined {
    const [, owner, agentId] = AGENT_CARD.exec(url) ?? [];
    if (owner && agentId) return { owner: unescapePath(owner), agentId: unescapePath(agentId) };
    return ROOT_CARD.test(url) ? rootAgent : undefined;
  }

  /** A date must match exactly, since a caller who loses a role falls back to a listing that may be older. */
  function isFresh({ headers }: IncomingMessage, entry: Entry, etag: string): boolean {
    const tags = headers['if-none-match'];
    if (tags !== undefined) return tags === '*' || tags.includes(etag.slice('W/'.length));
    return headers['if-modified-since'] === lastModified(entry) && !hasty.has(entry);
  }

  return (request: IncomingMessage, response: ServerResponse): boolean => {
    const agent = (request.method === 'GET' || request.method === 'HEAD') && agentAt(request.url ?? '');
    if (!agent) return false;
    const entry = catalog.require(callerOf(access, request, response), agent);
    const { body, etag } = cards.signed(entry);
    response.setHeader('etag', etag);
    response.setHeader('last-modified', lastModified(entry));
    if (isFresh(request, entry, etag)) response.writeHead(304).end();
    else response.writeHead(200, { 'content-type': 'application/json', 'content-length': body.length }).end(body);
    return true;
  };
}
