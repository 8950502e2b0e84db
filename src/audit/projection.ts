/** Files what a party sees under its trace id. Steps are only ever added. */

import type { Projection } from '../bridge/follower.js';
import type { LedgerEvent, Update } from '../ledger/ledger.js';
import { asKey } from '../store/schema.js';
import type { Db } from '../store/store.js';
import { type Step, stepOf, subjectOf } from './step.js';

type Archived = Extract<LedgerEvent, { kind: 'archived' }>;

/** The standard's Cancel and Fail say why, and no contract repeats it. */
function reasonsOf({ choice, argument }: Archived): Pick<Step, 'by' | 'reason'> {
  const { party, reason } = (argument ?? {}) as Record<string, string>;
  if (choice === 'AgentRequest_Cancel') return { by: party, reason };
  return choice === 'AgentRequest_Fail' ? { reason } : {};
}

export function traceProjection(viewer: string): Projection {
  async function find(db: Db, contractId: string): Promise<Step | undefined> {
    const row = await db
      .selectFrom('steps')
      .select('data')
      .where((where) => where.and({ viewer, contract_id: contractId, ends: 0 }))
      .executeTakeFirst();
    return row && JSON.parse(row.data);
  }

  /** A contract comes again when it moves between synchronizers, and in the snapshot after a gap. */
  const add = (db: Db, step: Step, ends = 0) =>
    db
      .insertInto('steps')
      .values({ viewer, trace_id: asKey(step.traceId), contract_id: step.contractId, ends, data: JSON.stringify(step) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();

  async function apply(db: Db, { offset, updateId, recordTime: time, events }: Update): Promise<void> {
    const archived = new Map<string | undefined, Archived>();
    const replaced = new Set<string>();
    for (const event of events) {
      if (event.kind === 'archived') {
        archived.set(event.contractId, event);
        continue;
      }
      const consumed = archived.get(event.predecessor);
      const earlier = consumed && (await find(db, consumed.contractId));
      const step = stepOf(event.contract, earlier);
      if (!step) continue;
      const cause = earlier && { ...reasonsOf(consumed), choice: consumed.choice };
      await add(db, { ...step, ...cause, offset, updateId, time });
      if (earlier?.traceId === step.traceId) replaced.add(earlier.contractId);
    }
    for (const event of archived.values()) {
      const { contractId, template, choice } = event;
      const earlier = replaced.has(contractId) ? undefined : await find(db, contractId);
      if (!earlier) continue;
      const kind = choice === 'AgentRequest_Cancel' ? 'cancel' : 'archive';
      const place = { offset, updateId, time, contractId, template, choice };
      await add(db, { kind, ...subjectOf(earlier), ...place, ...reasonsOf(event) }, 1);
    }
  }

  return {
    apply: ({ db }, update) => apply(db, update),
    async reconcile({ db }, contracts) {
      for (const step of contracts.map((contract) => stepOf(contract))) if (step) await add(db, step);
    },
  };
}
