import { isTerminal, textOf } from '../bridge/protocol.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { factsOf, stateName } from './task.js';
import type { Task } from './types.js';

/** The message may have been accepted. Send it again with this `messageId`, which finds its task or makes it. */
export class InDoubtError extends CantonA2AError {
  override readonly name = 'InDoubtError';

  constructor(
    readonly messageId: string,
    cause: unknown,
    /** Set where the message is known to have been accepted, and only its result is not. */
    readonly taskId?: string,
  ) {
    const fate = taskId ? `Task ${taskId} goes on` : 'The task may have been accepted';
    const advice = `${fate}. To find it, and not run it twice, send again with --message-id or messageId ${messageId}`;
    super('unavailable', `${messageOf(cause)}\n${advice}`, { cause });
  }
}

/** The task failed, was rejected or cancelled, or waits for its caller. */
export class TaskError extends CantonA2AError {
  override readonly name = 'TaskError';
  /** False only where the task has ended, and the agent certainly did nothing. */
  readonly mayHaveRun: boolean;

  constructor(readonly task: Task) {
    const { state, message } = task.status;
    super('conflict', `Task ${task.id} is ${stateName(task)}. ${excerpt(textOf(message?.parts), 2000)}`.trimEnd());
    this.mayHaveRun = !isTerminal(state) || factsOf(task).mayHaveRun !== false;
  }
}
