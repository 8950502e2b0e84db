/** The page's place is in the URL's fragment, so a proxy needs no rule for it. */
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { agentPath } from '../../src/bridge/agent-path.js';
import type { AgentKey } from './types.js';

export interface Route {
  path: string[];
  query: URLSearchParams;
}

function parse(hash: string): Route {
  const [, path = '', query = ''] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  try {
    const segments = path.split('/').filter(Boolean).map(decodeURIComponent);
    // A request built from these would reach some other route.
    if (!segments.some((segment) => /^\.\.?$/.test(segment)))
      return { path: segments, query: new URLSearchParams(query) };
  } catch {}
  return { path: ['unknown'], query: new URLSearchParams() };
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return useMemo(() => parse(hash), [hash]);
}

export const taskPath = (id: string): string => `/tasks/${encodeURIComponent(id)}`;

export const agentLink = (agent: AgentKey): string => `#${agentPath(agent)}`;

export type Changes = Record<string, string | string[] | undefined>;

/** Any change to a query starts it from its first page. */
export function changed(query: URLSearchParams, changes: Changes = {}): URLSearchParams {
  const next = new URLSearchParams(query);
  for (const [name, values] of Object.entries({ pageToken: undefined, ...changes })) {
    next.delete(name);
    for (const value of [values ?? []].flat()) if (value) next.append(name, value);
  }
  return next;
}

export const linkTo = (path: string, query: URLSearchParams): string => `#${path}${query.size > 0 ? `?${query}` : ''}`;

/** Changes the query as it stands now, which may be newer than the last render, and adds nothing to the history. */
export const refine = (path: string, changes: Changes): void =>
  location.replace(linkTo(path, changed(parse(location.hash).query, changes)));
