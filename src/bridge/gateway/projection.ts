/** Finds the task that each of a consumer's ledger events belongs to, and keeps the consumer's quota contracts. */

import type { Contract, LedgerEvent, Query } from '../../ledger/ledger.js';
import { createdIn } from '../../ledger/shorthand.js';
import { asKey } from '../../store/schema.js';
import type { Db, Tx } from '../../store/store.js';
import type { Capabilities } from '../capabilities.js';
import { createEscrowBook, withEscrows } from '../fees/escrows.js';
import { FeeTypes, fundedIn } from '../fees/terms.js';
import type { FeeOptions } from '../fees/token.js';
import type { Projection } from '../follower.js';
import { deriveId, taskIdOf } from '../ids.js';
import { type Header, type Quota, Types } from '../model.js';
import { State } from '../protocol.js';
import {
  type RequestEvent,
  type ServiceEvent,
  serviceEventsOf,
  serviceQuery,
  snapshotEvents,
} from '../service-events.js';
import { taskIdsOfCommand } from './courier.js';
import { wasDeleted } from './retention.js';
import { type GatewayTask, newTask, type TaskIdentity } from './task.js';
import type { Tasks } from './tasks.js';

const OPEN_STATES = [State.submitted, State.working, State.inputRequired, State.authRequired];

export const gatewayQuery = (party: string, fees?: FeeOptions): Query => {
  const query = fees ? withEscrows(serviceQuery(party), FeeTypes.receipt) : serviceQuery(party);
  return { ...query, templates: [...query.templates, Types.quota] };
};

/** Tells each record among these contracts whether its fee was paid. Only a feed that reads receipts can say. */
function withPayments(contracts: Contract[]): (event: ServiceEvent) => ServiceEvent {
  const keyOf = (header: Header) => taskIdOf(header, header.ticket.requestId);
  const receipts = new Map(
    contracts.flatMap(({ template, payload, contractId }) =>
      template === FeeTypes.receipt ? [[keyOf(payload.header as Header), contractId]] : [],
    ),
  );
  return (event) =>
    event.kind === 'record' && event.header && fundedIn(event.header)
      ? { ...event, payment: { receiptId: receipts.get(keyOf(event.header)) } }
      : event;
}

export const defaultContextId = (taskId: string): string => deriveId('context', taskId);

/** Ledger times have microseconds or no fraction at all, and ours must sort as text. */
const timeOf = (text: string | undefined): string => (text ? new Date(text) : new Date()).toISOString();

export function createProjection(
  consumer: string,
  tasks: Tasks,
  capabilities: Capabilities,
  fees?: FeeOptions,
): Projection {
  const escrows = fees && createEscrowBook(consumer, fees, (header) => header.consumer === consumer);

  async function findOrBegin(db: Db, identity: TaskIdentity, at: string): Promise<GatewayTask | undefined> {
    return (
      (await tasks.get(db, identity.id)) ?? ((await wasDeleted(db, identity.id)) ? undefined : newTask(identity, at))
    );
  }

  async function trackedTask({ db }: Tx, header: Header, at: string): Promise<GatewayTask | undefined> {
    if (header.consumer !== consumer) return undefined;
    const { owner, agentId, capability, inputHash, ticket } = header;
    const { requestId, traceId } = ticket;
    const id = taskIdOf(header, requestId);
    const contextId = ticket.contextId ?? defaultContextId(id);
    const identity = { id, consumer, owner, agentId, contextId, requestId, traceId, capability, inputHash };
    return findOrBegin(db, identity, at);
  }

  /** A request with no header is ours only if our command made it, and that command's id names its tasks. */
  async function submittedTask({ db }: Tx, { contract, view }: RequestEvent, ids: string[], at: string) {
    for (const id of ids) {
      const { owner, traceId } = view;
      const capability = capabilities.ofTemplate(contract.template)?.manifest.id ?? '';
      // After a lost store, the task must exist so that a retry does not run again. That retry names the agent.
      const unknown = { id, consumer, owner, agentId: '', requestId: '', traceId, capability };
      const task = await findOrBegin(db, { ...unknown, contextId: defaultContextId(id) }, at);
      if (task?.stage === 'queued' && task.traceId === traceId) return task;
    }
    return undefined;
  }

  async function taskOf(tx: Tx, event: ServiceEvent, at: string, commandId = '') {
    if (event.kind === 'note') return trackedTask(tx, event.note.header, at);
    if (event.kind === 'record' && event.failure?.kind === 'Duplicate') return undefined;
    if ('header' in event && event.header) return trackedTask(tx, event.header, at);
    if (event.kind === 'request' && !event.predecessor) {
      return submittedTask(tx, event, taskIdsOfCommand(commandId), at);
    }
    const contractId =
      event.kind === 'withdrawn'
        ? event.contractId
        : event.kind === 'dispute'
          ? event.dispute.recordId
          : event.predecessor;
    const task = contractId ? await tasks.byContract(tx.db, contractId) : undefined;
    return task?.consumer === consumer ? task : undefined;
  }

  async function keepQuota({ db }: Tx, { contractId, payload }: Contract): Promise<void> {
    const quota = payload as unknown as Quota;
    if (quota.consumer !== consumer) return;
    await db
      .insertInto('quotas')
      .values({ contract_id: contractId, consumer, owner: quota.owner, quota_id: asKey(quota.quotaId) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  const quotasOf = ({ db }: Tx) => db.deleteFrom('quotas').where('consumer', '=', consumer);

  return {
    async apply(tx, { events, updateId, commandId, recordTime, trafficCost = 0 }) {
      const others: LedgerEvent[] = [];
      for (const event of (await escrows?.apply(tx, events)) ?? events) {
        if ((event.kind === 'created' ? event.contract : event).template !== Types.quota) others.push(event);
        else if (event.kind === 'created') await keepQuota(tx, event.contract);
        else await quotasOf(tx).where('contract_id', '=', event.contractId).execute();
      }
      const at = timeOf(recordTime);
      const steps = fees ? serviceEventsOf(others).map(withPayments(createdIn(others))) : serviceEventsOf(others);
      for (const [index, event] of steps.entries()) {
        const task = await taskOf(tx, event, at, commandId);
        // A batch's cost is shared equally, in whole bytes that add up to it.
        const share = Math.floor((trafficCost + index) / steps.length);
        if (task && share) task.trafficCost = (task.trafficCost ?? 0) + share;
        if (task) await tasks.apply(tx, task, event, { at, updateId });
      }
    },

    async reconcile(tx, contracts) {
      await escrows?.reconcile(tx, contracts);
      const withPayment = withPayments(contracts);
      await quotasOf(tx).execute();
      for (const contract of contracts) if (contract.template === Types.quota) await keepQuota(tx, contract);

      // Records come before requests, so that a second request with a finished one's id changes nothing.
      // A dispute finds its task by the record that is gone, which any other step would forget.
      const active = new Set(contracts.map(({ contractId }) => contractId));
      for (const { event, contract } of snapshotEvents(contracts, ['dispute', 'note', 'record', 'request'])) {
        const at = timeOf(contract.createdAt);
        const task = await taskOf(tx, event, at);
        if (!task) continue;
        if (task.contract && !active.has(task.contract.id)) task.contract = undefined;
        if (task.stage === 'queued' && event.kind === 'note') task.stage = 'open';
        await tasks.apply(tx, task, fees ? withPayment(event) : event, { at });
      }

      const open = tx.db.selectFrom('tasks').select('id').where('consumer', '=', consumer);
      for (const { id } of await open.where('state', 'in', OPEN_STATES).execute()) {
        const task = await tasks.get(tx.db, id);
        if (task?.stage === 'open' && !active.has(task.contract?.id ?? ''))
          await tasks.apply(tx, task, { kind: 'lost' });
      }
    },
  };
}
