/** The agent's side of a generated conversation, as options for `startStockAgent`. */
import { setTimeout as sleep } from 'node:timers/promises';

/** `cues` has each turn by its message id. `alter` may change a step before it is said. */
export function createActor(cues, alter = (step) => step) {
  const open = new Map();

  function say({ publish, taskId, contextId }, messageId, step) {
    const { state, message, ...rest } = alter(step);
    const ids = { taskId, contextId };
    if (!state) return publish({ artifactUpdate: { ...ids, ...rest } });
    const status = {
      state: `TASK_STATE_${state}`,
      message: message && { ...message, ...ids, messageId, role: 'ROLE_AGENT' },
      timestamp: new Date().toISOString(),
    };
    publish({ statusUpdate: { ...ids, status, ...rest } });
  }

  async function execute(turn) {
    const { message, taskId, contextId, request } = turn;
    const { messageId } = message;
    const cue = cues.get(messageId);
    cue.heard.push({ message, requestMetadata: request.metadata });
    if (cue.reply) {
      return turn.publish({
        message: { ...cue.reply, contextId, messageId: `${messageId}/reply`, role: 'ROLE_AGENT' },
      });
    }
    open.set(taskId, { ...cue, messageId });
    const fresh = { id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' }, history: [message] };
    // A client of the SDK that does not wait gets this very task, so it must not still show the question.
    turn.publish({ task: turn.task ? { ...turn.task, status: { state: 'TASK_STATE_WORKING' } } : fresh });
    for (const [index, step] of cue.steps.entries()) {
      if (step.pauseMs) await sleep(step.pauseMs);
      else say(turn, `${messageId}/${index}`, step);
    }
    if (cue.last) return say(turn, `${messageId}/last`, cue.last);
    cue.said.open();
    await cue.stopped.opened;
  }

  function cancel(turn) {
    const cue = open.get(turn.taskId);
    say(turn, `${cue.messageId}/cancel`, cue.cancel);
    cue.stopped.open();
  }

  return { execute, cancel };
}
