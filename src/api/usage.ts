/** What each key or subject has used, over every network. */
import { Router } from 'express';
import { access } from '../access/access.js';
import type { Journal } from '../access/journal.js';
import { fromUnits, unitsOf } from '../bridge/values.js';
import type { Store } from '../store/store.js';
import { CantonA2AError } from '../util/errors.js';
import { sendJson } from '../util/serve.js';

export interface Usage {
  /** A key's id, or a subject. */
  name: string;
  calls: number;
  lastCall?: string;
  tasks: number;
  fees: { currency: string; owed: string; paid: string }[];
  trafficCost: number;
}

type Totals = Omit<Usage, 'fees'> & { fees: Map<string, { owed: bigint; paid: bigint }> };

async function usageBy(column: 'caller' | 'subject', journal: Journal, stores: Store[]): Promise<Usage[]> {
  const all = new Map<string, Totals>();
  function totalsOf(name: string): Totals {
    const totals = all.get(name) ?? { name, calls: 0, tasks: 0, fees: new Map(), trafficCost: 0 };
    all.set(name, totals);
    return totals;
  }

  for (const { id, subject, calls, last_call } of await journal.calls()) {
    const totals = totalsOf(column === 'caller' ? id : subject);
    totals.calls += calls;
    if (last_call > (totals.lastCall ?? '')) totals.lastCall = last_call;
  }
  for (const { db } of stores) {
    for (const { [column]: name, fee, tasks, traffic } of await db.selectFrom('usage_totals').selectAll().execute()) {
      if (tasks === 0) continue;
      const totals = totalsOf(name);
      totals.tasks += tasks;
      totals.trafficCost += traffic;
      if (!fee) continue;
      const { amount, currency, paid } = JSON.parse(fee);
      const sums = totals.fees.get(currency) ?? { owed: 0n, paid: 0n };
      sums[paid ? 'paid' : 'owed'] += unitsOf(amount) * BigInt(tasks);
      totals.fees.set(currency, sums);
    }
  }
  return [...all.values()]
    .sort((a, b) => b.calls - a.calls)
    .map(({ fees, ...totals }) => ({
      ...totals,
      fees: [...fees].map(([currency, { owed, paid }]) => ({ currency, owed: fromUnits(owed), paid: fromUnits(paid) })),
    }));
}

/** `stores` are those of the gateways. */
export const usageRoutes = (journal: Journal, stores: Store[]): Router =>
  Router().get('/v1/admin/usage', async ({ headers, query: { groupBy = 'key' } }, response) => {
    access.requireAdmin(headers);
    if (groupBy !== 'key' && groupBy !== 'subject')
      throw new CantonA2AError('invalid', 'groupBy must be key or subject.');
    sendJson(response, { groupBy, usage: await usageBy(groupBy === 'key' ? 'caller' : 'subject', journal, stores) });
  });
