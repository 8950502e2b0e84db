/** The options by which an owner sets an agent's terms and audience. */
import type { Command } from 'commander';
import type { Revision } from '../../bridge/owner/revision.js';
import { CantonA2AError } from '../../util/errors.js';
import { type Money, money, repeated, wholeNumber } from '../options.js';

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
