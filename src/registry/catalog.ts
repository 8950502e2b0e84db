import type { Logger } from 'pino';
import { type Caller, missingCredentials } from '../access/access.js';
import type { Capabilities } from '../bridge/capabilities.js';
import type { AgentKey, Directory, Entry } from '../bridge/directory.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { agentOf, isAddressable } from './agent.js';
import type { View } from './search/search.js';
import { createShelf, type Item, idOf, itemOf } from './search/shelf.js';

/** The audience of public listings. Every other audience is a party. */
export const EVERYONE = '';

export interface Change {
  audience: string;
  agent: AgentKey;
  before?: Item;
  after?: Item;
}

/** Who may see what. Every route gets its agents from here, so this is the one place that decides it. */
export interface Catalog {
  view(caller: Caller | undefined): View;
  /** The caller's own role, or else the public listing. */
  find(caller: Caller | undefined, agent: AgentKey): Entry | undefined;
  /** Fails in the same way for a private agent as for a missing one. */
  require(caller: Caller | undefined, agent: AgentKey): Entry;
  isPublic(agent: AgentKey): boolean;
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

  function refresh(agent: AgentKey): void {
    if (!isAddressable(agent)) return;
    const id = idOf(agent);
    for (const [audience, shelf] of shelves) {
      const entry = audience === EVERYONE ? directory.listing(agent) : directory.role(audience, agent);
      const before = shelf.get(id);
      // Several of our parties may see one listing.
      if (entry?.contractId === before?.entry.contractId) continue;
      const item = entry && readable(entry);
      if (item) shelf.put(item);
      else shelf.remove(id);
      if (item || before) for (const listener of listeners) listener({ audience, agent, before, after: item });
    }
  }

  function find(caller: Caller | undefined, agent: AgentKey): Entry | undefined {
    const id = idOf(agent);
    return ((caller && shelves.get(caller.party)?.get(id)) ?? publicShelf.get(id))?.entry;
  }

  for (const agent of directory.agents()) refresh(agent);
  directory.onChange(refresh);

  return {
    view(caller) {
      const own = caller && shelves.get(caller.party);
      return own ? [own, publicShelf] : [publicShelf];
    },
    find,
    require(caller, agent) {
      const entry = find(caller, agent);
      if (entry) return entry;
      if (![...directory.feeds.values()].every((feed) => feed.primed())) {
        throw new CantonA2AError('unavailable', 'The registry is still reading the ledger. Try again shortly.');
      }
      throw caller ? new CantonA2AError('not-found', 'There is no such agent.') : missingCredentials();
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
