import type { IncomingMessage, ServerResponse } from 'node:http';
import { unescape as unescapePath } from 'node:querystring';
import type { Access } from '../../access/access.js';
import { type AgentKey, type Entry, keyOf } from '../../bridge/directory.js';
import type { Cards } from '../card/cards.js';
import { audienceOf, type Catalog, EVERYONE } from '../catalog.js';
import { callerOf } from './caller.js';

interface CardRouteOptions {
  catalog: Catalog;
  cards: Cards;
  access: Access;
  rootAgent?: AgentKey;
  now(): number;
}

/** Given the card's own URL, the official clients add the well-known path to it again, each in its own way. */
const AGENT_CARD = /^\/agents\/([^/?]+)\/([^/?]+)(?:(?:\/\.well-known){0,2}\/agent(?:-card)?\.json){0,2}\/?(?:\?|$)/;
const ROOT_CARD = /^\/\.well-known\/agent(?:-card)?\.json\/?(?:\?|$)/;

/** Plain `node:http`, so that it can run ahead of Express. Returns whether it answered. */
export function createCardRoute({ catalog, cards, access, rootAgent, now }: CardRouteOptions) {
  const startedAt = now();
  const dates = new WeakMap<Entry, string>();
  /** For each audience and agent, the date of the latest card that is no longer shown. */
  const retired = new Map<string, number>();

  /** Keys, addresses and manifests shape a card too, and may have changed at the start. */
  function lastModified(entry: Entry): string {
    let date = dates.get(entry);
    if (!date) {
      date = new Date(Math.max(startedAt, Date.parse(entry.createdAt))).toUTCString();
      dates.set(entry, date);
    }
    return date;
  }

  const retiredAt = (audience: string, agent: AgentKey): number => retired.get(`${audience}/${keyOf(agent)}`) ?? 0;

  catalog.onChange(({ audience, agent, before }) => {
    const old = before?.entry ?? (audience === EVERYONE ? undefined : catalog.find(undefined, agent));
    if (!old) return;
    retired.set(`${audience}/${keyOf(agent)}`, Math.max(retiredAt(audience, agent), Date.parse(lastModified(old))));
  });

  function agentAt(url: string): AgentKey | undefined {
    const [, owner, agentId] = AGENT_CARD.exec(url) ?? [];
    if (owner && agentId) return { owner: unescapePath(owner), agentId: unescapePath(agentId) };
    return ROOT_CARD.test(url) ? rootAgent : undefined;
  }

  /** A date proves nothing where an earlier card may have had it: after a quick edit, or a fall back to the listing. */
  function isFresh({ headers }: IncomingMessage, audience: string, entry: Entry, etag: string): boolean {
    const [tags, since] = [headers['if-none-match'], headers['if-modified-since']];
    if (tags !== undefined) return tags === '*' || tags.includes(etag.slice('W/'.length));
    if (since !== lastModified(entry)) return false;
    return Date.parse(since) > Math.max(retiredAt(audience, entry), retiredAt(EVERYONE, entry));
  }

  return (request: IncomingMessage, response: ServerResponse): boolean => {
    const agent = (request.method === 'GET' || request.method === 'HEAD') && agentAt(request.url ?? '');
    if (!agent) return false;
    const caller = callerOf(access, request, response);
    const entry = catalog.require(caller, agent);
    const { body, etag } = cards.signed(entry);
    response.setHeader('etag', etag);
    response.setHeader('last-modified', lastModified(entry));
    if (isFresh(request, audienceOf(caller), entry, etag)) response.writeHead(304).end();
    else response.writeHead(200, { 'content-type': 'application/json', 'content-length': body.length }).end(body);
    return true;
  };
}
