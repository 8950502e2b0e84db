/** Turns what a consumer wants done into ledger commands. */

import { LedgerError } from '../../ledger/errors.js';
import type { Command, Ledger } from '../../ledger/ledger.js';
import { exercise } from '../../ledger/shorthand.js';
import type { Leases } from '../../store/leases.js';
import { asKey } from '../../store/schema.js';
import type { Tx } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import type { Courier, Draft, Lane } from '../courier.js';
import type { Directory, Role } from '../directory.js';
import type { CheckoutErrand } from '../fees/checkout.js';
import { createPreparer, type PayerErrand, type ReleaseIntent, releaseLater, releaseOf } from '../fees/payer.js';
import { isWithin, type PayerOptions, type Price, priceOf } from '../fees/price.js';
import { instrumentOf, quotaIdOf } from '../fees/terms.js';
import { MAX_BATCH_FEES, mayPass, retried } from '../fees/token.js';
import type { Follower } from '../follower.js';
import { type Ticket, Types } from '../model.js';
import { State } from '../protocol.js';
import { render } from '../template.js';
import { toDecimal } from '../values.js';
import { type GatewayTask, statusOf, type TaskIdentity } from './task.js';
import type { Tasks } from './tasks.js';

/** `price` is the fee that was to be paid when the task was accepted. A `restored` one may have been cancelled since. */
type RequestIntent = {
  kind: 'request';
  input: JsonObject;
  ticket: Ticket;
  price?: Price;
  failingSince?: number;
  restored?: true;
};

export type Intent =
  | RequestIntent
  | ReleaseIntent
  | { kind: 'turn'; key: string; body: string }
  | { kind: 'cancel' }
  | { kind: 'expire' }
  | { kind: 'confirm' }
  | { kind: 'dispute'; reason: string };

/** As many task ids as fit in a command id, which has 255 characters. */
const MAX_NAMED_TASKS = 6;

export const taskIdsOfCommand = (commandId: string): string[] =>
  /^[\da-f]{24}(_[\da-f-]{36})+$/.test(commandId) ? commandId.split('_').slice(1) : [];

export const laneOf = (task: TaskIdentity): Lane => ({
  id: `${task.consumer} ${task.owner}/${asKey(task.agentId)}`,
  party: task.consumer,
});

interface CourierOptions {
  tasks: Tasks;
  directory: Directory;
  capabilities: Capabilities;
  feeds: Map<string, Follower>;
  ledger: Ledger;
  leases: Leases;
  fees?: PayerOptions;
}

const isRelease = (intent: Intent): intent is ReleaseIntent => intent.kind === 'withdraw' || intent.kind === 'close';

function priceNow(role: Role, accepted: Price | undefined, fees: PayerOptions | undefined) {
  try {
    const price = priceOf(role, fees);
    if (!price || isWithin(price, accepted)) return price;
    return new LedgerError('rejected', 'feePerRequest: the owner changed the fee after the task was accepted.');
  } catch (error) {
    if (error instanceof CantonA2AError) return new LedgerError('rejected', error.message);
    throw error;
  }
}

/** The command for a task that is on the ledger, unless it is done or pointless. */
function followUp(task: GatewayTask, intent: Exclude<Intent, RequestIntent | ReleaseIntent>): Command | undefined {
  const { contract, consumer: party, stage, record } = task;
  if (!contract) return undefined;
  switch (intent.kind) {
    case 'turn':
      if (stage !== 'open' || task.turns.find(({ key }) => key === intent.key)?.onLedger) return undefined;
      return exercise(Types.exchangeRequest, contract.id, 'ExchangeRequest_Reply', { turn: intent.body });
    case 'cancel':
      if (stage !== 'open' || task.cancel !== 'queued') return undefined;
      if (contract.tracked) return exercise(Types.trackedRequest, contract.id, 'TrackedRequest_AskCancel');
      return exercise(Types.request, contract.id, 'AgentRequest_Cancel', {
        party,
        reason: 'The caller cancelled the task.',
      });
    case 'expire':
      if (statusOf(task).state !== State.submitted) return undefined;
      return exercise(Types.request, contract.id, 'AgentRequest_Cancel', {
        party,
        reason: 'It was not taken up by its deadline.',
      });
    case 'confirm':
      return record?.attested ? undefined : exercise(Types.record, contract.id, 'ServiceRecord_Confirm');
    case 'dispute':
      return exercise(Types.record, contract.id, 'ServiceRecord_Dispute', { party, reason: intent.reason });
  }
}

function feeHasChanged({ agreedFee: agreed }: GatewayTask, { terms }: Role): boolean {
  if (!agreed) return false;
  const amount = toDecimal(terms.feePerRequest);
  return amount !== agreed.amount || (amount !== '0.0' && terms.feeCurrency !== agreed.currency);
}

/** It names the role, since the outbox takes the same words twice as final, and a new role's quota may be on its way. */
const noQuota = (role: string) =>
  new LedgerError('stale', `maxRequestsPerDay: the owner has given this party no quota under the role ${role}`);

export function createCourier(options: CourierOptions): Courier<Intent, PayerErrand> {
  const { tasks, directory, capabilities, feeds, ledger, leases, fees } = options;

  async function quotaOf({ db }: Tx, consumer: string, role: Role, isPaid: boolean): Promise<string | undefined> {
    const grant = role.grants?.find((each) => each.consumer === consumer);
    const row = await db
      .selectFrom('quotas')
      .select('contract_id')
      .where('consumer', '=', consumer)
      .where('owner', '=', role.owner)
      .where('quota_id', '=', grant ? asKey(quotaIdOf(grant, isPaid)) : '')
      .executeTakeFirst();
    return row?.contract_id;
  }

  function draft(tx: Tx, consumer: string): Draft<Intent, PayerErrand> {
    const commands: Command[] = [];
    const named: string[] = [];
    const errands: PayerErrand[] = [];
    const traceIds = new Set<string>();
    let orders: CheckoutErrand['orders'] | undefined;

    async function addRequest(task: GatewayTask, { input, ticket, price: accepted, restored }: RequestIntent) {
      if (restored)
        return new LedgerError('rejected', 'It had not been sent when the store was restored. Send it anew.');
      if (Date.parse(task.deadline ?? '') < Date.now()) return new LedgerError('rejected', 'Its deadline has passed.');
      const role = directory.role(consumer, task);
      const capability = capabilities.get(task.capability);
      if (!role)
        return new LedgerError('stale', 'observers: the agent was retired, or this party may no longer call it');
      if (!capability) return new LedgerError('rejected', `The manifest of "${task.capability}" was removed.`);
      if (feeHasChanged(task, role)) {
        return new LedgerError('rejected', 'feePerRequest: the fee has changed since this request was approved');
      }
      const { choice, argument, batchTag } = capability.manifest.request;
      const onRole = (name: string, given: JsonObject) => exercise(role.template, role.contractId, name, given);
      const value = capability.input.encode(input);
      if (!batchTag) {
        if (named.length === MAX_NAMED_TASKS) return 'later';
        const scope = { consumer, ticket, traceId: ticket.traceId, input: value };
        commands.push(onRole(choice, render(argument, scope) as JsonObject));
        named.push(task.id);
        return 'added';
      }
      const price = priceNow(role, accepted, fees);
      if (price instanceof LedgerError) return price;
      if (price && orders?.length === MAX_BATCH_FEES) return 'later';
      if (!orders) {
        const quota = await quotaOf(tx, consumer, role, price !== undefined);
        if (!quota) return noQuota(role.contractId);
        orders = [];
        if (price) {
          const parties = { payer: consumer, payee: role.owner, executor: role.agent };
          const fee = { ...parties, amount: price.amount, instrument: instrumentOf(price.instrument) };
          errands.push({ fee, role: role.contractId, quota, orders });
        } else commands.push(onRole('AgentRole_RequestMany', { consumer, quota, orders }));
      }
      orders.push({ ticket, input: { tag: batchTag, value } });
      return 'added';
    }

    async function addRelease(escrow: string, intent: ReleaseIntent) {
      if (errands.length === MAX_BATCH_FEES) return 'later';
      const release = await releaseOf(tx, consumer, escrow, intent);
      if (!release) return 'moot';
      if ('command' in release) errands.push(release);
      else commands.push(release);
      return 'added';
    }

    return {
      async add({ subject, intent }) {
        if (isRelease(intent)) return addRelease(subject, intent);
        const task = await tasks.get(tx.db, subject);
        if (!task) return 'moot';
        traceIds.add(task.traceId);
        if (intent.kind === 'request') return task.stage === 'queued' ? addRequest(task, intent) : 'moot';
        const command = followUp(task, intent);
        if (command) commands.push(command);
        return command ? 'added' : 'moot';
      },
      finish: () => ({ commands, errands, traceIds, commandIdSuffix: named.map((id) => `_${id}`).join('') }),
    };
  }

  return {
    feed(party) {
      const [own, roles] = [feeds.get(party), directory.feeds.get(party)];
      if (!own || !roles) return undefined;
      return {
        ready: () => own.ready().then(roles.ready),
        reached: own.reached,
        behindMs: own.behindMs,
        sync: async () => void (await Promise.all([own.sync(), roles.sync()])),
      };
    },
    draft,
    prepare: fees && createPreparer(fees, ledger, leases),
    async committed(tx, { subject, intent }) {
      const task = intent.kind === 'request' ? await tasks.get(tx.db, subject) : undefined;
      if (task?.stage === 'queued') await tasks.apply(tx, task, { kind: 'lost' });
    },
    async refused(tx, { subject, intent }, error) {
      if (isRelease(intent)) return releaseLater(tx, subject);
      const again = fees && intent.kind === 'request' && intent.price && mayPass(error) && retried(intent, fees);
      if (again) return again;
      const task = await tasks.get(tx.db, subject);
      const key = intent.kind === 'turn' ? intent.key : undefined;
      if (task) await tasks.apply(tx, task, { kind: 'refused', what: intent.kind, key, reason: error.message });
      return undefined;
    },
  };
}
