/** Hands a caller's further message to the agent, once, and tells the caller whether it arrived. */
import { isDeepStrictEqual } from 'node:util';
import { isInterrupted, type Message } from '../protocol.js';
import type { JobTurn } from './job.js';
import type { Next, Sitting } from './sitting.js';
import { refusalOf } from './verdict.js';

export type PendingTurn = JobTurn & { message: Message };

function settle({ known, transcript }: Sitting, turn: PendingTurn, fate: 'delivered' | 'undelivered'): void {
  known.settled.add(turn.hash);
  transcript.say({ [fate]: turn.message.messageId });
}

export async function sendTurn(sitting: Sitting, turn: PendingTurn, taskId: string): Promise<Next> {
  const mark = (sent: boolean) =>
    sitting.begin((job) => Object.assign(job.turns.find(({ hash }) => hash === turn.hash) ?? {}, { sent }));
  const letter = await sitting.letters.address(sitting.current(), turn.message, taskId).catch(refusalOf);
  // Unless the agent itself refuses the turn, its task is as it was.
  sitting.known.isFresh = true;
  if ('message' in letter) {
    await mark(true);
    sitting.workLimit.refresh();
    const call = await sitting.send(letter, () => settle(sitting, turn, 'delivered'));
    if (call.answered) return sitting.afterAnswer(call);
    const kind = call.error?.kind ?? 'unknown';
    sitting.known.isFresh = kind === 'undelivered';
    if (kind === 'unknown') return undefined;
    await mark(false);
    if (kind === 'undelivered' && (await sitting.mayRetry(sitting.agent.retrySeconds))) return undefined;
  }
  settle(sitting, turn, 'undelivered');
  return sitting.tellNow();
}

/** For a turn that was sent and never answered. The agent's task can show that it arrived, but never that it did not. */
export async function traceTurn(sitting: Sitting, turn: PendingTurn, taskId: string): Promise<Next> {
  const asked = sitting.transcript.heard.status;
  const call = await sitting.follow(taskId, ({ task }) => {
    const isInHistory = task?.history?.some(({ messageId }) => messageId === turn.message.messageId);
    const { state, message } = task?.status ?? asked;
    const isSameQuestion =
      state === asked.state && (!message || isDeepStrictEqual(message.parts, asked.message?.parts));
    if (isInHistory || (isInterrupted(asked.state) && !isSameQuestion)) settle(sitting, turn, 'delivered');
  });
  if (!call.answered) return sitting.afterSilence(call);
  if (sitting.known.settled.has(turn.hash) || sitting.transcript.isOver()) return sitting.afterAnswer(call);
  if (sitting.agent.idempotent) return sendTurn(sitting, turn, taskId);
  return sitting.giveUp("Outcome unknown: the caller's last message may or may not have reached the agent.");
}
