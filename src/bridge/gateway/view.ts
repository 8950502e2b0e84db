/** A task as its caller sees it. */
import { withExtension } from '../conversation.js';
import type { Message, StreamResponse, Task } from '../protocol.js';
import { toDecimal } from '../values.js';
import { type GatewayTask, statusOf } from './task.js';

export interface ViewOptions {
  historyLength?: number;
  includeArtifacts?: boolean;
}

/** What stands under our key in a task's metadata. */
export function ledgerFacts(task: GatewayTask) {
  const { record, dispute, fee, payment } = task;
  const undelivered = task.turns.filter((turn) => turn.fate === 'undelivered').map((turn) => turn.messageId);
  return {
    ...task.extras,
    traceId: task.traceId,
    requestId: task.requestId,
    ...(record && {
      recordId: record.id,
      ...(record.updateId && { updateId: record.updateId }),
      outcome: record.outcome,
      metrics: {
        ...(record.metrics.latencyMs != null && { latencyMs: record.metrics.latencyMs }),
        ...(record.metrics.accuracyPct != null && { accuracyPct: toDecimal(record.metrics.accuracyPct) }),
        slaConformance: record.metrics.slaConformance,
      },
      attested: record.attested,
      disputed: dispute !== undefined,
    }),
    ...(dispute && { dispute }),
    ...(record && fee && !payment && { feeOwed: fee }),
    ...(fee && payment && { feePaid: { amount: fee.amount, currency: fee.currency, ...payment } }),
    ...(task.stage === 'closed' && { mayHaveRun: task.mayHaveRun ?? false }),
    ...(task.stage !== 'closed' && task.cancel && task.cancel !== 'refused' && { cancelRequested: true }),
    ...(undelivered.length > 0 && { undelivered }),
  };
}

const addressed = (task: GatewayTask, message: Message): Message => ({
  ...message,
  taskId: task.id,
  contextId: task.contextId,
});

function statusView(task: GatewayTask) {
  const { state, message } = statusOf(task);
  return { state, ...(message && { message: addressed(task, message) }), timestamp: task.updatedAt };
}

export function viewOf(task: GatewayTask, { historyLength, includeArtifacts = true }: ViewOptions = {}): Task {
  const { history, artifacts, metadata } = task.conversation;
  const recent = history.slice(Math.max(0, history.length - (historyLength ?? history.length)));
  return {
    id: task.id,
    contextId: task.contextId,
    status: statusView(task),
    ...(includeArtifacts && artifacts.length > 0 && { artifacts }),
    ...(recent.length > 0 && { history: recent.map((message) => addressed(task, message)) }),
    metadata: withExtension(metadata, ledgerFacts(task)),
  };
}

/** The answer of an agent that made no task. It names ours, which is what confirm and dispute take. */
export function replyOf(task: GatewayTask): Message | undefined {
  const { reply } = task.conversation;
  if (!reply || task.record?.outcome !== 'Success') return undefined;
  return { ...addressed(task, reply), metadata: withExtension(reply.metadata, ledgerFacts(task)) };
}

export const statusEvent = (task: GatewayTask, metadata?: Task['metadata']): StreamResponse => ({
  statusUpdate: {
    taskId: task.id,
    contextId: task.contextId,
    status: statusView(task),
    metadata: withExtension(metadata, ledgerFacts(task)),
  },
});
