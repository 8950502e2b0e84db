/** Hands a request to the agent, once. */
import { fundedIn } from '../fees/terms.js';
import type { StreamResponse } from '../protocol.js';
import { deadlineOf } from './job.js';
import type { Call } from './line.js';
import type { Next, Sitting } from './sitting.js';
import { declined, failed, unknown } from './verdict.js';

/** Resolves to nothing where the job was taken away before the call. */
async function call(sitting: Sitting): Promise<Call | undefined> {
  const { current, letters, books, known } = sitting;
  const first = letters.first(current(), sitting.capability, sitting.mapping);
  const leave = await letters.enter(current(), sitting.halted);
  let stored: Promise<void> | undefined;

  function keepIds({ task, message, statusUpdate, artifactUpdate }: StreamResponse): void {
    const contextId = (task ?? message ?? statusUpdate ?? artifactUpdate)?.contextId;
    known.taskId = task?.id ?? (statusUpdate ?? artifactUpdate)?.taskId;
    stored = books.edit(current().id, (job, tx) => {
      job.upstreamId = known.taskId;
      // It will not be sent again, and it would be rewritten with every change to the job.
      if (known.taskId && sitting.isExchange) job.input = undefined;
      return contextId && letters.keepContext(tx, job, contextId);
    });
    stored.then(leave, leave);
  }

  try {
    const letter = await letters.address(current(), first);
    if (letter.message.contextId) leave();
    await sitting.begin();
    if (current().phase !== 'running') return undefined;
    sitting.reporter.consider();
    return await sitting.send(letter, keepIds);
  } finally {
    if (!stored) leave();
  }
}

export async function sendFirstMessage(sitting: Sitting): Promise<Next> {
  const { agent, books, halted, mayRetry } = sitting;
  const { id, phase, contract, cancelAsked, header } = sitting.current();
  const isRepeat = phase === 'running';
  if (isRepeat && !agent.idempotent) return unknown('the worker stopped while it was calling the agent.');
  if (cancelAsked || !contract) {
    return { kind: 'Canceled', reason: 'Cancelled before the agent took it up.', mayHaveRun: isRepeat };
  }
  if (!isRepeat && deadlineOf(sitting.current()) < Date.now()) return declined('Its deadline has passed.');
  const fault = !isRepeat && fundedIn(header) && (await sitting.fundingFault(sitting.current()));
  if (fault) return declined(fault);

  const result = await call(sitting);
  if (!result) return undefined;
  if (result.answered) return sitting.afterAnswer(result);
  const { kind = 'unknown', message = 'The agent said nothing.' } = result.error ?? {};
  if (kind === 'unknown' || kind === 'lost') {
    return halted.aborted || (agent.idempotent && (await mayRetry(agent.retrySeconds))) ? undefined : unknown(message);
  }
  if (!isRepeat) await books.edit(id, (job) => Object.assign(job, { phase: 'queued' }));
  return kind === 'undelivered' && (await mayRetry(agent.retrySeconds)) ? undefined : failed(message, isRepeat);
}
