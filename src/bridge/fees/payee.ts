/** The worker's side of fees: no work without its allocation, and no record without executing or releasing it. */
import { exercise } from '../../ledger/shorthand.js';
import type { Db } from '../../store/store.js';
import { excerpt, type JsonObject } from '../../util/json.js';
import type { Header } from '../model.js';
import { escrowsOf } from './escrows.js';
import { FeeTypes, fundedIn } from './terms.js';
import { type AllocationErrand, type FeeOptions, findToken } from './token.js';

interface Request {
  party: string;
  header?: Header;
  contract?: { id: string };
}

export type Funding = NonNullable<Awaited<ReturnType<typeof fundingOf>>>;

/** The escrow and the allocation of a request, while it has both. */
export async function fundingOf(db: Db, { party, header, contract }: Request, options: FeeOptions | undefined) {
  const instrument = fundedIn(header);
  if (!contract || !instrument || !findToken(options, instrument)) return undefined;
  const row = await escrowsOf(db, party).where('request_id', '=', contract.id).executeTakeFirst();
  if (!row?.escrow_id || !row.allocation_id) return undefined;
  return { instrument, escrow: row.escrow_id, allocation: row.allocation_id, hasExpired: row.expiry <= Date.now() };
}

/** Why a request that claims to be funded must not be started. */
export async function fundingFault(db: Db, request: Request, options: FeeOptions | undefined) {
  const instrument = fundedIn(request.header);
  if (!instrument) return undefined;
  if (!findToken(options, instrument)) return `The provider's worker takes no fees in ${excerpt(instrument, 400)}.`;
  const funding = await fundingOf(db, request, options);
  if (!funding) return 'The allocation for its fee was withdrawn, or expired, before the work began.';
  return funding.hasExpired ? 'The allocation for its fee expired before the work began.' : undefined;
}

const CHOICES = { 'execute-transfer': 'FeeEscrow_Complete', cancel: 'FeeEscrow_Abort' };

export const throughEscrow = (
  { instrument, escrow: contractId, allocation }: Funding,
  action: keyof typeof CHOICES,
  argument: JsonObject,
): AllocationErrand => ({
  instrument,
  allocation,
  action,
  command: exercise(FeeTypes.escrow, contractId, CHOICES[action], argument),
});
