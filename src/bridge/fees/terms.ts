/** The names in `daml/fees` and in the token standard (CIP-56), and how a role says that its fee is paid. */
import type { Header, Offer, Terms } from '../model.js';
import { unitsOf } from '../values.js';

const fees = 'canton-a2a-fees:CantonA2A.Fees';

/** A query that names one of these fails on a ledger without its package, so only a side that pays or is paid uses them. */
export const FeeTypes = {
  desk: `${fees}.Desk:FeeDesk`,
  checkout: `${fees}.Checkout:Checkout`,
  escrow: `${fees}.Escrow:FeeEscrow`,
  receipt: `${fees}.Escrow:FeeReceipt`,
  allocation: 'splice-api-token-allocation-v1:Splice.Api.Token.AllocationV1:Allocation',
  holding: 'splice-api-token-holding-v1:Splice.Api.Token.HoldingV1:Holding',
} as const;

/** In an offer's `meta` it names the token that fees are paid in, and in a ticket's it marks a funded request. */
export const INSTRUMENT_META = 'cip56.instrument';

export interface Instrument {
  admin: string;
  id: string;
}

/** Party ids hold no `/`, so no two instruments share a name. */
export const nameOf = ({ admin, id }: Instrument): string => `${admin}/${id}`;

export function instrumentOf(name: string): Instrument {
  const [admin = '', ...id] = name.split('/');
  return { admin, id: id.join('/') };
}

/** The name of the instrument in which the fee is paid. Nothing, where there is no fee or it is only owed. */
export function paidIn({ terms, offer }: { terms: Terms; offer?: Offer }): string | undefined {
  const name = offer?.meta[INSTRUMENT_META];
  return name && unitsOf(terms.feePerRequest) > 0n ? name : undefined;
}

export const fundedIn = (header: Header | undefined): string | undefined => header?.ticket.meta[INSTRUMENT_META];

/** A paid role's quotas have an id that the role's own choices refuse, and that only the fee desk accepts. */
export const quotaIdOf = ({ quotaId }: { quotaId: string }, isPaid: boolean): string =>
  isPaid ? `paid:${quotaId}` : quotaId;
