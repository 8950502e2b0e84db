/** How much of its daily limits a consumer has used, by its quota contracts. */

import type { Role } from '../../bridge/directory.js';
import { paidIn, quotaIdOf } from '../../bridge/fees/terms.js';
import type { Projection } from '../../bridge/follower.js';
import type { Quota } from '../../bridge/model.js';
import type { Contract } from '../../ledger/ledger.js';
import { asKey } from '../../store/schema.js';
import type { Db } from '../../store/store.js';

export interface Usage {
  day: string;
  limit: string;
  used: string;
  remaining: string;
  resetsAt: string;
}

const DAY_MS = 86_400_000;

const quotaKey = (owner: string, quotaId: string): string => asKey(`${owner}/${quotaId}`);

/** Takes quota contracts only. */
export function createUsage(consumer: string): Projection {
  const all = (db: Db) => db.deleteFrom('usage').where('consumer', '=', consumer);

  async function keep(db: Db, { contractId, payload }: Contract): Promise<void> {
    const { owner, quotaId, day, used, consumer: holder } = payload as unknown as Quota;
    if (holder !== consumer) return;
    const data = JSON.stringify({ day, used });
    await db
      .insertInto('usage')
      .values({ consumer, contract_id: contractId, quota: quotaKey(owner, quotaId), data })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  return {
    async apply({ db }, { events }) {
      for (const event of events) {
        if (event.kind === 'created') await keep(db, event.contract);
        else await all(db).where('contract_id', '=', event.contractId).execute();
      }
    },
    async reconcile({ db }, contracts) {
      await all(db).execute();
      for (const contract of contracts) await keep(db, contract);
    },
  };
}

/** Nothing, where the role keeps no count that we can read. */
export async function usageOf(db: Db, consumer: string, role: Role, now: number): Promise<Usage | undefined> {
  const grant = role.grants?.find((each) => each.consumer === consumer);
  if (!grant) return undefined;
  const row = await db
    .selectFrom('usage')
    .select('data')
    .where('consumer', '=', consumer)
    .where('quota', '=', quotaKey(role.owner, quotaIdOf(grant, Boolean(paidIn(role)))))
    .executeTakeFirst();
  if (!row) return undefined;
  const counted: Pick<Quota, 'day' | 'used'> = JSON.parse(row.data);
  const day = new Date(now).toISOString().slice(0, 10);
  // As in `Quota_Charge`, a count for a later day than ours still holds.
  const used = day > (counted.day ?? '') ? '0' : counted.used;
  const limit = role.terms.maxRequestsPerDay;
  const left = BigInt(limit) - BigInt(used);
  const resetsAt = new Date(Date.parse(day) + DAY_MS).toISOString();
  return { day, limit, used, remaining: String(left > 0n ? left : 0n), resetsAt };
}
