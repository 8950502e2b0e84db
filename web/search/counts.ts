import type { Api } from '../core/api.js';
import { changed } from '../core/route.js';
import type { Facet } from '../core/types.js';

export const FACETS: [Facet, string][] = [
  ['skill', 'Skill'],
  ['tag', 'Tag'],
  ['owner', 'Owner'],
  ['network', 'Network'],
];

export interface Counts {
  total: number;
  facets: Record<Facet, { value: string; count: number }[]>;
}

/** A facet is counted without its own filter, or choosing one value would hide the others. */
export async function loadCounts(api: Api, filters: URLSearchParams, signal: AbortSignal): Promise<Counts> {
  const count = (query: URLSearchParams) => api.call<Counts>(`/v1/facets?${query}`, { signal });
  const counts = await count(filters);
  const chosen = FACETS.map(([facet]) => facet).filter((facet) => filters.has(facet));
  await Promise.all(
    chosen.map(async (facet) => {
      counts.facets[facet] = (await count(changed(filters, { [facet]: undefined }))).facets[facet];
    }),
  );
  return counts;
}
