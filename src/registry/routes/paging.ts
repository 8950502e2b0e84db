import { sha256 } from '../../bridge/ids.js';
import { CantonA2AError } from '../../util/errors.js';
import { canonicalJson } from '../../util/json.js';
import { findPage, type Hit, type Search, type View } from '../search/search.js';
import { decodeToken, encodeToken } from '../token.js';

const MAX_PAGE_SIZE = 100;

export const limitOf = (pageSize: number): number => Math.min(pageSize, MAX_PAGE_SIZE);

export interface Paging {
  pageSize: number;
  pageToken?: string;
}

interface PageRequest extends Paging {
  /** The caller's search as it was sent. A token is good only with the same one. */
  query: unknown;
}

/** A token holds the last hit's place and no count, so agents that come and go never shift a later page. */
export function pageOf(
  view: View,
  search: Search,
  { pageSize, pageToken, query }: PageRequest,
): { hits: Hit[]; next?: string } {
  const digest = sha256(canonicalJson(query)).slice(0, 12);
  const [given, key, id] = pageToken ? decodeToken(pageToken) : [];
  const fits = given === digest && (typeof key === 'number' || typeof key === 'string') && typeof id === 'string';
  const after = fits ? { key, id } : undefined;
  if (pageToken && !after) {
    throw new CantonA2AError('invalid', 'pageToken is not from this search. Keep the query the same, or start again.');
  }
  const hits = findPage(view, search, pageSize + 1, after);
  const last = hits.length > pageSize ? hits[pageSize - 1] : undefined;
  return { hits: hits.slice(0, pageSize), next: last && encodeToken([digest, last.key, last.id]) };
}
