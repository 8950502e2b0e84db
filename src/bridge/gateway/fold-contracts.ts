/** How a request and its record change their task. */
import type { JsonObject } from '../../util/json.js';
import type { Capabilities, Capability } from '../capabilities.js';
import { parseEvents, type Said, withExtension } from '../conversation.js';
import { fundedIn } from '../fees/terms.js';
import { EXCHANGE } from '../model.js';
import { isTerminal, State } from '../protocol.js';
import type { RecordEvent, RequestEvent } from '../service-events.js';
import { toDecimal } from '../values.js';
import type { Editor } from './editor.js';
import { firstMessageOf } from './order.js';
import type { GatewayTask } from './task.js';

const FAILED_STATE = {
  Failed: State.failed,
  Duplicate: State.failed,
  Declined: State.rejected,
  Canceled: State.canceled,
};

function attach(task: GatewayTask, { contract, header }: RequestEvent | RecordEvent): void {
  task.contract = { id: contract.contractId, template: contract.template, tracked: header !== undefined };
}

/** A request costs its fee only if it is completed. Of a funded one, only a gateway that reads receipts can tell. */
function charge(task: GatewayTask, { header, payment }: RecordEvent): void {
  const instrument = fundedIn(header);
  const amount = toDecimal(header?.feePerRequest ?? '0');
  if (!header || amount === '0.0' || (instrument && !payment)) return;
  const receiptId = payment?.receiptId;
  task.fee = { amount, currency: header.feeCurrency, ...(receiptId && { paid: true }) };
  if (instrument && receiptId) task.payment = { instrument, receiptId };
}

/** Another client of this party used the request id first. Its request is the one that runs. */
function isForOtherInput(
  { task, close }: Editor,
  { header }: RequestEvent | RecordEvent,
  capabilities: Capabilities,
): boolean {
  const hashedAsWeDo = header && capabilities.get(header.capability)?.manifest.request.batchTag;
  if (!hashedAsWeDo || header.inputHash === task.inputHash) return false;
  if (task.stage === 'queued') close(State.rejected, 'This message id was already used, with other content.');
  return true;
}

export function onRequest(editor: Editor, event: RequestEvent, capabilities: Capabilities): void {
  const { task, log, readable, hear } = editor;
  const { contract, view, predecessor } = event;
  if (isForOtherInput(editor, event, capabilities)) return;
  if (task.stage === 'closed') {
    // We ended it without the ledger, and yet another client of this party has asked for the same.
    if (!task.record) task.mayHaveRun = true;
    return;
  }
  if (task.contract && task.contract.id !== predecessor) return;
  if (!task.timeline.some(({ kind }) => kind === 'requested' || kind === 'accepted')) {
    const first = readable(() => firstMessageOf(event, capabilities));
    if (first) task.conversation.history.unshift(first);
  }
  task.stage = 'open';
  attach(task, event);
  log(predecessor ? 'in-progress' : 'requested', { contractId: contract.contractId });
  if (view.inProgress && task.conversation.status.state === State.submitted) {
    hear({ status: { state: State.working } });
  }
}

export function onRecord(editor: Editor, event: RecordEvent, capabilities: Capabilities): void {
  const { task, moment, log, readable, hear, close } = editor;
  const { contract, view, predecessor, failure } = event;
  if (failure?.kind === 'Duplicate' || isForOtherInput(editor, event, capabilities)) return;
  if (predecessor && task.contract && predecessor !== task.contract.id) return;
  if (task.stage === 'closed' && !task.record) {
    task.mayHaveRun ||= failure?.mayHaveRun ?? true;
    return;
  }
  attach(task, event);
  if (task.record) {
    if (view.attested && !task.record.attested) log('confirmed', { contractId: contract.contractId });
    Object.assign(task.record, { id: contract.contractId, attested: view.attested });
    return;
  }
  log('recorded', { contractId: contract.contractId, detail: view.outcome });
  const failed = view.outcome === 'Failure';
  const capability = capabilities.ofTemplate(contract.template);
  const said = readable(() => (failed ? parseEvents(failure?.events ?? '[]') : resultOf(contract.payload, capability)));
  const last = said?.findLast(({ status, reply }) => reply || (status && isTerminal(status.state)));
  for (const each of said ?? []) hear(each);
  const { outcome, metrics, attested } = view;
  task.record = { id: contract.contractId, updateId: moment.updateId, outcome, metrics, attested };
  if (failed) task.mayHaveRun = failure?.mayHaveRun ?? true;
  else charge(task, event);
  const fallback = failed
    ? (failure?.reason ?? 'The provider recorded a failure.')
    : `The provider's result could not be read. ${task.timeline.at(-1)?.detail}`;
  const message = last?.status?.message ?? last?.reply ?? (!last && (failed || !said) ? fallback : undefined);
  close(failed ? FAILED_STATE[failure?.kind ?? 'Failed'] : State.completed, message, withExtension(last?.metadata));
}

/** A record's result, as what the agent said. The standard's untyped Complete leaves none. */
function resultOf(payload: JsonObject, capability: Capability | undefined): Said[] {
  const result = capability?.result.pick(payload) ?? {};
  if (!capability || Object.keys(result).length === 0) return [];
  if (capability.manifest.id === EXCHANGE) return parseEvents(String(result.events));
  const parts = [{ data: capability.result.tidy(result), mediaType: 'application/json' }];
  return [{ artifact: { artifactId: 'result', name: capability.manifest.id, parts }, lastChunk: true }];
}
