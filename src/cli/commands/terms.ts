/** The options by which an owner sets an agent's terms and audience, and how the result is shown. */
import type { Command } from 'commander';
import { paidIn } from '../../bridge/fees/terms.js';
import type { Holdings } from '../../bridge/owner/plan.js';
import type { Revision } from '../../bridge/owner/revision.js';
import { CantonA2AError } from '../../util/errors.js';
import { type Money, money, repeated, wholeNumber } from '../options.js';
import { print, printJson, printTable } from '../output.js';

export interface TermsOptions {
  consumer?: string[];
  auditor?: string[];
  removeConsumer?: string[];
  removeAuditor?: string[];
  maxPerDay?: string;
  cap?: Money | false;
  fee?: Money;
  feeInstrument?: string | false;
  latencyTargetMs?: string | false;
  requireMandate?: boolean;
  listWith?: string[];
  access?: string;
  unlist?: boolean;
  only?: string;
}

export const withTerms = (command: Command): Command =>
  command
    .option('--consumer <party>', 'let this party call the agent (repeatable)', repeated)
    .option('--auditor <party>', 'let this party read its requests and records (repeatable)', repeated)
    .option('--max-per-day <n>', 'requests for each consumer in a UTC day (10000 at first)', wholeNumber)
    .option('--cap <money>', 'the most that one settlement may move, such as "1000000 USD"', money)
    .option('--no-cap', 'remove the cap')
    .option('--fee <money>', 'what a consumer owes for each request', money)
    .option('--fee-instrument <admin/id>', 'have the fee paid in this token, one of worker.fees.instruments')
    .option('--no-fee-instrument', 'leave the fee owed, not paid')
    .option('--latency-target-ms <n>', 'the target that SLA conformance is measured against', wholeNumber)
    .option('--no-latency-target-ms', 'remove the target')
    .option('--require-mandate', 'ask gateways for an AP2 mandate with each message')
    .option('--no-require-mandate', 'stop asking for one')
    .option('--list-with <party>', "list the agent publicly in this party's registry (repeatable)", repeated)
    .option('--access <text>', 'on a public listing: how to ask for access')
    .option('--unlist', 'remove the public listing');

export async function revisionOf(options: TermsOptions): Promise<Revision> {
  const { checkParty } = await import('../config.js');
  const parties = (given: string[] | undefined, flag: string) => given?.map((party) => checkParty(party, flag));
  const { cap, fee, latencyTargetMs, access, unlist, only } = options;
  const registries = parties(options.listWith, '--list-with');
  if (Boolean(registries) !== Boolean(access) || (unlist && registries)) {
    throw new CantonA2AError('invalid', 'A public listing takes both --list-with and --access, and no --unlist.');
  }
  return {
    addConsumers: parties(options.consumer, '--consumer'),
    removeConsumers: parties(options.removeConsumer, '--remove-consumer'),
    addAuditors: parties(options.auditor, '--auditor'),
    removeAuditors: parties(options.removeAuditor, '--remove-auditor'),
    maxRequestsPerDay: options.maxPerDay,
    cap: cap === false ? null : cap,
    fee,
    instrument: options.feeInstrument === false ? null : options.feeInstrument,
    requireMandate: options.requireMandate,
    latencyTargetMs: latencyTargetMs === false ? null : latencyTargetMs,
    listing: unlist ? null : registries && access ? { registries, access } : undefined,
    only: only && checkParty(only, '--only'),
  };
}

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
