/** The changes that any step makes to a task, each with the event that tells its streams. */
import { CantonA2AError } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';
import { agentMessage, editConversation, type Said, withExtension } from '../conversation.js';
import { deriveId } from '../ids.js';
import { isTerminal, type Message, type State, type StreamResponse } from '../protocol.js';
import { type GatewayTask, statusOf, type TimelineEntry, type Turn } from './task.js';
import { statusEvent } from './view.js';

export interface Moment {
  at: string;
  updateId?: string;
}

export type Editor = ReturnType<typeof editTask>;

export function editTask(task: GatewayTask, moment: Moment) {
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

  function addTurn(turn: Turn, message: Message): void {
    // Its key makes a turn new, and its message id may be one that the history has already.
    task.conversation.history.push({ ...message, metadata: withExtension(message.metadata) });
    changing(() => task.turns.push(turn));
  }

  return { task, moment, events, log, changing, settleTurn, hear, readable, close, addTurn };
}
