import type { Logger } from 'pino';
import type { Contract, Ledger, TypeId } from '../ledger/ledger.js';
import { createdIn } from '../ledger/shorthand.js';
import type { Store, Tx } from '../store/store.js';
import { type Follower, type Projection, startFollower } from './follower.js';
import { type Grant, type Listing, type Offer, type RoleView, Types } from './model.js';

type Provenance = Pick<
  Contract,
  'contractId' | 'template' | 'packageId' | 'signatories' | 'synchronizerId' | 'offset' | 'createdAt'
>;

/** `offer` and `grants` are absent on a role that implements only the standard's interface. */
export type Role = { kind: 'role'; offer?: Offer; grants?: Grant[] } & RoleView & Provenance;
export type PublicListing = { kind: 'listing' } & Listing & Provenance;
export type Entry = Role | PublicListing;

export interface AgentKey {
  owner: string;
  agentId: string;
}

/** The role contracts and public listings that our parties can see, kept up with the ledger. */
export interface Directory {
  /** The role by which this party may call the agent: the newest, if it has several. */
  role(party: string, agent: AgentKey): Role | undefined;
  listing(agent: AgentKey): PublicListing | undefined;
  agents(): Iterable<AgentKey>;
  /** Called after each commit, for each agent whose contracts changed. */
  onChange(listener: (agent: AgentKey) => void): void;
  /** Starts reading as one more party. Call it once for each. */
  follow(party: string): Promise<void>;
  feeds: Map<string, Follower>;
  stop(): Promise<void>;
}

interface DirectoryOptions {
  parties: string[];
  ledger: Ledger;
  store: Store;
  log: Logger;
}

export const ROLE_INTERFACES: TypeId[] = [Types.role, Types.offeredRole];

/** A view is only a claim, so a contract counts only where the owner that it names has signed it. */
export function entryOf({ payload, views, ...provenance }: Contract): Entry | undefined {
  const view = views[Types.role] as RoleView | undefined;
  const grants = provenance.template === Types.agentRole ? (payload.grants as Grant[]) : undefined;
  const entry: Entry | undefined =
    provenance.template === Types.listing
      ? { kind: 'listing', ...(payload as unknown as Listing), ...provenance }
      : view && { kind: 'role', ...provenance, ...view, offer: views[Types.offeredRole] as Offer | undefined, grants };
  return entry?.signatories.includes(entry.owner) ? entry : undefined;
}

/** Party ids hold no `/`, so no two agents share a key. */
export const keyOf = ({ owner, agentId }: AgentKey): string => `${owner}/${agentId}`;

export async function startDirectory({ parties, ledger, store, log }: DirectoryOptions): Promise<Directory> {
  /** By agent, then by viewer and contract. */
  const agents = new Map<string, Map<string, { viewer: string; entry: Entry }>>();
  const listeners: ((agent: AgentKey) => void)[] = [];
  const loaded = new Set<string>();

  function remember(viewer: string, entry: Entry): void {
    const sightings = agents.get(keyOf(entry)) ?? new Map();
    agents.set(keyOf(entry), sightings.set(`${viewer}/${entry.contractId}`, { viewer, entry }));
  }

  function forget(viewer: string, entry: Entry): void {
    const sightings = agents.get(keyOf(entry));
    sightings?.delete(`${viewer}/${entry.contractId}`);
    if (sightings?.size === 0) agents.delete(keyOf(entry));
  }

  /** An edit is an archive and a create. Listeners hear of it once both are in, so that no agent seems to vanish. */
  const changed = store.topic<[viewer: string, gone: Entry[], come: Entry[]]>('directory', ([viewer, gone, come]) => {
    if (!loaded.has(viewer)) return;
    for (const entry of gone) forget(viewer, entry);
    for (const entry of come) remember(viewer, entry);
    const touched = new Map(
      [...gone, ...come].map(({ owner, agentId }) => [keyOf({ owner, agentId }), { owner, agentId }]),
    );
    for (const agent of touched.values()) for (const listener of listeners) listener(agent);
  });

  async function insert({ db }: Tx, viewer: string, contracts: Contract[]): Promise<Entry[]> {
    const entries = contracts.flatMap((contract) => entryOf(contract) ?? []);
    for (const entry of entries) {
      const data = JSON.stringify(entry);
      await db
        .insertInto('directory')
        .values({ viewer, contract_id: entry.contractId, data })
        .onConflict((conflict) => conflict.columns(['viewer', 'contract_id']).doUpdateSet({ data }))
        .execute();
    }
    return entries;
  }

  async function remove({ db }: Tx, viewer: string, contractId?: string): Promise<Entry[]> {
    const all = db.deleteFrom('directory').where('viewer', '=', viewer).returning('data');
    const rows = await (contractId ? all.where('contract_id', '=', contractId) : all).execute();
    return rows.map((row) => JSON.parse(row.data));
  }

  const projectionFor = (viewer: string): Projection => ({
    async apply(tx, { events }) {
      const gone: Entry[] = [];
      for (const event of events) {
        if (event.kind === 'archived') gone.push(...(await remove(tx, viewer, event.contractId)));
      }
      changed(tx, [viewer, gone, await insert(tx, viewer, createdIn(events))]);
    },
    async reconcile(tx, contracts) {
      changed(tx, [viewer, await remove(tx, viewer), await insert(tx, viewer, contracts)]);
    },
  });

  function newest(agent: AgentKey, fits: (entry: Entry, viewer: string) => boolean): Entry | undefined {
    let found: Entry | undefined;
    for (const { viewer, entry } of agents.get(keyOf(agent))?.values() ?? []) {
      if (fits(entry, viewer) && entry.offset >= (found?.offset ?? 0)) found = entry;
    }
    return found;
  }

  const feeds = new Map<string, Follower>();
  async function follow(party: string): Promise<void> {
    if (feeds.has(party)) return;
    await store.write(async ({ db, afterCommit }) => {
      const rows = await db.selectFrom('directory').select('data').where('viewer', '=', party).execute();
      afterCommit(() => {
        for (const row of rows) remember(party, JSON.parse(row.data));
        loaded.add(party);
      });
    });
    const query = { party, interfaces: ROLE_INTERFACES, templates: [Types.listing] };
    const projection = projectionFor(party);
    feeds.set(party, await startFollower({ feed: `directory/${party}`, query, projection, ledger, store, log }));
  }
  for (const party of parties) await follow(party);

  return {
    role: (party, agent) =>
      newest(agent, (entry, viewer) => viewer === party && entry.kind === 'role' && entry.observers.includes(party)) as
        | Role
        | undefined,
    listing: (agent) => newest(agent, (entry) => entry.kind === 'listing') as PublicListing | undefined,
    *agents() {
      for (const [sighting] of [...agents.values()].map((sightings) => [...sightings.values()])) {
        if (sighting) yield { owner: sighting.entry.owner, agentId: sighting.entry.agentId };
      }
    },
    onChange: (listener) => listeners.push(listener),
    follow,
    feeds,
    async stop() {
      await Promise.all([...feeds.values()].map((feed) => feed.stop()));
    },
  };
}
