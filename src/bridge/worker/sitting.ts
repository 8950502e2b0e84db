/** One spell of attention to a job: what is known of the agent's task so far, and the moves that every step shares. */
import type { Logger } from 'pino';
import { backoffMs, pause } from '../../util/backoff.js';
import type { Capability } from '../capabilities.js';
import { EXCHANGE } from '../model.js';
import { isInterrupted, isTerminal, State, type StreamResponse } from '../protocol.js';
import type { Pace, ServedAgent } from './agent.js';
import type { Books } from './books.js';
import type { Job } from './job.js';
import type { Letter, Letters } from './letters.js';
import { type Call, createLine } from './line.js';
import { createReporter } from './reporter.js';
import { createTranscript } from './transcript.js';
import { failed, type Stop, TOO_LARGE, unknown } from './verdict.js';

export interface Desk {
  books: Books;
  letters: Letters;
  pace: Pace;
  /** Why a funded request must not be started, if there is a reason. */
  fundingFault(job: Job): Promise<string | undefined>;
  log: Logger;
  /** The process is going away, or has lost the job to another. What is unfinished is taken up from the store. */
  halted: AbortSignal;
}

/** What a step leads to. Nothing means another step, unless the agent has ended its task. */
export type Next = Stop | 'parked' | undefined;

export type Sitting = ReturnType<typeof createSitting>;

/** What is held in memory for an agent that never stops talking. */
const MAX_HEARD_BYTES = 64 * 1024 * 1024;

export function createSitting(current: () => Job, agent: ServedAgent, capability: Capability, desk: Desk) {
  const { books, pace, log, halted } = desk;
  const isExchange = capability.manifest.id === EXCHANGE;
  const transcript = createTranscript(current());
  const reporter = createReporter({ current, transcript: isExchange ? transcript : undefined, books, pace });
  const line = createLine({ job: current(), agent, halted, log, isWantedElsewhere });
  const known = {
    taskId: current().upstreamId,
    /** The transcript's status is the agent's own of now, and not a memory. */
    isFresh: false,
    /** For a while nobody listened to a task that was working. */
    hasGap: current().phase === 'running',
    isCancelSent: false,
    /** The hashes of turns whose fate is known here, but may not be in the store yet. */
    settled: new Set<string>(),
  };
  let isOverdue = false;
  let outage: { since: number; failures: number } | undefined;
  const workLimit = setTimeout(() => {
    isOverdue = true;
    line.reconsider();
  }, agent.workSeconds * 1000);

  const nextTurn = () => current().turns.find(({ hash, message }) => message && !known.settled.has(hash));
  const wantsCancel = () => Boolean(current().cancelAsked) && !known.isCancelSent;

  function reasonToGiveUp(): string | undefined {
    if (!current().contract) return 'The request was withdrawn.';
    if (transcript.bytes() > MAX_HEARD_BYTES) return `The agent said more than ${MAX_HEARD_BYTES} bytes.`;
    return isOverdue ? `Outcome unknown: the agent did not finish within ${agent.workSeconds} s.` : undefined;
  }

  function isWantedElsewhere(): boolean {
    return wantsCancel() || nextTurn() !== undefined || reasonToGiveUp() !== undefined;
  }

  /** The agent may be called only after this is durable. */
  const begin = (mark?: (job: Job) => void) =>
    books.edit(current().id, (job) => {
      if (job.phase === 'queued' || job.phase === 'parked') Object.assign(job, { phase: 'running', since: Date.now() });
      mark?.(job);
    });

  function hear(event: StreamResponse): void {
    [known.isFresh, outage] = [true, undefined];
    transcript.hear(event);
    reporter.consider();
    const hasResumed = current().phase === 'parked' && !isInterrupted(transcript.heard.status.state);
    if (hasResumed) begin().catch(() => {});
  }

  const hearing = (onFirst?: (event: StreamResponse) => void) => (event: StreamResponse, isFirst: boolean) => {
    if (isFirst) onFirst?.(event);
    hear(event);
  };

  /** Waits before the next try, unless the agent has been out of reach for too long. */
  async function mayRetry(seconds: number): Promise<boolean> {
    outage ??= { since: Date.now(), failures: 0 };
    const isPatient = Date.now() - outage.since < seconds * 1000;
    if (isPatient) await pause(backoffMs(outage.failures++, { most: 2000 }), halted);
    else outage = undefined;
    return isPatient;
  }

  /** Asks the agent to stop. If it had finished after all, its result stands. */
  async function giveUp(reason: string): Promise<Next> {
    const { task } = known.taskId ? await line.cancel(known.taskId) : {};
    const hadFinished = task && isTerminal(task.status.state) && task.status.state !== State.canceled;
    if (hadFinished) hear({ task });
    return hadFinished || halted.aborted ? undefined : failed(reason);
  }

  return {
    ...desk,
    current,
    agent,
    capability,
    mapping: agent.capabilities[capability.manifest.id],
    isExchange,
    transcript,
    reporter,
    line,
    workLimit,
    known,
    nextTurn,
    wantsCancel,
    reasonToGiveUp,
    begin,
    hear,
    mayRetry,
    giveUp,
    send: ({ message, ...options }: Letter, onFirst: (event: StreamResponse) => void): Promise<Call> =>
      line.listen((context) => agent.upstream.send(message, context), hearing(onFirst), options),
    follow: (taskId: string, onFirst?: (event: StreamResponse) => void): Promise<Call> =>
      line.listen((context) => agent.upstream.follow(taskId, context), hearing(onFirst)),
    /** Writes a progress note without waiting for its pace. */
    tellNow: async (change?: (job: Job) => void): Promise<Next> =>
      (await reporter.flush(change)) ? undefined : giveUp(TOO_LARGE),
    /** A call that broke off after an answer is followed up, unless the agent itself said that it went wrong. */
    afterAnswer({ error }: Call): Next {
      known.hasGap ||= !transcript.isOver() && !isInterrupted(transcript.heard.status.state);
      return error && (error.isFinal || !known.taskId) ? unknown(error.message) : undefined;
    },
    /** For a look at the task that brought no answer. */
    async afterSilence({ error }: Call): Promise<Next> {
      if (error?.kind === 'lost') return unknown('the agent no longer knows the task.');
      // An agent that waits for its caller may be down for as long as the caller may take.
      if (current().phase === 'parked' && !isWantedElsewhere()) {
        known.isFresh = true;
        return undefined;
      }
      const isWorthRetry = halted.aborted || (!error?.isFinal && (await mayRetry(agent.answerSeconds)));
      return isWorthRetry ? undefined : unknown(error?.message ?? 'the agent said nothing.');
    },
  };
}
