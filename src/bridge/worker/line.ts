/** One job's calls to its agent, each within the agent's time limits. */
import type { Logger } from 'pino';
import type { SendOptions } from '../conversation.js';
import type { StreamResponse, Task } from '../protocol.js';
import { type CallContext, UpstreamError } from '../upstream.js';
import type { ServedAgent } from './agent.js';
import type { Job } from './job.js';

export interface Call {
  /** The agent said something. */
  answered: boolean;
  error?: UpstreamError;
}

interface LineOptions {
  job: Job;
  agent: ServedAgent;
  halted: AbortSignal;
  log: Logger;
  /** There is something better to do than listen. A call that is not answered yet is never cut for it. */
  isWantedElsewhere(): boolean;
}

export function createLine({ job: { id, consumer, traceId }, agent, halted, log, isWantedElsewhere }: LineOptions) {
  let check = () => {};

  function faultOf(err: unknown): UpstreamError {
    log.warn({ job: id, traceId, err }, 'a call to the agent failed');
    return err instanceof UpstreamError ? err : new UpstreamError('unknown', 'The call to the agent failed.');
  }

  async function listen(
    start: (context: CallContext) => AsyncIterable<StreamResponse>,
    hear: (event: StreamResponse, isFirst: boolean) => void,
    options: SendOptions = {},
  ): Promise<Call> {
    const control = new AbortController();
    const hangUp = () => control.abort();
    let answered = false;
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      hangUp();
    }, agent.answerSeconds * 1000);
    check = () => answered && isWantedElsewhere() && hangUp();
    halted.addEventListener('abort', hangUp);
    try {
      for await (const event of start({ ...options, consumer, traceId, signal: control.signal })) {
        clearTimeout(timer);
        hear(event, !answered);
        answered = true;
        if (isWantedElsewhere()) break;
      }
      return { answered };
    } catch (cause) {
      if (answered && control.signal.aborted) return { answered };
      const error = faultOf(cause);
      const late = `The agent did not answer within ${agent.answerSeconds} s.`;
      return { answered, error: isLate ? new UpstreamError(error.kind, late) : error };
    } finally {
      clearTimeout(timer);
      halted.removeEventListener('abort', hangUp);
      check = () => {};
    }
  }

  return {
    listen,
    /** Call it after anything that may have changed `isWantedElsewhere`. */
    reconsider: () => check(),
    /** Resolves to the task as the agent then reports it, unless the agent would not be asked. */
    async cancel(taskId: string): Promise<{ task?: Task; error?: UpstreamError }> {
      let task: Task | undefined;
      const { error } = await listen(
        async function* (context) {
          task = await agent.upstream.cancel(taskId, context);
          yield { task };
        },
        () => {},
      );
      return { task, error };
    },
  };
}
