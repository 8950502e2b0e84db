import { FACETS, type Facet, facetValue, type Item, type Postings, type Shelf } from './shelf.js';
import { createScorer, parseQuery, type QueryWord } from './text.js';

export interface Search {
  text?: string;
  /** Whether an agent needs every word of `text`, which is the default, or just one. */
  match?: 'all' | 'any';
  /** An agent needs one of the values of each facet. */
  facets?: Partial<Record<Facet, string[]>>;
  where?: (item: Item) => boolean;
  /** By default the best score comes first. Without text, every score is 0. */
  order?: Order;
}

export interface Order {
  keyOf(item: Item, score: number): number | string;
  descending: boolean;
}

/** A place in the order of results: by key, then by id. */
export interface Position {
  key: number | string;
  id: string;
}

export type Hit = Position & { item: Item; score: number };

/** A caller's shelves. An agent on an earlier one hides the same agent on a later one. */
export type View = Shelf[];

/** With more candidates than this, it is quicker to walk the shelf in order until the page is full. */
const FEW_CANDIDATES = 2000;

const BY_SCORE: Order = { keyOf: (_item, score) => score, descending: true };

function* chain(all: Postings[]): Postings {
  for (const postings of all) yield* postings;
}

/** Reads on in whichever condition has the fewest items so far, so that a common word costs little beside a rare one. */
function narrowest(conditions: Postings[]): { size: number; found: (Set<Item> | Item)[] } | undefined {
  const readers = conditions.map((postings) => ({
    size: 0,
    found: [] as (Set<Item> | Item)[],
    rest: postings[Symbol.iterator](),
  }));
  if (readers.length === 0) return undefined;
  for (;;) {
    const reader = readers.reduce((least, next) => (next.size < least.size ? next : least));
    const { done, value } = reader.rest.next();
    if (done) return reader;
    reader.found.push(value);
    reader.size += value instanceof Set ? value.size : 1;
  }
}

function union(found: (Set<Item> | Item)[]): Set<Item> {
  if (found.length === 1 && found[0] instanceof Set) return found[0];
  const items = new Set<Item>();
  for (const holders of found) for (const item of holders instanceof Set ? holders : [holders]) items.add(item);
  return items;
}

function plan({ text, match = 'all', facets = {}, where }: Search) {
  const words: QueryWord[] | undefined = text?.trim() ? parseQuery(text) : undefined;
  const wanted = FACETS.flatMap((facet) => {
    const values = facets[facet]?.map((value) => facetValue(facet, value));
    return values ? [{ facet, values }] : [];
  });
  const scorer = words && createScorer(words, match);
  return {
    ranked: words !== undefined,
    candidates(shelf: Shelf) {
      const byWord = words?.map((word) => shelf.withWord(word));
      const byFacet = wanted.map(({ facet, values }) => chain(values.map((value) => shelf.withFacet(facet, value))));
      const byText = byWord && (match === 'all' && byWord.length > 0 ? byWord : [chain(byWord)]);
      return narrowest([...(byText ?? []), ...byFacet]);
    },
    /** Nothing, where the item does not match. */
    score(item: Item): number | undefined {
      const fits = wanted.every(({ facet, values }) => values.some((value) => item.facets[facet].includes(value)));
      if (!fits || (where && !where(item))) return undefined;
      return scorer ? scorer(item.text) || undefined : 0;
    },
  };
}

const isHidden = (view: View, depth: number, item: Item): boolean =>
  depth > 0 && view.some((shelf, index) => index < depth && shelf.get(item.id));

/** The first `limit` hits after a position. */
export function findPage(view: View, search: Search, limit: number, after?: Position): Hit[] {
  const { ranked, candidates, score } = plan(search);
  const { keyOf, descending } = search.order ?? BY_SCORE;
  const precedes = (a: Position, b: Position) => (a.key === b.key ? a.id < b.id : a.key > b.key === descending);
  const page: Hit[] = [];
  for (const [depth, shelf] of view.entries()) {
    const narrowed = candidates(shelf);
    const inOrder = !ranked && !search.order && (!narrowed || narrowed.size > FEW_CANDIDATES);
    for (const item of inOrder ? shelf.from(after?.id ?? '') : narrowed ? union(narrowed.found) : shelf.all()) {
      const last = page[limit - 1];
      if (inOrder && last && last.id < item.id) break;
      const points = score(item);
      if (points === undefined) continue;
      const hit = { key: keyOf(item, points), score: points, id: item.id, item };
      if ((last && precedes(last, hit)) || (after && !precedes(after, hit)) || isHidden(view, depth, item)) continue;
      page.splice(page.findLastIndex((other) => precedes(other, hit)) + 1, 0, hit);
      page.length = Math.min(page.length, limit);
    }
  }
  return page;
}

export function findAll(view: View, search: Search): Item[] {
  const { candidates, score } = plan(search);
  return view.flatMap((shelf, depth) => {
    const narrowed = candidates(shelf);
    const items = [...(narrowed ? union(narrowed.found) : shelf.all())];
    return items.filter((item) => score(item) !== undefined && !isHidden(view, depth, item));
  });
}

/** How many items have each value, the commonest first. */
export function countValues(items: Item[], valuesOf: (item: Item) => string[]): { value: string; count: number }[] {
  const counts = new Map<string, number>();
  for (const item of items) for (const value of valuesOf(item)) counts.set(value, (counts.get(value) ?? 0) + 1);
  return Array.from(counts, ([value, count]) => ({ value, count })).sort(
    (a, b) => b.count - a.count || (a.value < b.value ? -1 : 1),
  );
}
