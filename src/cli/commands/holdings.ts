/** Shows an owner's roles and listings. */
import { paidIn } from '../../bridge/fees/terms.js';
import type { Holdings } from '../../bridge/owner/plan.js';
import { print, printJson, printTable } from '../output.js';

export function printHoldings({ roles, listings }: Holdings, json: boolean | undefined): void {
  if (json) printJson({ roles, listings });
  else describe(roles, listings);
}

function describe(roles: Holdings['roles'], listings: Holdings['listings']): void {
  if (roles.length === 0) print('There are no roles.');
  for (const agentId of new Set(roles.map((role) => role.agentId))) {
    const own = roles.filter((role) => role.agentId === agentId);
    const all = (pick: (role: (typeof own)[number]) => string[]) =>
      [...new Set(own.flatMap(pick))].join(', ') || 'none';
    const registries = listings.flatMap((listing) => (listing.agentId === agentId ? listing.registries : []));
    printTable([
      ['Agent', agentId],
      ['Party', all((role) => [role.agent])],
      ['Endpoint', all((role) => [role.endpoint])],
      ['Capabilities', all((role) => role.offer?.capabilities ?? [role.template])],
      ['Auditors', all((role) => role.auditObservers)],
      ['Listed with', registries.join(', ') || 'nobody'],
    ]);
    const rows = own.flatMap(({ observers, terms, offer }) => {
      const amount = (text: string, currency?: string | null) =>
        `${text.replace(/\.0*$|(\.\d*[1-9])0+$/, '$1')} ${currency ?? ''}`;
      const cap = terms.maxAmountPerRequest == null ? 'none' : amount(terms.maxAmountPerRequest, offer?.capCurrency);
      const instrument = paidIn({ terms, offer });
      return observers.map((party) => [
        party,
        terms.maxRequestsPerDay,
        cap,
        amount(terms.feePerRequest, terms.feeCurrency) + (instrument ? `, paid in ${instrument}` : ''),
      ]);
    });
    if (rows.length > 0) printTable([['CONSUMER', 'PER DAY', 'CAP', 'FEE'], ...rows]);
    else print(`Nobody may call it yet. Add a consumer: canton-a2a agents update ${agentId} --consumer PARTY`);
    print('');
  }
}
