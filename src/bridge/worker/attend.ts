/** Takes one job as far as it can go: to its verdict, or to a question for the caller. */
import { pause } from '../../util/backoff.js';
import { isInterrupted, isTerminal, textOf } from '../protocol.js';
import { sendFirstMessage } from './first-message.js';
import { type PendingTurn, sendTurn, traceTurn } from './further-turn.js';
import { isLive, type Job, workedMsOf } from './job.js';
import type { Next, Sitting } from './sitting.js';
import { endingOf, refusalOf, unknown } from './verdict.js';

const REFOLLOW_MS = 200;

async function follow(sitting: Sitting, taskId: string): Promise<Next> {
  const call = await sitting.follow(taskId);
  if (!call.answered) return sitting.afterSilence(call);
  if (call.error) await pause(REFOLLOW_MS, sitting.halted);
  return sitting.afterAnswer(call);
}

async function cancel(sitting: Sitting, taskId: string): Promise<Next> {
  const { known, halted, agent } = sitting;
  const { task, error } = await sitting.line.cancel(taskId);
  const isPassing = !error?.isFinal && (error?.kind === 'undelivered' || error?.kind === 'unknown');
  if (halted.aborted || (isPassing && (await sitting.mayRetry(agent.retrySeconds)))) return undefined;
  if (task) sitting.hear({ task });
  known.isFresh = task !== undefined;
  known.isCancelSent = true;
  return task ? undefined : refuseCancel(sitting);
}

async function refuseCancel({ known, transcript, tellNow }: Sitting): Promise<Next> {
  transcript.say({ notCanceled: true });
  const next = await tellNow((job) => Object.assign(job, { cancelAsked: false }));
  known.isCancelSent = false;
  return next;
}

async function park(sitting: Sitting): Promise<Next> {
  const { transcript, agent, giveUp } = sitting;
  const { phase, since } = sitting.current();
  if (!sitting.isExchange) {
    const question = textOf(transcript.heard.status.message?.parts);
    return giveUp(`The agent asked for more, but this skill takes one message. ${question}`);
  }
  if (phase === 'parked' && Date.now() - since >= agent.inputSeconds * 1000) {
    return giveUp(`The caller did not answer within ${agent.inputSeconds} s.`);
  }
  if (sitting.known.isCancelSent) return refuseCancel(sitting);
  const rest = (job: Job) => Object.assign(job, { phase: 'parked', workedMs: workedMsOf(job), since: Date.now() });
  const stop = await sitting.tellNow((job) => job.phase === 'running' && rest(job));
  return stop ?? (transcript.isOver() ? undefined : 'parked');
}

async function step(sitting: Sitting): Promise<Next> {
  const { taskId, isFresh } = sitting.known;
  if (sitting.current().restored) return unknown("the worker's store was restored while the agent had the task.");
  if (!taskId) return sendFirstMessage(sitting);
  const reason = sitting.reasonToGiveUp();
  if (reason) return sitting.giveUp(reason);
  const turn = sitting.nextTurn() as PendingTurn | undefined;
  if (turn?.sent) return traceTurn(sitting, turn, taskId);
  if (sitting.wantsCancel()) return cancel(sitting, taskId);
  if (turn) return sendTurn(sitting, turn, taskId);
  if (isFresh && isInterrupted(sitting.transcript.heard.status.state)) return park(sitting);
  return follow(sitting, taskId);
}

/** A stream that was joined late may have skipped or repeated a chunk, and the agent's own copy is the truth. */
async function mendGap({ known, transcript, line, agent, hear }: Sitting): Promise<void> {
  const { taskId, hasGap } = known;
  if (!taskId || !hasGap || transcript.heard.reply) return;
  await line.listen(
    (context) => agent.upstream.follow(taskId, context),
    ({ task }) => task && isTerminal(task.status.state) && hear({ task }),
  );
}

export async function attend(sitting: Sitting): Promise<void> {
  const { current, transcript, capability, mapping, books, reporter, halted } = sitting;
  try {
    let next: Next;
    while (!next && !transcript.isOver() && isLive(current()) && !halted.aborted) {
      next = await step(sitting).catch(refusalOf);
    }
    if (next === 'parked' || !isLive(current()) || (!next && !transcript.isOver())) return;
    const workedMs = workedMsOf(current());
    if (!next) await mendGap(sitting);
    reporter.stop();
    const ending = endingOf({ job: current(), transcript, capability, mapping, stop: next, workedMs });
    await books.edit(current().id, (job, tx) => books.close(tx, job, ending));
  } finally {
    reporter.stop();
    clearTimeout(sitting.workLimit);
  }
}
