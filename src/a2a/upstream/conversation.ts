/** Carries a task to its next stop over one A2A interface, by stream or by polling. */
import {
  isInterrupted,
  isTerminal,
  type Message,
  State,
  type Status,
  type StreamResponse,
  type Task,
} from '../../bridge/protocol.js';
import { type CallContext, type Upstream, UpstreamError } from '../../bridge/upstream.js';
import { backoffMs, pause } from '../../util/backoff.js';
import { AnswerError, badReply, brokenOff } from './faults.js';
import { withCaller } from './headers.js';
import type { Transport } from './transport.js';

const POLL = { first: 4, most: 2000 };
const TURN_POLL = { ...POLL, first: 100 };
/** With the backoff below, about two seconds. The worker decides whether to follow the task again. */
const MAX_FAILED_POLLS = 6;

/** What one `send` or `follow` has learnt so far. */
interface Progress {
  taskId?: string;
  /** The interruption that this turn answers, until the task has moved on from it. */
  answered?: Status;
  lastSnapshot?: string;
  done?: boolean;
}

export function createConversation(transport: Transport, streaming: boolean): Omit<Upstream, 'close'> {
  async function* start(message: Message, context: CallContext, progress: Progress) {
    if (!streaming) {
      if (message.taskId) yield* takeTurn(message, message.taskId, context, progress);
      else yield* accept(await transport.send(message, false, context), progress);
      return;
    }
    // A stream opens with the task as it stood, which only this tells from a new question.
    if (message.taskId) progress.answered = await statusBeforeTurn(message.taskId, context);
    try {
      yield* relay(transport.stream(message, context), progress);
    } catch (error) {
      if (progress.taskId === undefined) throw error;
      if (error instanceof AnswerError) yield* lastLook(error, progress.taskId, context, progress);
    }
  }

  /**
   * A blocking reply comes after the turn, so any interruption in it is a new one. Polls beside it show that the
   * agent is at work on the message, without which the worker could pass on neither progress nor a cancel.
   */
  async function* takeTurn(message: Message, taskId: string, context: CallContext, progress: Progress) {
    const over = new AbortController();
    const during = { ...context, signal: AbortSignal.any([context.signal, over.signal]) };
    const reply = transport.send(message, true, during);
    const end = () => over.abort();
    reply.then(end, end);
    try {
      for (let round = 0; !during.signal.aborted; round++) {
        await pause(backoffMs(round, TURN_POLL), during.signal);
        const task = during.signal.aborted ? undefined : await transport.get(taskId, during).catch(() => undefined);
        const hasMessage = task?.history?.some(({ messageId }) => messageId === message.messageId);
        if (hasMessage && task?.status.state === State.working) yield* accept({ task }, progress);
      }
      yield* accept(await reply, progress);
    } finally {
      end();
    }
  }

  async function statusBeforeTurn(taskId: string, context: CallContext): Promise<Status> {
    try {
      return (await transport.get(taskId, context)).status;
    } catch (error) {
      if (!(error instanceof UpstreamError) || error.kind !== 'unknown') throw error;
      throw new UpstreamError('undelivered', `The turn was not sent. ${error.message}`, { cause: error });
    }
  }

  /** An agent that breaks off with an error often leaves its task working for ever, so it is not polled. */
  async function* lastLook(error: AnswerError, taskId: string, context: CallContext, progress: Progress) {
    const task = await transport.get(taskId, context).catch(() => undefined);
    if (task) yield* accept({ task }, progress);
    if (!progress.done) throw error;
  }

  async function* carryOn(context: CallContext, progress: Progress) {
    const { taskId } = progress;
    if (progress.done) return;
    if (taskId === undefined) throw badReply('the stream ended before any task or message.');
    if (streaming) {
      try {
        yield* relay(transport.subscribe(taskId, context), progress, true);
      } catch {
        // Polling is the way on, and it reports whatever is really wrong.
      }
    }
    for (let round = 0, failures = 0; !progress.done; round++) {
      await pause(failures ? backoffMs(failures - 1) : backoffMs(round, POLL), context.signal);
      if (context.signal.aborted) throw brokenOff(context.signal.reason, context.signal);
      try {
        yield* accept({ task: await transport.get(taskId, context) }, progress);
        failures = 0;
      } catch (error) {
        const isFinal = error instanceof UpstreamError && (error.kind === 'lost' || error.kind === 'refused');
        if (isFinal || ++failures === MAX_FAILED_POLLS) throw error;
      }
    }
  }

  async function* run(first: (progress: Progress) => AsyncIterable<StreamResponse>, context: CallContext) {
    const progress: Progress = {};
    try {
      yield* first(progress);
      yield* carryOn(context, progress);
    } catch (error) {
      // Once the agent has the task, no later failure can prove that it did nothing.
      const provesNothing =
        error instanceof UpstreamError && (error.kind === 'undelivered' || error.kind === 'refused');
      if (!provesNothing || progress.taskId === undefined) throw error;
      throw new UpstreamError('unknown', `The agent took the task, but its result is not known. ${error.message}`, {
        cause: error,
      });
    }
  }

  async function* look(taskId: string, context: CallContext, progress: Progress) {
    yield* accept({ task: sameTask(await transport.get(taskId, context), taskId) }, progress);
  }

  return {
    send: (message, context) => run((progress) => start(withCaller(message, context), context, progress), context),
    follow: (taskId, context) => run((progress) => look(taskId, context, progress), context),
    cancel: async (taskId, context) => sameTask(await transport.cancel(taskId, context), taskId),
  };
}

/** A subscription that opens with an update has skipped what came between, so then only polling is safe. */
async function* relay(events: AsyncIterable<StreamResponse>, progress: Progress, needsSnapshot = false) {
  let hasGap = needsSnapshot;
  for await (const event of events) {
    if (hasGap && !event.task) return;
    hasGap = false;
    yield* accept(event, progress);
    if (progress.done) return;
  }
}

/** Notes the event, and returns it unless it is old news. */
function accept(event: StreamResponse, progress: Progress): StreamResponse[] {
  const { task, statusUpdate, artifactUpdate, message } = event;
  const taskId = task?.id ?? statusUpdate?.taskId ?? artifactUpdate?.taskId;
  progress.taskId ??= taskId;
  if (taskId !== undefined && taskId !== progress.taskId) throw otherTask();
  const status = task?.status ?? statusUpdate?.status;
  if (task && progress.answered && isSameInterruption(task.status, progress.answered)) return [];
  if (status) progress.answered = undefined;
  progress.done = status ? isTerminal(status.state) || isInterrupted(status.state) : message !== undefined;
  const snapshot = task && !progress.done ? JSON.stringify(task) : undefined;
  if (snapshot !== undefined && snapshot === progress.lastSnapshot) return [];
  progress.lastSnapshot = snapshot;
  return [event];
}

/** The Python SDK moves the question into the history when its answer arrives, so it may be gone. */
const isSameInterruption = (now: Status, before: Status) =>
  isInterrupted(now.state) &&
  now.state === before.state &&
  (now.message ? JSON.stringify(now.message) === JSON.stringify(before.message) : now.timestamp === before.timestamp);

const otherTask = () => badReply('it is about another task.');

function sameTask(task: Task, taskId: string): Task {
  if (task.id !== taskId) throw otherTask();
  return task;
}
