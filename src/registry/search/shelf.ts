import type { AgentKey, Entry } from '../../bridge/directory.js';
import { unitsOf } from '../../bridge/values.js';
import type { Agent } from '../agent.js';
import { createSortedSet } from './sorted-set.js';
import { type QueryWord, type Text, termsOf, textOf } from './text.js';

export const FACETS = ['owner', 'skill', 'tag', 'network', 'feeCurrency'] as const;
export type Facet = (typeof FACETS)[number];

/** Tags and currencies match in any letter case. */
export const facetValue = (facet: Facet, value: string): string =>
  facet === 'tag' ? value.toLowerCase() : facet === 'feeCurrency' ? value.toUpperCase() : value;

/** What a search needs to know of an agent. The rest is worked out from `entry`, for the few that are shown. */
export interface Item {
  /** Unique, and the order of listing. */
  id: string;
  entry: Entry;
  name: string;
  version: string;
  updatedAt: number;
  text: Text;
  facets: Record<Facet, string[]>;
  callable: boolean;
  fee: bigint;
  cap?: bigint;
}

/** Sets whose union holds every item that meets one condition. They are found lazily. */
export type Postings = Iterable<Set<Item> | Item>;

/** The agents that one audience may see, indexed. Audiences share nothing, so none can affect another's results. */
export interface Shelf {
  get(id: string): Item | undefined;
  put(item: Item): void;
  remove(id: string): void;
  from(id: string): Iterable<Item>;
  all(): Iterable<Item>;
  withWord(word: QueryWord): Postings;
  withFacet(facet: Facet, value: string): Postings;
}

/** No text on the ledger holds a NUL, and it sorts before everything else. */
export const idOf = ({ owner, agentId }: AgentKey): string => `${agentId}\0${owner}`;

export const itemOf = (entry: Entry, agent: Agent, network: string): Item => ({
  id: idOf(agent),
  entry,
  name: agent.name,
  version: agent.version,
  updatedAt: Date.parse(entry.createdAt),
  text: textOf(agent),
  facets: {
    owner: [agent.owner],
    skill: agent.skills.map(({ id }) => id),
    tag: [...new Set(agent.tags.map((tag) => facetValue('tag', tag)))],
    network: [network],
    feeCurrency: [facetValue('feeCurrency', agent.terms.feeCurrency)],
  },
  callable: agent.callable,
  fee: unitsOf(agent.terms.feePerRequest),
  cap: agent.terms.maxAmountPerRequest === undefined ? undefined : unitsOf(agent.terms.maxAmountPerRequest),
});

/** No word starts with `=`, so a facet's term is never taken for one. */
const facetTerm = (facet: Facet, value: string): string => `=${facet}=${value}`;

const allTerms = ({ text, facets }: Item): Set<string> =>
  new Set([...termsOf(text), ...FACETS.flatMap((facet) => facets[facet].map((value) => facetTerm(facet, value)))]);

export function createShelf(): Shelf {
  const items = new Map<string, Item>();
  const ids = createSortedSet();
  /** Most terms belong to one agent, and a set for each would cost more than all the rest. */
  const postings = new Map<string, Set<Item> | Item>();
  const terms = createSortedSet();

  function remove(id: string): void {
    const item = items.get(id);
    if (!item) return;
    items.delete(id);
    ids.delete(id);
    for (const term of allTerms(item)) {
      const holders = postings.get(term);
      if (holders instanceof Set && holders.delete(item) && holders.size > 0) continue;
      postings.delete(term);
      terms.delete(term);
    }
  }

  function put(item: Item): void {
    remove(item.id);
    items.set(item.id, item);
    ids.add(item.id);
    for (const term of allTerms(item)) {
      const holders = postings.get(term);
      if (holders instanceof Set) holders.add(item);
      else postings.set(term, holders ? new Set([holders, item]) : item);
      if (!holders) terms.add(term);
    }
  }

  function* withTerm(term: string): Postings {
    const holders = postings.get(term);
    if (holders) yield holders;
  }

  return {
    get: (id) => items.get(id),
    put,
    remove,
    *from(start) {
      for (const id of ids.from(start)) yield items.get(id) as Item;
    },
    all: () => items.values(),
    *withWord({ stem, prefix }) {
      if (!prefix || !stem.startsWith(prefix)) yield* withTerm(stem);
      if (!prefix) return;
      for (const term of terms.from(prefix)) {
        if (!term.startsWith(prefix)) return;
        yield* withTerm(term);
      }
    },
    withFacet: (facet, value) => withTerm(facetTerm(facet, value)),
  };
}
