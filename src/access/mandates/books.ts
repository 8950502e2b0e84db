/** Counts what mandates and keys have spent, in the same writes as the tasks that spend it. */
import type { Db } from '../../store/store.js';
import { refusal } from './refusal.js';

/** One more use of an account, and how far that account may go. Several limits may share an account. */
export interface Limit {
  account: string;
  units: bigint;
  maxUses?: number;
  maxUnits?: bigint;
  /** The use counts even if the request never runs. */
  isFinal?: boolean;
  /** When the account could first have been used, in seconds. Books that began later may have missed a use. */
  countsFrom?: number;
  refusal(spent: bigint): Error;
}

/** What to give back to each account. */
export type Hold = Record<string, string>;

async function balanceOf(db: Db, account: string) {
  const row = await db.selectFrom('spending').selectAll().where('account', '=', account).executeTakeFirst();
  return { uses: row?.uses ?? 0, units: BigInt(row?.units ?? 0) };
}

async function add(db: Db, account: string, uses: number, units: bigint): Promise<void> {
  const before = await balanceOf(db, account);
  const after = { uses: before.uses + uses, units: String(before.units + units) };
  await db
    .insertInto('spending')
    .values({ account, ...after })
    .onConflict((conflict) => conflict.column('account').doUpdateSet(after))
    .execute();
}

async function assertCounted(db: Db, from: number): Promise<void> {
  const { since } = await db.selectFrom('spending_start').select('since').executeTakeFirstOrThrow();
  if (from >= since) return;
  const when = new Date(since * 1000).toISOString();
  const message = `An open mandate or the checkout is older than this gateway's store (${when}), so its use so far is unknown. Issue a new one.`;
  throw refusal('unresolved_constraint', message);
}

/** Call it inside a write, which makes the checks and the entries one step. */
export async function reserve(db: Db, limits: Limit[]): Promise<Hold> {
  for (const { account, units, maxUses, maxUnits, countsFrom, refusal: refuse } of limits) {
    if (countsFrom !== undefined) await assertCounted(db, countsFrom);
    const spent = await balanceOf(db, account);
    const isOver = maxUnits !== undefined && spent.units + units > maxUnits;
    if (isOver || (maxUses !== undefined && spent.uses >= maxUses)) throw refuse(spent.units);
  }
  const hold: Hold = {};
  for (const { account, units, isFinal } of new Map(limits.map((limit) => [limit.account, limit])).values()) {
    await add(db, account, 1, units);
    if (!isFinal) hold[account] = String(units);
  }
  return hold;
}

export async function giveBack(db: Db, hold: Hold): Promise<void> {
  for (const [account, units] of Object.entries(hold)) await add(db, account, -1, -BigInt(units));
}
