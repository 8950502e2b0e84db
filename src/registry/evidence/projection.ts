/** Keeps one row for each request that a party can see, and follows it through its contracts. */

import type { Projection } from '../../bridge/follower.js';
import {
  type RecordEvent,
  type RequestEvent,
  type ServiceEvent,
  serviceEventsOf,
  snapshotEvents,
} from '../../bridge/service-events.js';
import { prepared } from '../../store/prepared.js';
import { asKey } from '../../store/schema.js';
import type { Db } from '../../store/store.js';
import type { Tables } from '../../store/tables.js';
import { type Episode, isOpen } from './episode.js';

type Row = Omit<Tables['evidence'], 'data' | 'at' | 'viewer'> & { episode: Episode };

function recordOf({ view, contract, failure }: RecordEvent): Episode['record'] {
  const latency = Number(view.metrics.latencyMs ?? -1);
  return {
    outcome: view.outcome,
    failure: view.outcome === 'Failure' ? (failure?.kind ?? 'Failed') : undefined,
    latencyMs: latency >= 0 ? latency : undefined,
    slaConformance: view.metrics.slaConformance,
    attested: view.attested,
    coSigned: contract.signatories.includes(view.consumer),
  };
}

const select = prepared((db, key: Pick<Tables['evidence'], 'viewer' | 'contract_id'>) =>
  db
    .selectFrom('evidence')
    .selectAll()
    .where((row) => row.and(key)),
);
const insert = prepared((db, row: Tables['evidence']) =>
  db
    .insertInto('evidence')
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);
const update = prepared((db, { viewer, was, ...row }: Tables['evidence'] & { was: string }) =>
  db.updateTable('evidence').set(row).where('viewer', '=', viewer).where('contract_id', '=', was),
);

export function createEpisodes(viewer: string): Projection {
  const rowsOf = (db: Db) => db.selectFrom('evidence').selectAll().where('viewer', '=', viewer);
  const parse = ({ data, contract_id, owner, agent_id, agent }: Tables['evidence']): Row => ({
    ...{ contract_id, owner, agent_id, agent },
    episode: JSON.parse(data),
  });

  async function find(db: Db, contractId?: string): Promise<Row | undefined> {
    const row = contractId && (await select(db, { viewer, contract_id: contractId }));
    return row ? parse(row) : undefined;
  }

  const whereIs = ({ contract_id }: Row) => ({ viewer, contract_id });
  const columnsOf = ({ episode, ...row }: Row) => ({ ...row, viewer, at: episode.at, data: JSON.stringify(episode) });

  const replace = (db: Db, before: Row, after: Row) => update(db, { ...columnsOf(after), was: before.contract_id });

  async function follow(db: Db, event: RequestEvent | RecordEvent): Promise<unknown> {
    const { contract, header, view } = event;
    const owner = event.kind === 'request' ? event.view.owner : event.view.provider;
    const earlier = await find(db, event.predecessor);
    const before = earlier?.owner === owner && earlier.episode.consumer === view.consumer ? earlier : undefined;
    const agent = header?.agent ?? (event.kind === 'request' ? event.view.agent : before?.agent);
    // The standard's record does not name its agent, so only its request can say whose it is.
    if (agent === undefined) return;
    const record = event.kind === 'record' ? recordOf(event) : undefined;
    const first = before?.episode.record;
    const episode: Episode = {
      consumer: view.consumer,
      at: before && (first || !record) ? before.episode.at : new Date(contract.createdAt).toISOString(),
      // A confirmation makes a new contract, and that must not rewrite the verdict.
      record: first ? { ...first, attested: record?.attested ?? false } : record,
    };
    const agentId = asKey(header?.agentId ?? before?.agent_id ?? '');
    const row = { contract_id: contract.contractId, owner, agent_id: agentId, agent, episode };
    if (before) return replace(db, before, row);
    return insert(db, columnsOf(row));
  }

  async function apply(db: Db, event: ServiceEvent): Promise<unknown> {
    if (event.kind === 'note') return;
    if (event.kind === 'request' || event.kind === 'record') return follow(db, event);
    const row = await find(db, event.kind === 'dispute' ? event.dispute.recordId : event.contractId);
    if (!row) return;
    const { episode, owner } = row;
    if (event.kind === 'withdrawn') {
      // A record that its owner archives still counts.
      if (!isOpen(episode)) return;
      episode.cancelled = event.by === owner ? 'byOwner' : event.by === episode.consumer ? 'byConsumer' : 'other';
    } else if (episode.record && event.dispute.provider === owner && event.dispute.consumer === episode.consumer) {
      episode.record.disputed = true;
    }
    return replace(db, row, row);
  }

  return {
    async apply({ db }, { events }) {
      for (const event of serviceEventsOf(events)) await apply(db, event);
    },

    /** A contract that went in the gap may be in the snapshot under a new id, and must not count twice. */
    async reconcile({ db }, contracts) {
      for (const { event } of snapshotEvents(contracts, ['dispute'])) await apply(db, event);
      const active = new Set(contracts.map(({ contractId }) => contractId));
      for (const row of (await rowsOf(db).execute()).map(parse)) {
        const { record } = row.episode;
        const mayReturn =
          isOpen(row.episode) || (row.agent_id !== '' && record && !record.disputed && !record.attested);
        if (!mayReturn || active.has(row.contract_id)) continue;
        await db
          .deleteFrom('evidence')
          .where((each) => each.and(whereIs(row)))
          .execute();
      }
      for (const { event } of snapshotEvents(contracts, ['request', 'record'])) await apply(db, event);
    },
  };
}
