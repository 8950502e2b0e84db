import type { Logger } from 'pino';
import { missingCredentials } from '../access/access.js';
import type { Capabilities } from '../bridge/capabilities.js';
import { type AgentKey, type Directory, type Entry, keyOf } from '../bridge/directory.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { agentOf, isAddressable } from './agent.js';
import type { View } from './search/search.js';
import { createShelf, type Item, idOf, itemOf, type Shelf } from './search/shelf.js';

/** A caller, as far as the catalog cares. */
export interface Viewer {
  party: string;
  scopes?: { agents?: string[] };
}

/** The audience of public listings. */
export const EVERYONE = '';

/** Callers who see the same agents: those of one party, with the same limits on agents. */
export function audienceOf(viewer: Viewer | undefined): string {
  const agents = viewer?.scopes?.agents;
  return agents ? JSON.stringify([viewer.party, ...agents]) : (viewer?.party ?? EVERYONE);
}

export interface Change {
  audience: string;
  agent: AgentKey;
  before?: Item;
  after?: Item;
}

/** Who may see what. Every route gets its agents from here, so this is the one place that decides it. */
export interface Catalog {
  view(caller: Viewer | undefined): View;
  /** The caller's own role, or else the public listing. */
  find(caller: Viewer | undefined, agent: AgentKey): Entry | undefined;
  /** Fails in the same way for a private agent as for a missing one. */
  require(caller: Viewer | undefined, agent: AgentKey): Entry;
  isPublic(agent: AgentKey): boolean;
  /** Until this is called for it, a viewer sees only public listings. */
  add(viewer: Viewer): void;
  /** Everything that each audience sees now. */
  everything(): Iterable<Change>;
  onChange(listener: (change: Change) => void): void;
}

interface CatalogOptions {
  directory: Directory;
  capabilities: Capabilities;
  parties: string[];
  network: string;
  log: Logger;
}

export function createCatalog({ directory, capabilities, parties, network, log }: CatalogOptions): Catalog {
  const publicShelf = createShelf();
  const shelves = new Map([[EVERYONE, publicShelf], ...parties.map((party) => [party, createShelf()] as const)]);
  const viewers = new Map<string, Viewer>(parties.map((party) => [party, { party }]));
  const firstFeeds = [...directory.feeds.values()];
  const listeners: ((change: Change) => void)[] = [];

  function readable(entry: Entry): Item | undefined {
    try {
      return itemOf(entry, agentOf(entry, capabilities), network);
    } catch (error) {
      log.warn(
        { contractId: entry.contractId, reason: messageOf(error) },
        'an agent cannot be read, and is not listed',
      );
      return undefined;
    }
  }

  function entryFor(viewer: Viewer | undefined, agent: AgentKey): Entry | undefined {
    if (!viewer) return directory.listing(agent);
    return (viewer.scopes?.agents?.includes(keyOf(agent)) ?? true) ? directory.role(viewer.party, agent) : undefined;
  }

  function refresh(agent: AgentKey, only?: Map<string, Shelf>): void {
    if (!isAddressable(agent)) return;
    const id = idOf(agent);
    for (const [audience, shelf] of only ?? shelves) {
      const entry = entryFor(viewers.get(audience), agent);
      const before = shelf.get(id);
      // Several of our parties may see one listing.
      if (entry?.contractId === before?.entry.contractId) continue;
      const item = entry && readable(entry);
      if (item) shelf.put(item);
      else shelf.remove(id);
      if (item || before) for (const listener of listeners) listener({ audience, agent, before, after: item });
    }
  }

  function find(caller: Viewer | undefined, agent: AgentKey): Entry | undefined {
    const id = idOf(agent);
    return ((caller && shelves.get(audienceOf(caller))?.get(id)) ?? publicShelf.get(id))?.entry;
  }

  for (const agent of directory.agents()) refresh(agent);
  directory.onChange((agent) => refresh(agent));

  return {
    view(caller) {
      const own = caller && shelves.get(audienceOf(caller));
      return own ? [own, publicShelf] : [publicShelf];
    },
    find,
    require(caller, agent) {
      const entry = find(caller, agent);
      if (entry) return entry;
      const own = caller && directory.feeds.get(caller.party);
      if (![...firstFeeds, ...(own ? [own] : [])].every((feed) => feed.primed())) {
        throw new CantonA2AError('unavailable', 'The registry is still reading the ledger. Try again shortly.');
      }
      throw caller ? new CantonA2AError('not-found', 'There is no such agent.') : missingCredentials();
    },
    add(viewer) {
      const audience = audienceOf(viewer);
      if (viewers.has(audience)) return;
      const shelf = createShelf();
      viewers.set(audience, { party: viewer.party, scopes: viewer.scopes });
      shelves.set(audience, shelf);
      // The directory may have just loaded listings that only this party sees.
      const touched = new Map([
        [EVERYONE, publicShelf],
        [audience, shelf],
      ]);
      for (const agent of directory.agents()) refresh(agent, touched);
    },
    isPublic: (agent) => publicShelf.get(idOf(agent)) !== undefined,
    *everything() {
      for (const [audience, shelf] of shelves) {
        for (const item of shelf.all()) yield { audience, agent: item.entry, after: item };
      }
    },
    onChange: (listener) => listeners.push(listener),
  };
}
