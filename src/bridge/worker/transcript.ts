/** What the agent has said in a task, and which of it the ledger has yet to get, within the task's allowance. */
import { jsonBytes } from '../../util/json.js';
import { type Conversation, editConversation, emptyConversation, MAX_TASK_BYTES, type Said } from '../conversation.js';
import { isTerminal, type Message, type Status, type StreamResponse } from '../protocol.js';
import type { Job } from './job.js';

/** Chunks cost more than the result that they add up to, so they may not use up its room. */
const MAX_PROGRESS_BYTES = MAX_TASK_BYTES / 2;

export type Transcript = ReturnType<typeof createTranscript>;

/** The agent's own ids mean nothing to the caller, and its clock is not the ledger's. */
const plainMessage = ({ taskId: _t, contextId: _c, referenceTaskIds: _r, ...message }: Message): Message => message;
const plainStatus = ({ state, message }: Status): Status =>
  message ? { state, message: plainMessage(message) } : { state };

const isReceipt = (said: Said): boolean => Boolean(said.delivered ?? said.undelivered ?? said.notCanceled);

export function createTranscript({ told, notes }: Job) {
  const before = (): Conversation => (told ? structuredClone(told) : emptyConversation());
  const heard = before();
  const hearing = editConversation(heard);
  const telling = editConversation(before());
  let untold: Said[] = [];
  let toldBytes = notes.bytes;
  /** What the ledger would hold if it got every word. */
  let bytes = toldBytes;

  function say(said: Said): void {
    hearing.apply(said);
    bytes += jsonBytes(said) + 1;
    if (isVerbatim() || isReceipt(said)) untold.push(said);
  }

  const isVerbatim = () => bytes <= MAX_PROGRESS_BYTES;

  function hear({ task, message, statusUpdate, artifactUpdate }: StreamResponse): void {
    if (message) say({ reply: plainMessage(message) });
    if (statusUpdate) say({ status: plainStatus(statusUpdate.status), metadata: statusUpdate.metadata });
    if (artifactUpdate) {
      const { artifact, append, lastChunk, metadata } = artifactUpdate;
      say({ artifact, ...(append && { append }), ...(lastChunk && { lastChunk }), metadata });
    }
    if (!task) return;
    const snapshot = { ...task, status: plainStatus(task.status), history: task.history?.map(plainMessage) };
    for (const said of hearing.missingFrom(snapshot)) say(said);
  }

  /** The shortest way from what was told to what was heard. */
  function summary(): Said[] {
    const receipts = untold.filter(isReceipt);
    for (const said of receipts) telling.apply(said);
    const { reply } = heard;
    const missing = telling.missingFrom({ ...heard, history: heard.history.filter((message) => message !== reply) });
    return [...receipts, ...missing, ...(reply ? [{ reply }] : [])];
  }

  return {
    heard,
    say,
    hear,
    bytes: () => bytes,
    isOver: () => heard.reply !== undefined || isTerminal(heard.status.state),
    hasProgress: () => isVerbatim() && untold.length > 0,
    /** Takes all that is untold, or nothing if it does not fit. */
    take(): Said[] | undefined {
      const events = isVerbatim() ? untold : summary();
      const total = toldBytes + (events.length > 0 ? jsonBytes(events) : 0);
      if (total > MAX_TASK_BYTES) return undefined;
      for (const said of events) telling.apply(said);
      [untold, toldBytes] = [[], total];
      return events;
    },
    /** For an ending with no room for the rest. */
    receipts: () => untold.filter(isReceipt),
  };
}
