import { CantonA2AError } from '../../util/errors.js';
import { assertPlainJson, type JsonObject } from '../../util/json.js';
import { readText } from '../outbound/http.js';
import type { Search } from './agent.js';
import { isCard } from './card.js';
import { noAnswer } from './faults.js';
import { drain, isEventStream, sendHttp } from './http-client.js';

const MAX_CARD_BYTES = 4 * 2 ** 20;
const MAX_REDIRECTS = 5;
const CARD_NAMES = ['agent-card.json', 'agent.json'];

export interface FoundCard {
  url: URL;
  card: JsonObject;
}

/** Fails with 'not-found' if the server answers but has no card, and otherwise with 'unavailable'. */
export async function findCard(search: Search): Promise<FoundCard> {
  const { configured } = search;
  const misses: string[] = [];
  for (const candidate of candidates(configured)) {
    const found = await fetchCard(candidate, search).catch((error) => {
      throw error instanceof CantonA2AError ? error : noAnswer(configured, error);
    });
    if (typeof found !== 'string') return found;
    misses.push(`${candidate.pathname} (${found})`);
  }
  throw new CantonA2AError('not-found', `Found no agent card at ${configured.origin}. Tried ${misses.join(', ')}.`);
}

function candidates({ origin, pathname, search }: URL): URL[] {
  const path = pathname.replace(/\/+$/, '');
  const wellKnown = (base: string) => CARD_NAMES.map((name) => `${base}/.well-known/${name}`);
  const base = /^(.*)\/\.well-known(\/agent(-card)?\.json)?$/.exec(path)?.[1];
  // The URL of one card never leads to the origin's, which may be another agent's.
  const paths = path.endsWith('.json')
    ? [path, ...(base === undefined ? [] : wellKnown(base))]
    : [...wellKnown(base ?? path), pathname, ...wellKnown('')];
  return [...new Set(paths)].map((found) => new URL(origin + found + search));
}

/** Resolves to the card, or to why there is none here. */
async function fetchCard(url: URL, search: Search, redirects = 0): Promise<FoundCard | string> {
  const { network, credentials, signal } = search;
  const headers = { accept: 'application/json', 'a2a-version': '1.0' };
  const reply = await sendHttp(network.links.own, { url, method: 'GET', headers, credentials, signal });
  const status = reply.statusCode;
  if (status === 200 && !isEventStream(reply)) return parseCard(url, await readText(reply.body, MAX_CARD_BYTES));
  drain(reply);
  if (url.pathname.endsWith('.json') && (status === 429 || (status >= 500 && status !== 501))) {
    // The card may well be here, so the search must not go on to another agent's.
    throw new CantonA2AError('unavailable', `${url.origin}${url.pathname} answered with status ${status}.`);
  }
  if (status === 401 || status === 403) return `status ${status}: check the agent's credentials`;
  const { location } = reply.headers;
  if (status < 300 || status > 399 || typeof location !== 'string') return `status ${status}`;
  const next = URL.parse(location, url.href);
  if (next?.origin !== url.origin) return `redirects to ${next?.origin ?? 'no URL'}: give that address if you trust it`;
  return redirects < MAX_REDIRECTS ? fetchCard(next, search, redirects + 1) : 'too many redirects';
}

function parseCard(url: URL, text: string): FoundCard | string {
  try {
    // We keep no number from a card, and real ones repeat keys.
    const card: unknown = JSON.parse(text);
    assertPlainJson(card);
    return isCard(card) ? { url, card } : 'not a card: it needs a name, and skills or capabilities';
  } catch (error) {
    return error instanceof CantonA2AError ? error.message : 'not JSON';
  }
}
