/** Takes one job as far as it can go: to its verdict, or to a question for the caller. */
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { backoffMs, pause } from '../../util/backoff.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Capability } from '../capabilities.js';
import { EXCHANGE } from '../model.js';
import { isInterrupted, isTerminal, type Message, State, type StreamResponse, textOf } from '../protocol.js';
import type { Pace, ServedAgent } from './agent.js';
import type { Books } from './books.js';
import type { Job, JobTurn } from './job.js';
import type { Letter, Letters } from './letters.js';
import { type Call, createLine } from './line.js';
import { createReporter } from './reporter.js';
import { createTranscript } from './transcript.js';
import { declined, endingOf, failed, type Stop, TOO_LARGE, unknown } from './verdict.js';

export interface Desk {
  books: Books;
  letters: Letters;
  pace: Pace;
  log: Logger;
  /** The process is going away. What is unfinished is taken up from the store. */
  halted: AbortSignal;
}

export interface Attendance {
  done: Promise<void>;
  /** Call it whenever the stored job has changed. */
  refresh(): void;
}

/** What is held in memory for an agent that never stops talking. */
const MAX_HEARD_BYTES = 64 * 1024 * 1024;

type Next = Stop | 'parked' | undefined;

export function attend(current: () => Job, agent: ServedAgent, capability: Capability, desk: Desk): Attendance {
  const { books, letters, pace, log, halted } = desk;
  const { id } = current();
  const { upstream } = agent;
  const isExchange = capability.manifest.id === EXCHANGE;
  const mapping = agent.capabilities[capability.manifest.id];
  const transcript = createTranscript(current());
  const { heard } = transcript;
  const reporter = createReporter({ current, transcript: isExchange ? transcript : undefined, books, pace });
  const line = createLine({ job: current(), agent, halted, log, isWantedElsewhere });
  /** Turns whose fate is known here, but may not be in the store yet. */
  const settled = new Set<string>();
  let taskId = current().upstreamId;
  let isFresh = false;
  let hasGap = current().phase === 'running';
  let isCancelSent = false;
  let isOverdue = false;
  let outage: { since: number; failures: number } | undefined;
  const overdue = setTimeout(() => {
    isOverdue = true;
    line.reconsider();
  }, agent.workSeconds * 1000);

  const nextTurn = () => current().turns.find(({ hash, message }) => message && !settled.has(hash));
  const wantsCancel = () => Boolean(current().cancelAsked) && !isCancelSent;

  function reasonToGiveUp(): string | undefined {
    if (!current().contract) return 'The request was withdrawn.';
    if (transcript.bytes() > MAX_HEARD_BYTES) return `The agent said more than ${MAX_HEARD_BYTES} bytes.`;
    return isOverdue ? `Outcome unknown: the agent did not finish within ${agent.workSeconds} s.` : undefined;
  }

  function isWantedElsewhere(): boolean {
    return wantsCancel() || nextTurn() !== undefined || reasonToGiveUp() !== undefined;
  }

  function hear(event: StreamResponse): void {
    [isFresh, outage] = [true, undefined];
    transcript.hear(event);
    reporter.consider();
    const hasResumed = current().phase === 'parked' && !isInterrupted(heard.status.state);
    if (hasResumed) begin().catch(() => {});
  }

  /** Waits before the next try, unless the agent has been out of reach for too long. */
  async function mayRetry(seconds: number): Promise<boolean> {
    outage ??= { since: Date.now(), failures: 0 };
    const isPatient = Date.now() - outage.since < seconds * 1000;
    if (isPatient) await pause(backoffMs(outage.failures++, { most: 2000 }), halted);
    else outage = undefined;
    return isPatient;
  }

  /** The agent may be called only after this is durable. */
  const begin = (mark?: (job: Job) => void) =>
    books.edit(id, (job) => {
      if (job.phase === 'queued' || job.phase === 'parked') Object.assign(job, { phase: 'running', since: Date.now() });
      mark?.(job);
    });

  function send({ message, ...options }: Letter, onFirst: (event: StreamResponse) => void): Promise<Call> {
    const onEvent = (event: StreamResponse, isFirst: boolean) => {
      if (isFirst) onFirst(event);
      hear(event);
    };
    return line.listen((context) => upstream.send(message, context), onEvent, options);
  }

  /** A call that broke off after an answer is followed up, unless the agent itself said that it went wrong. */
  function afterAnswer({ error }: Call): Next {
    hasGap ||= !transcript.isOver() && !isInterrupted(heard.status.state);
    return error && (error.isFinal || !taskId) ? unknown(error.message) : undefined;
  }

  async function open(): Promise<Next> {
    const { phase, cancelAsked, header } = current();
    const isRepeat = phase === 'running';
    if (isRepeat && !agent.idempotent) return unknown('the worker stopped while it was calling the agent.');
    if (cancelAsked || !current().contract) {
      return { kind: 'Canceled', reason: 'Cancelled before the agent took it up.', mayHaveRun: isRepeat };
    }
    if (!isRepeat && Date.parse(header?.ticket.deadline ?? '') < Date.now())
      return declined('Its deadline has passed.');

    const first = letters.first(current(), capability, mapping);
    const leave = await letters.enter(current());
    let stored: Promise<void> | undefined;
    let call: Call;
    try {
      const letter = await letters.address(current(), first);
      if (letter.message.contextId) leave();
      await begin();
      if (current().phase !== 'running') return undefined;
      reporter.consider();
      call = await send(letter, ({ task, message, statusUpdate, artifactUpdate }) => {
        const contextId = (task ?? message ?? statusUpdate ?? artifactUpdate)?.contextId;
        taskId = task?.id ?? (statusUpdate ?? artifactUpdate)?.taskId;
        stored = books.edit(id, (job, tx) => {
          job.upstreamId = taskId;
          return contextId && letters.keepContext(tx, job, contextId);
        });
        stored.then(leave, leave);
      });
    } finally {
      if (!stored) leave();
    }
    if (call.answered) return afterAnswer(call);

    const { kind = 'unknown', message = 'The agent said nothing.' } = call.error ?? {};
    if (kind === 'unknown' || kind === 'lost') {
      return halted.aborted || (agent.idempotent && (await mayRetry(agent.retrySeconds)))
        ? undefined
        : unknown(message);
    }
    if (!isRepeat) await books.edit(id, (job) => Object.assign(job, { phase: 'queued' }));
    return kind === 'undelivered' && (await mayRetry(agent.retrySeconds)) ? undefined : failed(message, isRepeat);
  }

  function settle({ hash }: JobTurn, { messageId }: Message, fate: 'delivered' | 'undelivered'): void {
    settled.add(hash);
    transcript.say({ [fate]: messageId });
  }

  async function deliver(turn: JobTurn, message: Message, task: string): Promise<Next> {
    const mark = (sent: boolean) =>
      begin((job) => Object.assign(job.turns.find(({ hash }) => hash === turn.hash) ?? {}, { sent }));
    const letter = await letters.address(current(), message, task).catch(refusalOf);
    let call: Call | undefined;
    if ('message' in letter) {
      await mark(true);
      overdue.refresh();
      call = await send(letter, () => settle(turn, message, 'delivered'));
      if (call.answered) return afterAnswer(call);
      if ((call.error?.kind ?? 'unknown') === 'unknown') return undefined;
      await mark(false);
      if (call.error?.kind === 'undelivered' && (await mayRetry(agent.retrySeconds))) return undefined;
    }
    settle(turn, message, 'undelivered');
    isFresh = !call || call.error?.kind === 'undelivered';
    return tellNow();
  }

  /** Only the agent's task can show that a turn in doubt arrived. Nothing can show that it did not. */
  async function resolveDoubt(turn: JobTurn, message: Message, task: string): Promise<Next> {
    const asked = heard.status;
    const call = await line.listen(
      (context) => upstream.follow(task, context),
      (event, isFirst) => {
        if (!isFirst) return hear(event);
        const { history, status } = event.task ?? {};
        const isInHistory = history?.some(({ messageId }) => messageId === message.messageId);
        const isSameQuestion =
          status?.state === asked.state && isDeepStrictEqual(status.message?.parts, asked.message?.parts);
        if (isInHistory || (isInterrupted(asked.state) && !isSameQuestion)) settle(turn, message, 'delivered');
        hear(event);
      },
    );
    if (!call.answered) return afterSilence(call);
    if (settled.has(turn.hash) || transcript.isOver()) return afterAnswer(call);
    return agent.idempotent
      ? deliver(turn, message, task)
      : giveUp("Outcome unknown: the caller's last message may not have reached the agent.", task);
  }

  async function afterSilence({ error }: Call): Promise<Next> {
    if (error?.kind === 'lost') return unknown('the agent no longer knows the task.');
    // An agent that waits for its caller may be down for as long as it likes.
    if (current().phase === 'parked' && !isWantedElsewhere()) return park();
    const isWorthRetry = halted.aborted || (!error?.isFinal && (await mayRetry(agent.answerSeconds)));
    return isWorthRetry ? undefined : unknown(error?.message ?? 'the agent said nothing.');
  }

  async function follow(task: string): Promise<Next> {
    const call = await line.listen((context) => upstream.follow(task, context), hear);
    if (!call.answered) return afterSilence(call);
    if (call.error) await pause(backoffMs(2), halted);
    return afterAnswer(call);
  }

  async function cancel(task: string): Promise<Next> {
    const { task: after, error } = await line.cancel(task);
    const isPassing = error?.kind === 'undelivered' || error?.kind === 'unknown';
    if (halted.aborted || (isPassing && !error.isFinal && (await mayRetry(agent.retrySeconds)))) return undefined;
    if (after) hear({ task: after });
    isFresh = after !== undefined;
    isCancelSent = true;
    return after ? undefined : refuseCancel();
  }

  async function refuseCancel(): Promise<Next> {
    if (isExchange) transcript.say({ notCanceled: true });
    const next = await tellNow((job) => Object.assign(job, { cancelAsked: false }));
    isCancelSent = false;
    return next;
  }

  const tellNow = async (change?: (job: Job) => void): Promise<Next> =>
    (await reporter.flush(change)) ? undefined : giveUp(TOO_LARGE, taskId ?? '');

  /** Asks the agent to stop. If it had finished after all, its result stands. */
  async function giveUp(reason: string, task: string): Promise<Next> {
    const { task: after } = await line.cancel(task);
    const hadFinished = after && isTerminal(after.status.state) && after.status.state !== State.canceled;
    if (hadFinished) hear({ task: after });
    return hadFinished || halted.aborted ? undefined : failed(reason);
  }

  async function park(): Promise<Next> {
    const { phase, since } = current();
    const task = taskId ?? '';
    if (!isExchange) {
      const question = textOf(heard.status.message?.parts);
      return giveUp(`The agent asked for more, but this skill takes one message. ${question}`, task);
    }
    if (phase === 'parked' && Date.now() - since >= agent.inputSeconds * 1000) {
      return giveUp(`The caller did not answer within ${agent.inputSeconds} s.`, task);
    }
    if (isCancelSent) return refuseCancel();
    const stop = await tellNow((job) => {
      if (job.phase === 'running') Object.assign(job, { phase: 'parked', workedMs: workedMs(job), since: Date.now() });
    });
    return stop ?? (transcript.isOver() ? undefined : 'parked');
  }

  async function step(): Promise<Next> {
    if (!taskId) return open();
    const reason = reasonToGiveUp();
    if (reason) return giveUp(reason, taskId);
    const turn = nextTurn();
    if (turn?.message && turn.sent) return resolveDoubt(turn, turn.message, taskId);
    if (wantsCancel()) return cancel(taskId);
    if (turn?.message) return deliver(turn, turn.message, taskId);
    if (isFresh && isInterrupted(heard.status.state)) return park();
    return follow(taskId);
  }

  async function run(): Promise<void> {
    let next: Next;
    const isOpen = () => ['queued', 'running', 'parked'].includes(current().phase);
    while (!next && !transcript.isOver() && isOpen() && !halted.aborted) next = await step().catch(refusalOf);
    if (next === 'parked' || !isOpen() || (!next && !transcript.isOver())) return;
    const worked = workedMs(current());
    // A stream that was joined late may have skipped or repeated a chunk, and the agent's own copy is the truth.
    const task = hasGap && !next && !heard.reply ? taskId : undefined;
    const hearEnd = (event: StreamResponse) => event.task && isTerminal(event.task.status.state) && hear(event);
    if (task) await line.listen((context) => upstream.follow(task, context), hearEnd);
    reporter.stop();
    const ending = endingOf({ job: current(), transcript, capability, mapping, stop: next, workedMs: worked });
    await books.edit(id, (job, tx) => books.close(tx, job, ending));
  }

  const done = run().finally(() => {
    reporter.stop();
    clearTimeout(overdue);
  });
  return {
    done,
    refresh() {
      line.reconsider();
      reporter.consider();
    },
  };
}

/** Leaves out the time that the job waited for its caller. */
const workedMs = ({ phase, workedMs: before, since }: Job): number | undefined =>
  phase === 'queued' ? undefined : before + (phase === 'running' ? Math.max(0, Date.now() - since) : 0);

/** The consumer may run any software, so its request may hold what is no input. */
function refusalOf(error: unknown): Stop {
  if (error instanceof CantonA2AError) return declined(`The request cannot be read. ${error.message}`);
  throw error;
}
