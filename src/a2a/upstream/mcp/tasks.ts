/** A tool call as an A2A task. MCP has no way to look a call up, so the task is kept here, in memory. */
import { randomUUID } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import { LRUCache } from 'lru-cache';
import {
  isTerminal,
  type Message,
  type Part,
  State,
  type StreamResponse,
  type Task,
} from '../../../bridge/protocol.js';
import { type CallContext, UpstreamError } from '../../../bridge/upstream.js';
import { type JsonObject, jsonBytes } from '../../../util/json.js';
import type { Agent } from '../agent.js';
import { AnswerError, brokenOff } from '../faults.js';
import { MAX_REPLY_BYTES } from '../http-client.js';
import type { Calls } from './calls.js';
import { readResult } from './tools.js';

/** For a worker that had stopped listening when the result came. */
const KEEP_FINISHED = { ttl: 600_000, max: 10_000, maxSize: 2 * MAX_REPLY_BYTES, sizeCalculation: jsonBytes };

interface Run {
  task: Task;
  /** Emits each `StreamResponse`, or the `UpstreamError` that ends the run, as 'news'. */
  feed: EventEmitter;
  stop: AbortController;
  /** The server has the call, so the task's id has been given out. */
  isAccepted: boolean;
}

const gone = () => new AnswerError('lost', 'An MCP server keeps no task, and this worker no longer has the call.');

export function createTasks(calls: Calls): Pick<Agent, 'send' | 'follow' | 'cancel' | 'release'> {
  const running = new Map<string, Run>();
  const finished = new LRUCache<string, Task>(KEEP_FINISHED);

  async function outcomeOf(run: Run, message: Message, context: CallContext): Promise<Task> {
    const tell = (event: StreamResponse) => run.feed.emit('news', event);
    let hasWorked = false;
    for await (const step of calls.call(message, { ...context, signal: run.stop.signal })) {
      if ('result' in step) return withResult(run.task, step.result);
      if ('error' in step) {
        const { error } = step;
        if (!run.isAccepted) throw error;
        if (run.stop.signal.aborted) return inState(run.task, State.canceled);
        if (error.kind === 'unknown') throw error;
        if (!hasWorked) return inState(run.task, State.rejected, [{ text: error.message }]);
        throw new AnswerError('unknown', 'The tool began its work, and then answered with an error.', error);
      }
      if (!run.isAccepted) tell({ task: run.task });
      run.isAccepted = true;
      if (!('progress' in step)) continue;
      hasWorked = true;
      if (typeof step.progress.message !== 'string') continue;
      run.task = inState(run.task, State.working, [{ text: step.progress.message }]);
      tell({ statusUpdate: { taskId: run.task.id, contextId: run.task.contextId, status: run.task.status } });
    }
    throw gone();
  }

  /** A call goes on when its listener leaves, as an A2A task does. Only `cancel` stops one that was accepted. */
  async function* listen(run: Run, signal: AbortSignal, opening?: StreamResponse): AsyncGenerator<StreamResponse> {
    const news = on(run.feed, 'news') as AsyncIterableIterator<[StreamResponse | Error]>;
    // Before that, it is the stopped call that knows whether it had left.
    const leave = () => (run.isAccepted ? news.return?.() : run.stop.abort(signal.reason));
    signal.addEventListener('abort', leave);
    if (signal.aborted) leave();
    try {
      if (opening) yield opening;
      for await (const [event] of news) {
        if (event instanceof Error) throw event;
        yield event;
        if (event.task && isTerminal(event.task.status.state)) return;
      }
      throw brokenOff(signal.reason, signal);
    } finally {
      signal.removeEventListener('abort', leave);
      news.return?.();
    }
  }

  async function carry(run: Run, message: Message, context: CallContext): Promise<void> {
    const { id } = run.task;
    running.set(id, run);
    try {
      const task = await outcomeOf(run, message, context);
      if (run.isAccepted) finished.set(id, task);
      run.feed.emit('news', { task });
    } catch (error) {
      run.feed.emit('news', error);
    } finally {
      running.delete(id);
      // Closes a stream that the server left open.
      run.stop.abort();
    }
  }

  function finishedTask(id: string): Task {
    const task = finished.get(id);
    if (!task) throw gone();
    return task;
  }

  return {
    async *send(message, context) {
      const { taskId, contextId = randomUUID() } = message;
      if (taskId && !running.has(taskId) && !finished.has(taskId)) throw gone();
      if (taskId) throw new UpstreamError('refused', 'An MCP tool takes one message. Start a new task.');
      const task = { id: randomUUID(), contextId, status: { state: State.working } };
      const run = { task, feed: new EventEmitter(), stop: new AbortController(), isAccepted: false };
      // Nothing is emitted before the first await, by when the listener is there.
      carry(run, message, context);
      yield* listen(run, context.signal);
    },
    async *follow(id, { signal }) {
      const run = running.get(id);
      yield* run ? listen(run, signal, { task: run.task }) : [{ task: finishedTask(id) }];
    },
    async cancel(id) {
      const run = running.get(id);
      if (!run) return finishedTask(id);
      run.stop.abort();
      return inState(run.task, State.canceled);
    },
    release: calls.endSessions,
  };
}

function inState({ id, contextId }: Task, state: State, parts: Part[] = []): Task {
  const message: Message = { messageId: randomUUID(), role: 'ROLE_AGENT', parts, taskId: id, contextId };
  return { id, contextId, status: { state, ...(parts.length > 0 && { message }) } };
}

function withResult(task: Task, result: JsonObject): Task {
  const { parts, isError } = readResult(result);
  if (isError) return inState(task, State.failed, parts);
  const artifacts = parts.length > 0 && [{ artifactId: 'result', parts }];
  return { ...inState(task, State.completed), ...(artifacts && { artifacts }) };
}
