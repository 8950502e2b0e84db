/** Keeps one row for each funded request that a party sees, until both its escrow and its allocation are gone. */
import type { Contract, LedgerEvent, Query, TypeId } from '../../ledger/ledger.js';
import type { Db, Tx } from '../../store/store.js';
import type { Tables } from '../../store/tables.js';
import { canonicalJson } from '../../util/json.js';
import { type Header, Types } from '../model.js';
import { FeeTypes, type Instrument, nameOf } from './terms.js';
import { type FeeOptions, findToken } from './token.js';

export type Escrow = Tables['escrows'];

interface Payload {
  header: Header;
  request: string;
  allocation: string;
  instrument: Instrument;
  settleBefore: string;
}

export const withEscrows = (query: Query, ...more: TypeId[]): Query => ({
  ...query,
  interfaces: [...query.interfaces, FeeTypes.allocation],
  templates: [...query.templates, FeeTypes.escrow, ...more],
});

export const escrowsOf = (db: Db, party: string) => db.selectFrom('escrows').selectAll().where('party', '=', party);

/** `isOurs` picks the requests in which the party has the part that this side plays. */
export function createEscrowBook(party: string, options: FeeOptions, isOurs: (header: Header) => boolean) {
  function rowOf({ template, contractId, payload }: Contract): Escrow | undefined {
    if (template !== FeeTypes.escrow) return undefined;
    const { header, request, allocation, instrument, settleBefore } = payload as unknown as Payload;
    if (!isOurs(header) || !findToken(options, nameOf(instrument))) return undefined;
    const expiry = Date.parse(settleBefore);
    const ids = { escrow_id: contractId, request_id: request, allocation_id: allocation };
    return { party, id: contractId, ...ids, owner: header.owner, instrument: nameOf(instrument), expiry, due: expiry };
  }

  const insert = ({ db }: Tx, row: Escrow) =>
    db
      .insertInto('escrows')
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute();

  /** `current` gives the id that a contract now has, or null. Once one of the three is gone, the others are due to go. */
  async function update({ db }: Tx, row: Escrow, current: (id: string) => string | null): Promise<void> {
    const [escrow_id = null, request_id = null, allocation_id = null] = [
      row.escrow_id,
      row.request_id,
      row.allocation_id,
    ].map((id) => id && current(id));
    const key = { party, id: row.id };
    const due = escrow_id && request_id && allocation_id ? row.due : 0;
    await (escrow_id || allocation_id
      ? db
          .updateTable('escrows')
          .set({ escrow_id, request_id, allocation_id, due })
          .where((each) => each.and(key))
      : db.deleteFrom('escrows').where((each) => each.and(key))
    ).execute();
  }

  return {
    /** Takes one transaction's events. It returns them without the ends of escrows and allocations. */
    async apply(tx: Tx, events: LedgerEvent[]): Promise<LedgerEvent[]> {
      const successors = new Map<string, string | null>();
      for (const event of events) {
        if (event.kind === 'archived') successors.set(event.contractId, null);
        else {
          const { contract, predecessor } = event;
          const row = rowOf(contract);
          if (row) await insert(tx, row);
          if (predecessor && contract.views[Types.request]) successors.set(predecessor, contract.contractId);
        }
      }
      if (successors.size === 0) return events;
      const ended = [...successors.keys()];
      const rows = await escrowsOf(tx.db, party)
        .where((row) =>
          row.or((['escrow_id', 'request_id', 'allocation_id'] as const).map((id) => row(id, 'in', ended))),
        )
        .execute();
      function current(id: string): string | null {
        const next = successors.get(id);
        return next === undefined ? id : next && current(next);
      }
      for (const row of rows) await update(tx, row, current);
      const taken = new Set(rows.flatMap((row) => [row.escrow_id, row.allocation_id]));
      return events.filter((event) => event.kind === 'created' || !taken.has(event.contractId));
    },

    /** A request may have been marked in progress during the gap, and then only its header tells which it is. */
    async reconcile(tx: Tx, contracts: Contract[]): Promise<void> {
      const active = new Set(contracts.map(({ contractId }) => contractId));
      const byHeader = new Map(
        contracts.flatMap(({ views, contractId }) => {
          const header = views[Types.trackedRequest];
          return header ? [[canonicalJson(header), contractId]] : [];
        }),
      );
      const requests = new Map<string, string | undefined>();
      for (const contract of contracts) {
        const row = rowOf(contract);
        if (!row) continue;
        await insert(tx, row);
        requests.set(row.id, byHeader.get(canonicalJson(contract.payload.header)));
      }
      for (const row of await escrowsOf(tx.db, party).execute()) {
        await update(tx, row, (id) => (active.has(id) ? id : (id === row.request_id && requests.get(row.id)) || null));
      }
    },
  };
}
