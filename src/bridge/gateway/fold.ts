/** How each step changes a task. It reads no clock and no store, so a replay of the ledger gives the same tasks. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt, type JsonObject } from '../../util/json.js';
import type { Capabilities, Capability } from '../capabilities.js';
import {
  agentMessage,
  editConversation,
  MAX_TASK_BYTES,
  parseEvents,
  parseUserMessage,
  type Said,
  withExtension,
} from '../conversation.js';
import { deriveId } from '../ids.js';
import { EXCHANGE, type Note } from '../model.js';
import { isTerminal, type Message, State, type StreamResponse } from '../protocol.js';
import type { RecordEvent, RequestEvent, ServiceEvent } from '../service-events.js';
import { toDecimal } from '../values.js';
import { contentHash, firstMessageOf } from './order.js';
import { type GatewayTask, statusOf, type TimelineEntry, type Turn } from './task.js';
import { statusEvent } from './view.js';

export type Step =
  | ServiceEvent
  | { kind: 'turn'; turn: Turn; message: Message }
  | { kind: 'unsent' }
  /** The ledger would not take a write: the request, the turn with this key, the cancel, or else an attestation. */
  | { kind: 'refused'; what: string; key?: string; reason: string }
  /** Its request went while history that we had not read was pruned. */
  | { kind: 'lost' };

export interface Moment {
  at: string;
  updateId?: string;
}

const FAILED_STATE = {
  Failed: State.failed,
  Duplicate: State.failed,
  Declined: State.rejected,
  Canceled: State.canceled,
};

/** Changes `task` in place, and returns the events that its streams must send. */
export function fold(task: GatewayTask, step: Step, moment: Moment, capabilities: Capabilities): StreamResponse[] {
  const events: StreamResponse[] = [];
  const talk = editConversation(task.conversation);

  const log = (kind: TimelineEntry['kind'], more?: Partial<TimelineEntry>) =>
    task.timeline.push({ kind, ...moment, ...more });

  function announce(metadata?: JsonObject): void {
    if (moment.at > task.updatedAt) task.updatedAt = moment.at;
    events.push(statusEvent(task, metadata));
  }

  /** Tells the streams if the change alters the state that the caller sees. */
  function changing(change: () => void): void {
    const before = statusOf(task).state;
    change();
    if (statusOf(task).state !== before) announce();
  }

  function settleTurn(fate: Turn['fate'], matches: (turn: Turn) => boolean): void {
    const turn = task.turns.find((each) => !each.fate && matches(each));
    if (turn) turn.fate = fate;
  }

  function hear(said: Said): void {
    const { artifact, append, lastChunk, status, delivered, undelivered } = said;
    const metadata = withExtension(said.metadata);
    if (said.notCanceled) task.cancel = 'refused';
    changing(() => {
      if (delivered) talk.apply({ delivered });
      settleTurn(delivered ? 'delivered' : 'undelivered', (turn) => turn.messageId === (delivered ?? undelivered));
    });
    // Only a record ends a task.
    if (status && isTerminal(status.state)) return;
    talk.apply({ ...said, delivered: undefined, metadata });
    if (artifact) {
      const ids = { taskId: task.id, contextId: task.contextId };
      events.push({ artifactUpdate: { ...ids, artifact, append, lastChunk, metadata } });
    } else if (status ? statusOf(task) === status : metadata) announce(metadata);
  }

  /** The provider may run any software, and what it writes must not stop the feed. */
  function readable<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof CantonA2AError)) throw error;
      if (task.timeline.at(-1)?.kind !== 'unreadable') log('unreadable', { detail: error.message });
      return undefined;
    }
  }

  function close(state: State, message: Message | string | undefined, metadata?: JsonObject): void {
    const said = typeof message === 'string' ? agentMessage(deriveId('closing', task.id), message) : message;
    task.stage = 'closed';
    for (const turn of task.turns) turn.fate ??= 'undelivered';
    talk.apply({ status: { state, ...(said && { message: said }) }, metadata });
    announce(metadata);
  }

  function attach({ contract, header }: RequestEvent | RecordEvent): void {
    task.contract = { id: contract.contractId, template: contract.template, tracked: header !== undefined };
    const amount = header && toDecimal(header.feePerRequest);
    if (header && amount && amount !== '0.0') task.fee = { amount, currency: header.feeCurrency };
  }

  /** Another client of this party used the request id first. Its request is the one that runs. */
  function isForOtherInput({ header }: RequestEvent | RecordEvent): boolean {
    const hashedAsWeDo = header && capabilities.get(header.capability)?.manifest.request.batchTag;
    if (!hashedAsWeDo || header.inputHash === task.inputHash) return false;
    if (task.stage === 'queued') close(State.rejected, 'This message id was already used, with other content.');
    return true;
  }

  function onRequest(event: RequestEvent): void {
    const { contract, view, predecessor } = event;
    if (isForOtherInput(event)) return;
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
    attach(event);
    log(predecessor ? 'in-progress' : 'requested', { contractId: contract.contractId });
    if (view.inProgress && task.conversation.status.state === State.submitted) {
      hear({ status: { state: State.working } });
    }
  }

  function onNote({ kind, number, body }: Note): void {
    if (task.stage === 'closed') return;
    if (kind === 'CancelAsk') {
      task.cancel = 'asked';
      log('cancel-asked');
    } else if (kind === 'Turn') {
      const message = readable(() => parseUserMessage(body));
      if (message) onTurnNote(message);
    } else if (Number(number) > task.lastNote) {
      task.lastNote = Number(number);
      task.bytesReceived += Buffer.byteLength(body);
      const said = readable(() => {
        if (task.bytesReceived <= MAX_TASK_BYTES) return parseEvents(body);
        throw new CantonA2AError('too-large', `The provider sent over ${MAX_TASK_BYTES} bytes of progress.`);
      });
      if (!said) return;
      for (const each of said) hear(each);
      if (task.timeline.at(-1)?.kind === 'progress') task.timeline.pop();
      log('progress', { detail: `note ${number}` });
    }
  }

  function onTurnNote(message: Message): void {
    const { messageId } = message;
    const hash = contentHash(message);
    const known = task.turns.find((turn) => turn.messageId === messageId && turn.hash === hash);
    if (known) known.onLedger = true;
    else addTurn({ key: messageId, messageId, hash, onLedger: true }, message);
    log('turn');
  }

  function addTurn(turn: Turn, message: Message): void {
    // Its key makes a turn new, and its message id may be one that the history has already.
    task.conversation.history.push({ ...message, metadata: withExtension(message.metadata) });
    changing(() => task.turns.push(turn));
  }

  function onRecord(event: RecordEvent): void {
    const { contract, view, predecessor, failure } = event;
    if (failure?.kind === 'Duplicate' || isForOtherInput(event)) return;
    if (predecessor && task.contract && predecessor !== task.contract.id) return;
    if (task.stage === 'closed' && !task.record) {
      task.mayHaveRun ||= failure?.mayHaveRun ?? true;
      return;
    }
    attach(event);
    if (task.record) {
      if (view.attested && !task.record.attested) log('confirmed', { contractId: contract.contractId });
      Object.assign(task.record, { id: contract.contractId, attested: view.attested });
      return;
    }
    log('recorded', { contractId: contract.contractId, detail: view.outcome });
    const failed = view.outcome === 'Failure';
    const capability = capabilities.ofTemplate(contract.template);
    const said = readable(() =>
      failed ? parseEvents(failure?.events ?? '[]') : resultOf(contract.payload, capability),
    );
    const last = said?.findLast(({ status, reply }) => reply || (status && isTerminal(status.state)));
    for (const each of said ?? []) hear(each);
    const { outcome, metrics, attested } = view;
    task.record = { id: contract.contractId, updateId: moment.updateId, outcome, metrics, attested };
    if (failed) task.mayHaveRun = failure?.mayHaveRun ?? true;
    const fallback = failed
      ? (failure?.reason ?? 'The provider recorded a failure.')
      : `The provider's result could not be read. ${task.timeline.at(-1)?.detail}`;
    const message = last?.status?.message ?? last?.reply ?? (!last && (failed || !said) ? fallback : undefined);
    close(failed ? FAILED_STATE[failure?.kind ?? 'Failed'] : State.completed, message, withExtension(last?.metadata));
  }

  function onRefusal({ what, key, reason }: { what: string; key?: string; reason: string }): void {
    log('refused', { detail: reason });
    if (what === 'cancel') task.cancel = 'refused';
    if (what === 'turn') changing(() => settleTurn('undelivered', (turn) => turn.key === key));
    if (what === 'request' && task.stage === 'queued')
      close(State.rejected, `The ledger refused the request. ${reason}`);
  }

  function onWithdrawal({ by, reason }: { by?: string; reason?: string }): void {
    task.contract = undefined;
    if (task.stage === 'closed') return;
    const detail = `The ${by === task.owner ? 'owner' : 'consumer'} cancelled the request: ${excerpt(reason ?? '', 1000)}`;
    const text = by ? detail : 'The request was archived.';
    log('canceled', { detail: text });
    task.mayHaveRun = true;
    close(State.canceled, text);
  }

  switch (step.kind) {
    case 'request':
      onRequest(step);
      break;
    case 'note':
      onNote(step.note);
      break;
    case 'record':
      onRecord(step);
      break;
    case 'dispute':
      task.contract = undefined;
      task.dispute = { id: step.contract.contractId, by: step.dispute.disputingParty, reason: step.dispute.reason };
      log('disputed', { contractId: task.dispute.id, detail: task.dispute.reason });
      break;
    case 'withdrawn':
      onWithdrawal(step);
      break;
    case 'turn':
      addTurn(step.turn, step.message);
      break;
    case 'refused':
      onRefusal(step);
      break;
    case 'unsent':
      log('canceled');
      close(State.canceled, 'Cancelled before it reached the ledger.');
      break;
    case 'lost':
      log('lost');
      task.mayHaveRun = true;
      close(State.failed, "Outcome unknown: the participant pruned this request's end before it was read.");
  }
  return events;
}

/** A record's result, as what the agent said. The standard's untyped Complete leaves none. */
function resultOf(payload: JsonObject, capability: Capability | undefined): Said[] {
  const result = capability?.result.pick(payload) ?? {};
  if (!capability || Object.keys(result).length === 0) return [];
  if (capability.manifest.id === EXCHANGE) return parseEvents(String(result.events));
  const parts = [{ data: capability.result.tidy(result), mediaType: 'application/json' }];
  return [{ artifact: { artifactId: 'result', name: capability.manifest.id, parts }, lastChunk: true }];
}
