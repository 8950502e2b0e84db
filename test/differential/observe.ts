/** The client's side of a generated conversation, and what the two sides saw of it. It uses none of the product's logic. */
import { EXTENSION_URI } from '../../src/bridge/protocol.js';
import { collect } from '../support/client.js';
import { gate } from '../support/wait.js';

/** Builds the task from a stream, as a client that never asks again would. */
function assemble([first, ...updates]) {
  if (first.message) return first.message;
  const task = { history: [], artifacts: [], ...structuredClone(first.task) };
  for (const { statusUpdate, artifactUpdate } of updates) {
    const { status, artifact, append, metadata } = statusUpdate ?? artifactUpdate;
    task.metadata = { ...task.metadata, ...metadata };
    if (status) task.status = status;
    if (status?.message) task.history.push(status.message);
    if (!artifact) continue;
    const index = task.artifacts.findIndex(({ artifactId }) => artifactId === artifact.artifactId);
    const known = task.artifacts[index];
    const joined = append &&
      known && { parts: [...known.parts, ...artifact.parts], metadata: { ...known.metadata, ...artifact.metadata } };
    task.artifacts[known ? index : task.artifacts.length] = joined ? { ...known, ...artifact, ...joined } : artifact;
  }
  return task;
}

/** Ids differ between runs, so each stands for the order in which it was first seen. */
function createNumbering() {
  const seen = [];
  return (id) => id && (seen.includes(id) ? seen.indexOf(id) + 1 : seen.push(id));
}

/** The ledger's facts are the bridge's own addition. No metadata and empty metadata are the same. */
const theirs = ({ [EXTENSION_URI]: _ours, ...metadata } = {}) => metadata;
const withMetadata = (holder) => ({ ...holder, metadata: theirs(holder.metadata) });
const withParts = (holder) => ({ ...withMetadata(holder), parts: holder.parts.map(withMetadata) });
const messageView = ({ taskId: _task, contextId: _context, ...message }) => withParts(message);

function taskView({ status, history = [], artifacts = [], metadata }) {
  return {
    state: status.state,
    message: status.message && messageView(status.message),
    history: history.map(messageView),
    artifacts: artifacts.map(withParts),
    metadata: theirs(metadata),
  };
}

/** Resolves to the answer to one turn, and to that of its cancel. */
async function take(client, isStreaming, cue, fields) {
  const { content, cancel, last, said } = cue;
  const isCutShort = cancel && !last;
  let answer;
  let events;
  let id;
  if (isStreaming) {
    const stream = client.stream(content.parts, fields);
    const { value: first } = await stream.next();
    id = first.task?.id;
    events = collect(stream).then((rest) => [first, ...rest]);
  } else {
    answer = await (isCutShort ? client.start : client.send)(content.parts, fields);
    id = answer.id;
  }
  await (isCutShort ? said.opened : events);
  const canceled = cancel && (await client.cancel(id));
  if (events) answer = assemble(await events);
  else if (isCutShort) answer = canceled;
  return { answer, canceled };
}

/** Plays `tasks` with this client. `name` makes its message ids, which `cues` hands to the agent. */
export async function observe({ client, cues, name, tasks, isStreaming, isPolled }) {
  const [clientId, agentId] = [createNumbering(), createNumbering()];
  const seen = [];
  let previous;
  for (const [index, { context, turns }] of tasks.entries()) {
    let ids = { contextId: { previous, named: `${name}/context` }[context] };
    for (const [number, turn] of turns.entries()) {
      const messageId = `${name}/${index}/${number}`;
      const cue = { ...turn, heard: [], said: gate(), stopped: gate() };
      cues.set(messageId, cue);
      const fields = { ...ids, messageId, metadata: turn.content.metadata, requestMetadata: turn.requestMetadata };
      // A client of an agent with no streams has to block, and then would not learn the id that it must cancel.
      const streams = isStreaming && !(isPolled && turn.cancel && !turn.last);
      const { answer, canceled } = await take(client, streams, cue, fields);
      const saw = {
        context: clientId(answer.contextId),
        keptItsContext: !ids.contextId || ids.contextId === answer.contextId,
        heard: cue.heard.map(({ message, requestMetadata }) => ({
          message: messageView(message),
          task: agentId(message.taskId),
          context: agentId(message.contextId),
          requestMetadata: theirs(requestMetadata),
        })),
      };
      ids = { taskId: answer.id, contextId: answer.contextId };
      previous = answer.contextId;
      if (turn.reply) {
        // A bridged stream opens before the agent has spoken, so there a plain reply is a completed task's message.
        const isWrapped = streams && answer.status?.state === 'TASK_STATE_COMPLETED';
        seen.push({ ...saw, reply: messageView(isWrapped ? answer.status.message : answer) });
        continue;
      }
      const view = taskView(answer);
      // What an agent says between two polls is in the history, but was never a status to stream.
      if (streams && isPolled) view.history = undefined;
      const stored = taskView(await client.get(answer.id));
      seen.push({ ...saw, task: clientId(answer.id), answer: view, canceled: canceled && taskView(canceled), stored });
    }
  }
  return seen;
}
