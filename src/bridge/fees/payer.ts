/** The gateway's side of fees: it funds requests, and takes back each allocation that will not be executed. */

import type { Logger } from 'pino';
import type { Ledger } from '../../ledger/ledger.js';
import { exercise } from '../../ledger/shorthand.js';
import type { Leases } from '../../store/leases.js';
import type { Store, Tx } from '../../store/store.js';
import { repeat } from '../../util/backoff.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Prepared, Preparing } from '../courier.js';
import type { Outbox } from '../outbox.js';
import { type CheckoutErrand, prepareCheckout } from './checkout.js';
import { escrowsOf } from './escrows.js';
import type { PayerOptions } from './price.js';
import { FeeTypes, nameOf } from './terms.js';
import { type AllocationErrand, findToken, prepareAllocationErrand, requireToken } from './token.js';

/** Its subject is an escrow. Withdrawing needs only the token's admin, so it never waits for a provider that is offline. */
export type ReleaseIntent = { kind: 'withdraw' } | { kind: 'close' };

export type PayerErrand = CheckoutErrand | AllocationErrand;

const SWEEP_MS = 250;
const SWEEP_ROWS = 500;
const RELEASE_AGAIN_MS = 10_000;
/** A checkout that is undecided for this long waits for an offline provider, and must not hold up the others. */
const TURN_MS = 15_000;

/** Without its registry an allocation cannot be withdrawn, so an instrument may go only once it has none. */
export async function assertReleasable({ db }: Store, options: PayerOptions | undefined): Promise<void> {
  const rows = await db.selectFrom('escrows').select('instrument').where('allocation_id', 'is not', null).execute();
  const lost = rows.find(({ instrument }) => !findToken(options, instrument));
  if (!lost) return;
  throw new CantonA2AError(
    'invalid',
    `Fees are still allocated in ${lost.instrument}. Keep it in gateway.fees.instruments until their tasks end; ` +
      'a maxFeePerRequest of "0" stops new ones.',
  );
}

export function createPreparer(options: PayerOptions, ledger: Ledger, leases: Leases) {
  /** A party's checkouts spend the same holdings, so they take turns. */
  async function takeTurn(party: string, { decided, signal }: Preparing): Promise<void> {
    const lease = await leases.wait(`checkout ${party}`, { signal });
    if (!lease) throw signal.reason;
    const impatience = setTimeout(lease.release, TURN_MS);
    void decided.then(() => {
      clearTimeout(impatience);
      lease.release();
    });
  }

  return async function prepare(errand: PayerErrand, preparing: Preparing): Promise<Prepared> {
    const { signal } = preparing;
    if ('action' in errand) return prepareAllocationErrand(options, errand, signal);
    const { registry } = requireToken(options, nameOf(errand.fee.instrument));
    await takeTurn(errand.fee.payer, preparing);
    return prepareCheckout(errand, { ledger, registry, settleSeconds: options.settleSeconds, signal });
  };
}

/** What to send for an escrow, unless the ledger shows it done. */
export async function releaseOf({ db }: Tx, party: string, id: string, { kind }: ReleaseIntent) {
  const row = await escrowsOf(db, party).where('id', '=', id).executeTakeFirst();
  const contractId = kind === 'withdraw' ? row?.allocation_id : row?.escrow_id;
  if (!row || !contractId) return undefined;
  if (kind === 'close') return exercise(FeeTypes.escrow, contractId, 'FeeEscrow_Close');
  const command = exercise(FeeTypes.allocation, contractId, 'Allocation_Withdraw');
  return { instrument: row.instrument, allocation: contractId, action: kind, command } satisfies AllocationErrand;
}

/** A release is never given up. */
export async function releaseLater({ db }: Tx, id: string): Promise<undefined> {
  await db
    .updateTable('escrows')
    .set({ due: Date.now() + RELEASE_AGAIN_MS })
    .where('id', '=', id)
    .where('due', 'is', null)
    .execute();
}

interface SweeperOptions {
  outbox: Pick<Outbox<ReleaseIntent>, 'add'>;
  /** The parties whose feeds have caught up. In a replay, an escrow is due only until its end is read. */
  parties(): string[];
  store: Store;
  log: Logger;
}

/** Queues the release of each escrow whose request has ended without it, or whose allocation has expired. Returns its stop. */
export function startSweeper({ outbox, parties, store, log }: SweeperOptions) {
  const dueIn = ({ db }: Pick<Tx, 'db'>, ready: string[]) =>
    db
      .selectFrom('escrows')
      .selectAll()
      .where('due', '<=', Date.now())
      .where('party', 'in', ready)
      .limit(SWEEP_ROWS)
      .execute();

  async function sweep(tx: Tx, ready: string[]): Promise<void> {
    for (const { party, id, owner, instrument, allocation_id } of await dueIn(tx, ready)) {
      const kind = allocation_id ? 'withdraw' : 'close';
      const lane = { id: `${party} ${kind} ${allocation_id ? instrument : owner}`, party };
      await outbox.add(tx, lane, { subject: id, intent: { kind } });
      await tx.db.updateTable('escrows').set({ due: null }).where('party', '=', party).where('id', '=', id).execute();
    }
  }

  return repeat(
    SWEEP_MS,
    async (ready = parties()) =>
      ready.length > 0 && (await dueIn(store, ready)).length > 0 && store.write((tx) => sweep(tx, ready)),
    (err) => log.error({ err }, 'allocations could not be queued for release, and will be again'),
  );
}
