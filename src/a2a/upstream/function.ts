/** An agent that is a function in this process. The worker treats it as one that answers each call with a message. */

import { agentMessage } from '../../bridge/conversation.js';
import { State, type StreamResponse } from '../../bridge/protocol.js';
import { type Upstream, UpstreamError } from '../../bridge/upstream.js';
import { unlessAborted } from '../../util/backoff.js';
import { toJsonText } from '../../util/to-json.js';
import { type CapabilityFunction, DeclineError } from './function-agent.js';

/** Nothing of a call outlives the process, so there is never a task to follow or to cancel. */
function lost(): never {
  throw new UpstreamError('lost', 'A function keeps no tasks.');
}

function declined(id: string, reason: string): StreamResponse {
  return { task: { id, contextId: id, status: { state: State.rejected, message: agentMessage(id, reason) } } };
}

export function createFunctionUpstream(functions: Map<string, CapabilityFunction<never>>): Upstream {
  return {
    async *send({ messageId: taskId, parts, metadata }, { consumer, traceId, signal }) {
      const run = functions.get(String(metadata?.skillId));
      if (!run) throw new UpstreamError('refused', 'The agent has no function for this capability.');
      const work = async () => run(parts[0]?.data as never, { taskId, consumer, traceId, signal });
      try {
        const data = JSON.parse(toJsonText((await unlessAborted(work(), signal)) ?? null));
        yield { message: { messageId: `${taskId}-result`, role: 'ROLE_AGENT', parts: [{ data }] } };
      } catch (cause) {
        // Any other error's text may hold a secret, so it goes to the log alone.
        if (!(cause instanceof DeclineError)) throw new UpstreamError('unknown', 'the function failed.', { cause });
        yield declined(taskId, cause.message);
      }
    },
    follow: lost,
    cancel: lost,
    close: async () => {},
  };
}
