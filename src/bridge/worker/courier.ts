/** Turns what an agent has to tell into ledger commands. */

import type { LedgerError } from '../../ledger/errors.js';
import type { Command } from '../../ledger/ledger.js';
import { type Exercise, exercise } from '../../ledger/shorthand.js';
import type { Tx } from '../../store/store.js';
import type { JsonObject } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import type { Courier, Draft } from '../courier.js';
import { type Funding, fundingOf, throughEscrow } from '../fees/payee.js';
import { fundedIn } from '../fees/terms.js';
import {
  type AllocationErrand,
  type FeeOptions,
  MAX_BATCH_FEES,
  prepareAllocationErrand,
  retried,
} from '../fees/token.js';
import type { Follower } from '../follower.js';
import { Types } from '../model.js';
import { render } from '../template.js';
import { UNRECORDED } from './books.js';
import type { Intent, Job, Verdict } from './job.js';
import type { Jobs } from './jobs.js';
import { failed, failureVerdict } from './verdict.js';

interface CourierOptions {
  jobs: Jobs;
  capabilities: Capabilities;
  feeds: Map<string, Follower>;
  fees?: FeeOptions;
}

const UNPAID = 'The work was done, but its allocation could not be executed, so the fee is owed.';

/** Other refusals, such as a missing right or an unvetted package, can be mended, and must not cost a result. */
const blamesCommand = ({ kind, ledgerCode }: LedgerError): boolean =>
  kind === 'rejected' &&
  /^(DAML_|UNHANDLED_EXCEPTION|COMMAND_PREPROCESSING|INVALID_(ARGUMENT|FIELD)|MALFORMED_|LEDGER_API_INTERNAL)/.test(
    ledgerCode ?? 'DAML_',
  );

export function createCourier({ jobs, capabilities, feeds, fees }: CourierOptions): Courier<Intent, AllocationErrand> {
  /** The allocation that goes with the record, if any. One that has expired can still be released. */
  async function fundingFor({ db }: Tx, job: Job, intent: Intent): Promise<Funding | undefined> {
    if (intent.kind !== 'close' || intent.unfunded) return undefined;
    const funding = await fundingOf(db, job, fees);
    return funding?.hasExpired && intent.verdict.outcome !== 'Failure' ? undefined : funding;
  }

  function draft(tx: Tx, agent: string): Draft<Intent, AllocationErrand> {
    const commands: Command[] = [];
    const errands: AllocationErrand[] = [];
    const traceIds = new Set<string>();
    /** Completions that can share one root action, by who audits them. */
    const deliveries = new Map<string, { payload: JsonObject; parcels: { tag: string; command: Exercise }[] }>();

    function close({ header, consumer, template }: Job, id: string, verdict: Verdict, funding?: Funding): void {
      const { outcome, metrics } = verdict;
      if (verdict.outcome === 'Failure') {
        const { failure } = verdict;
        if (funding) errands.push(throughEscrow(funding, 'cancel', { current: id, failure, metrics }));
        else if (header)
          commands.push(exercise(Types.trackedRequest, id, 'TrackedRequest_Abort', { failure, metrics }));
        else commands.push(exercise(Types.request, id, 'AgentRequest_Fail', { reason: failure.reason, metrics }));
        return;
      }
      const capability = capabilities.ofTemplate(template);
      if (!capability) throw new Error(`A result waits for the ledger, but the manifest of ${template} was removed.`);
      const { choice, argument, batchTag: tag } = capability.manifest.record;
      const scope = { outcome, metrics, result: capability.result.encode(verdict.result) };
      // The ledger takes an interface's choice only under the interface's id.
      const target = choice === 'AgentRequest_Complete' ? Types.request : template;
      const command = exercise(target, id, choice, render(argument, scope) as JsonObject);
      if (!tag || !header) {
        commands.push(command);
        return;
      }
      if (funding) {
        const completion = { tag, value: { request: id, argument: command.argument } };
        errands.push(throughEscrow(funding, 'execute-transfer', { completion }));
        return;
      }
      const { auditObservers } = header;
      const delivery = deliveries.get(String(auditObservers)) ?? {
        payload: { agent, consumer, auditObservers },
        parcels: [],
      };
      deliveries.set(String(auditObservers), delivery);
      delivery.parcels.push({ tag, command });
    }

    return {
      async add({ subject, intent }) {
        const job = await jobs.get(tx.db, subject);
        const contract = job?.contract;
        if (!job || !contract) {
          const verdict = intent.kind === 'close' && !job?.recordId ? intent.verdict : undefined;
          if (job && verdict && verdict.outcome !== 'Failure') {
            await jobs.save(tx, { ...job, flag: UNRECORDED, kept: job.kept ?? verdict });
          }
          return 'moot';
        }
        traceIds.add(job.traceId);
        if (intent.kind === 'close') {
          const funding = fees && (await fundingFor(tx, job, intent));
          if (funding && errands.length === MAX_BATCH_FEES) return 'later';
          const isUnpaid = !funding && intent.verdict.outcome !== 'Failure' && fundedIn(job.header);
          if (isUnpaid && !job.flag) await jobs.save(tx, { ...job, flag: UNPAID });
          close(job, contract.id, intent.verdict, funding);
          return 'added';
        }
        const { number, events } = intent;
        const isNews = events !== undefined && number > job.notes.seen;
        const note = { number: String(number), events };
        if (isNews) commands.push(exercise(Types.exchangeRequest, contract.id, 'ExchangeRequest_Report', note));
        if (!contract.inProgress) commands.push(exercise(Types.request, contract.id, 'AgentRequest_MarkInProgress'));
        return isNews || !contract.inProgress ? 'added' : 'moot';
      },
      finish() {
        for (const { payload, parcels } of deliveries.values()) {
          const completions = parcels.map(({ tag, command: { contractId: request, argument } }) => ({
            tag,
            value: { request, argument },
          }));
          const batch = { template: Types.delivery, payload, choice: 'Delivery_Complete', argument: { completions } };
          const only = parcels.length === 1 ? parcels[0]?.command : undefined;
          // First, so that a ledger that takes one command at a time does not keep results waiting behind progress.
          commands.unshift(only ?? { kind: 'createAndExercise', ...batch });
        }
        return { commands, errands, traceIds };
      },
    };
  }

  return {
    feed: (party) => feeds.get(party),
    draft,
    prepare: fees && ((errand, { signal }) => prepareAllocationErrand(fees, errand, signal)),
    async refused(tx, { subject, intent }, error) {
      const job = await jobs.get(tx.db, subject);
      // A new context may mend any refusal by the token. One that lasts must not cost the result.
      if (fees && job && intent.kind === 'close' && (await fundingFor(tx, job, intent))) {
        return retried(intent, fees) ?? { ...intent, unfunded: true };
      }
      if (!job || intent.kind !== 'close' || intent.verdict.outcome === 'Failure' || !blamesCommand(error))
        return intent;
      const stop = failed(`The agent finished, but the ledger refused its result. ${error.message}`);
      await jobs.save(tx, { ...job, flag: stop.reason, kept: job.kept ?? intent.verdict });
      return { kind: 'close', verdict: failureVerdict(stop, intent.verdict.metrics.latencyMs) };
    },
  };
}
