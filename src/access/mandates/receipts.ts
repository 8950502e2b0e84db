/** AP2's receipts, which say how the request under a pair of mandates ended. */
import type { GatewayTask } from '../../bridge/gateway/task.js';
import { State } from '../../bridge/protocol.js';
import type { JsonObject } from '../../util/json.js';
import type { Chain } from './chain.js';

export const RECEIPT_KEY = 'ap2.PaymentReceipt';

/** AP2's SDK and samples hash the closed mandate's JWT, and its spec the whole token. A receipt has both. */
export interface Reference {
  reference: string;
  sd_hash: string;
}

export const referenceOf = ({ closed }: Chain): Reference => ({ reference: closed.jwtHash, sd_hash: closed.sdHash });

const isCompleted = (task: GatewayTask) => task.conversation.status.state === State.completed;

/** Of a task that has ended. */
export const didNotRun = (task: GatewayTask): boolean => !isCompleted(task) && !task.mayHaveRun;

/** The claims that depend on how the task ended. */
export function outcomesOf(task: GatewayTask): { checkout: JsonObject; payment: JsonObject } {
  const { id, record } = task;
  if (isCompleted(task) && record) {
    const confirmations = { psp_confirmation_id: record.id, network_confirmation_id: record.updateId ?? record.id };
    const success = { status: 'Success', outcome: record.outcome };
    return { checkout: { ...success, order_id: id }, payment: { ...success, payment_id: id, ...confirmations } };
  }
  const [error, meaning] = didNotRun(task) ? ['not_run', 'did not run'] : ['outcome_unknown', 'may have run'];
  const description = `The task ended as ${task.conversation.status.state}, and ${meaning}.`;
  const failure = { status: 'Error', error, error_description: description };
  return { checkout: failure, payment: { ...failure, payment_id: id } };
}
