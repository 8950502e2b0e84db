/** How each step changes a task. It reads no clock and no store, so a replay of the ledger gives the same tasks. */
import { excerpt } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import { type Message, State, type StreamResponse } from '../protocol.js';
import type { ServiceEvent } from '../service-events.js';
import { editTask, type Moment } from './editor.js';
import { onRecord, onRequest } from './fold-contracts.js';
import { onNote } from './fold-notes.js';
import type { GatewayTask, Turn } from './task.js';

export type Step =
  | ServiceEvent
  | { kind: 'turn'; turn: Turn; message: Message }
  | { kind: 'unsent' }
  | { kind: 'expired' }
  /** The ledger would not take a write: the request, the turn with this key, the cancel, or else an attestation. */
  | { kind: 'refused'; what: string; key?: string; reason: string }
  /** Its request went while history that we had not read was pruned. */
  | { kind: 'lost' };

const EXPIRED = 'Its deadline passed before it reached the ledger.';

/** Changes `task` in place, and returns the events that its streams must send. */
export function fold(task: GatewayTask, step: Step, moment: Moment, capabilities: Capabilities): StreamResponse[] {
  const editor = editTask(task, moment);
  const { events, log, changing, settleTurn, close, addTurn } = editor;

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
      onRequest(editor, step, capabilities);
      break;
    case 'note':
      onNote(editor, step.note);
      break;
    case 'record':
      onRecord(editor, step, capabilities);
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
    case 'expired':
      log('refused', { detail: EXPIRED });
      close(State.rejected, EXPIRED);
      break;
    case 'lost':
      log('lost');
      task.mayHaveRun = true;
      close(State.failed, 'Outcome unknown: this request ended unseen, and the participant no longer tells how.');
  }
  return events;
}
