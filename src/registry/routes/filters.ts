import { unitsOf } from '../../bridge/values.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Search } from '../search/search.js';
import type { Facet, Item } from '../search/shelf.js';

export interface Filters extends Partial<Record<Facet, string[]>> {
  q?: string;
  maxFee?: string;
  minCap?: string;
  capCurrency?: string;
  callable?: boolean;
  granted?: boolean;
}

/** A role that implements only the standard's interface does not say which currency its cap is in. */
const allows = ({ cap, entry }: Item, amount: bigint, currency?: string): boolean =>
  cap === undefined || (cap >= amount && (entry.offer?.capCurrency?.toUpperCase() ?? currency) === currency);

/** Amounts in different currencies are never compared. */
export function searchOf({ q, maxFee, minCap, capCurrency, callable, granted, ...facets }: Filters): Search {
  const fee = maxFee === undefined ? undefined : unitsOf(maxFee);
  const amount = minCap === undefined ? undefined : unitsOf(minCap);
  if (fee && facets.feeCurrency?.length !== 1) {
    throw new CantonA2AError('invalid', 'maxFee needs one feeCurrency, as in maxFee=0.50&feeCurrency=USD.');
  }
  if ((minCap === undefined) !== (capCurrency === undefined)) {
    throw new CantonA2AError('invalid', 'minCap and capCurrency go together, as in minCap=5000&capCurrency=USD.');
  }
  const currency = capCurrency?.toUpperCase();
  return {
    text: q,
    facets,
    where: (item) =>
      (fee === undefined || item.fee <= fee) &&
      (amount === undefined || allows(item, amount, currency)) &&
      (callable === undefined || item.callable === callable) &&
      (granted === undefined || (item.entry.kind === 'role') === granted),
  };
}
