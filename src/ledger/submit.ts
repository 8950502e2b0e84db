import type { Logger } from 'pino';
import { backoffMs, pause } from '../util/backoff.js';
import { type LedgerError, unreachable } from './errors.js';
import type { Ledger, Submission } from './ledger.js';

export type Verdict =
  /** The offset is absent where an earlier attempt was the one that committed. */
  { committed: true; offset?: number } | { committed: false; error: LedgerError; inDoubt: boolean };

interface SubmitOptions {
  ledger: Ledger;
  log: Logger;
  signal: AbortSignal;
  /** An earlier process may have sent this command id. */
  resumed?: boolean;
}

/** Repeats a submission, under the same command id, until the ledger says whether it committed. */
export async function submitUntilDecided(
  submission: Submission,
  { ledger, log, signal, resumed = false }: SubmitOptions,
): Promise<Verdict> {
  let inDoubt = resumed;
  for (let attempt = 0; ; attempt++) {
    try {
      return { committed: true, offset: await ledger.submit(submission, signal) };
    } catch (cause) {
      const error = unreachable(cause);
      if (signal.aborted) throw error;
      if (error.kind === 'duplicate') return { committed: true };
      inDoubt ||= error.kind === 'transient';
      // A refused token deserves a second try with a new one, and says nothing of an attempt that is in doubt.
      const undecided = error.kind === 'transient' || (error.kind === 'unauthorized' && (inDoubt || attempt === 0));
      if (!undecided) return { committed: false, error, inDoubt };
      log.warn({ commandId: submission.commandId, attempt, reason: error.message }, 'submitting again');
      await pause(backoffMs(attempt), signal);
    }
  }
}
