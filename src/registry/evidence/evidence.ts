import type { Logger } from 'pino';
import type { Entry } from '../../bridge/directory.js';
import { type Follower, type Projection, startFollower } from '../../bridge/follower.js';
import { Types } from '../../bridge/model.js';
import { serviceQuery } from '../../bridge/service-events.js';
import type { Ledger, LedgerEvent } from '../../ledger/ledger.js';
import type { Store } from '../../store/store.js';
import { createEpisodes } from './projection.js';
import { type TrackRecord, trackRecordOf } from './track-record.js';
import { createUsage, type Usage, usageOf } from './usage.js';

/** What the ledger shows each party of its dealings. It is read as that party, and kept apart from every other's. */
export interface Evidence {
  trackRecord(party: string, entry: Entry): Promise<TrackRecord | undefined>;
  quota(party: string, entry: Entry): Promise<Usage | undefined>;
  follow(party: string): Promise<void>;
  feeds: Map<string, Follower>;
}

interface EvidenceOptions {
  parties: string[];
  ledger: Ledger;
  store: Store;
  log: Logger;
  now(): number;
}

/** A track record is of an agent's newest requests. */
const WINDOW = 10_000;

const isQuota = ({ template }: { template: string }): boolean => template === Types.quota;
const ofQuota = (event: LedgerEvent): boolean => isQuota(event.kind === 'created' ? event.contract : event);

function projectionFor(party: string): Projection {
  const [episodes, usage] = [createEpisodes(party), createUsage(party)];
  return {
    async apply(tx, { events, ...update }, since) {
      await usage.apply(tx, { ...update, events: events.filter(ofQuota) }, since);
      await episodes.apply(tx, { ...update, events: events.filter((event) => !ofQuota(event)) }, since);
    },
    async reconcile(tx, contracts, since) {
      await usage.reconcile(tx, contracts.filter(isQuota), since);
      await episodes.reconcile(tx, contracts, since);
    },
  };
}

export async function startEvidence({ parties, ledger, store, log, now }: EvidenceOptions): Promise<Evidence> {
  const feeds = new Map<string, Follower>();
  async function follow(party: string): Promise<void> {
    if (feeds.has(party)) return;
    const query = { ...serviceQuery(party), templates: [Types.dispute, Types.quota] };
    const projection = projectionFor(party);
    feeds.set(party, await startFollower({ feed: `evidence/${party}`, query, projection, ledger, store, log }));
  }
  for (const party of parties) await follow(party);

  return {
    feeds,
    follow,
    quota: async (party, entry) => (entry.kind === 'role' ? usageOf(store.db, party, entry, now()) : undefined),

    async trackRecord(party, entry) {
      const feed = feeds.get(party);
      if (!feed) return undefined;
      const newest = store.db
        .selectFrom('evidence')
        .select(['at', 'data'])
        .where('viewer', '=', party)
        .where('owner', '=', entry.owner)
        .orderBy('at', 'desc')
        .limit(WINDOW + 1);
      const named = await newest.where('agent_id', '=', entry.agentId).execute();
      // The standard's request names the agent's party, and only a role says which agent that is.
      const unnamed =
        entry.kind === 'role' ? await newest.where('agent_id', '=', '').where('agent', '=', entry.agent).execute() : [];
      const rows = [...named, ...unnamed].sort((a, b) => Number(a.at < b.at) - Number(a.at > b.at));
      const complete = rows.length <= WINDOW && feed.primed() && feed.status().gap === undefined;
      const episodes = rows.slice(0, WINDOW).map(({ data }) => JSON.parse(data));
      return trackRecordOf(episodes, complete);
    },
  };
}
