/** Decides what a job's record says. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import type { Capability } from '../capabilities.js';
import { agentMessage, MAX_TASK_BYTES } from '../conversation.js';
import { deriveId } from '../ids.js';
import { EXCHANGE, type Failure } from '../model.js';
import { State, textOf } from '../protocol.js';
import type { Job, Verdict } from './job.js';
import { type Mapping, typedResult } from './mapping.js';
import type { Transcript } from './transcript.js';

/** A failure that the worker decides on, where the agent did not end the task itself. */
export type Stop = Omit<Failure, 'events'>;

export interface Ending {
  verdict: Verdict;
  /** What the agent answered, where the verdict does not hold it. */
  kept?: unknown;
}

export const TOO_LARGE =
  `The agent's answer is over the ${MAX_TASK_BYTES} bytes that one task may put on the ledger. ` +
  'The provider has kept it: ask them for it by the id of this task.';

const FAILURES: Partial<Record<State, [Failure['kind'], string]>> = {
  [State.failed]: ['Failed', 'The agent failed.'],
  [State.rejected]: ['Declined', 'The agent declined the task.'],
  [State.canceled]: ['Canceled', 'The agent stopped the task.'],
};

export const declined = (reason: string): Stop => ({ kind: 'Declined', reason, mayHaveRun: false });
export const failed = (reason: string, mayHaveRun = true): Stop => ({ kind: 'Failed', reason, mayHaveRun });
export const unknown = (why: string): Stop => failed(`Outcome unknown: ${why}`);

/** The consumer may run any software, so its request may hold what is no input. */
export function refusalOf(error: unknown): Stop {
  const isOutage = error instanceof CantonA2AError && error.code === 'unavailable';
  if (error instanceof CantonA2AError && !isOutage) return declined(`The request cannot be read. ${error.message}`);
  throw error;
}

export function failureVerdict(
  { kind, reason, mayHaveRun }: Stop,
  latencyMs?: string | null,
  events?: string,
): Verdict {
  return {
    outcome: 'Failure',
    failure: { kind, reason: excerpt(reason, 2000), mayHaveRun, events: events ?? null },
    metrics: { latencyMs: latencyMs ?? null, accuracyPct: null, slaConformance: false },
  };
}

function agentsOwnFailure({ turns }: Job, { heard }: Transcript): Stop | undefined {
  const [kind, fallback = ''] = FAILURES[heard.status.state] ?? [];
  if (!kind) return undefined;
  const mayHaveRun = kind !== 'Declined' || heard.artifacts.length > 0 || turns.length > 0;
  return { kind, reason: textOf(heard.status.message?.parts).trim() || fallback, mayHaveRun };
}

interface Case {
  job: Job;
  transcript: Transcript;
  capability: Capability;
  mapping?: Mapping;
  stop?: Stop;
  workedMs?: number;
}

export function endingOf({ job, transcript, capability, mapping, stop: given, workedMs }: Case): Ending {
  const { heard } = transcript;
  const stop = given ?? agentsOwnFailure(job, transcript);
  const latencyMs = workedMs === undefined ? null : String(workedMs);
  const target = job.header?.latencyTargetMs;
  const metrics = { latencyMs, accuracyPct: null, slaConformance: target == null || (workedMs ?? 0) <= Number(target) };

  if (capability.manifest.id !== EXCHANGE) {
    if (stop) return { verdict: failureVerdict(stop, latencyMs), kept: heard.artifacts.length > 0 ? heard : undefined };
    try {
      const input = capability.input.tidy(job.input ?? {});
      const { outcome, result, accuracyPct = null } = typedResult(heard, input, capability, mapping);
      return { verdict: { outcome, result, metrics: { ...metrics, accuracyPct } } };
    } catch (error) {
      if (!(error instanceof CantonA2AError)) throw error;
      const reason = `The agent's reply is not a ${capability.manifest.id} result. ${error.message}`;
      return { verdict: failureVerdict(failed(reason), latencyMs), kept: heard };
    }
  }

  const events = transcript.take();
  if (events) {
    const text = JSON.stringify(events);
    if (stop) return { verdict: failureVerdict(stop, latencyMs, events.length > 0 ? text : undefined) };
    return { verdict: { outcome: 'Success', result: { events: text }, metrics } };
  }
  const receipts = transcript.receipts();
  if (stop) {
    const reason = stop.reason === TOO_LARGE ? TOO_LARGE : `${excerpt(stop.reason, 1000)} ${TOO_LARGE}`;
    return { verdict: failureVerdict({ ...stop, reason }, latencyMs, JSON.stringify(receipts)), kept: heard };
  }
  // The work was done, so the task must not look failed.
  const status = { state: State.completed, message: agentMessage(deriveId('too-large', job.id), TOO_LARGE) };
  const result = { events: JSON.stringify([...receipts, { status }]) };
  return { verdict: { outcome: 'Partial', result, metrics }, kept: heard };
}
