/** Snapshots and updates that go on where they were after a broken stream, such as one whose token has expired. */
import { backoffMs, pause } from '../util/backoff.js';
import { LedgerError } from './errors.js';
import type { Contract, Ledger, Query, Update } from './ledger.js';

/** In a row. With their pauses, about a minute. */
const MAX_FAILURES = 18;
/** A stream that lasted this long had got past its handshake. */
const HEALTHY_STREAM_MS = 15_000;

/** A refusal may be of a token that was rotated meanwhile, but a second one is final. */
function mayRetry(error: unknown, failures: number): boolean {
  if (!(error instanceof LedgerError)) return false;
  return error.kind === 'transient' ? failures < MAX_FAILURES : error.kind === 'unauthorized' && failures === 0;
}

/** Ends with the signal's reason once that fires, whatever is still buffered. */
async function* resuming<Run>(open: () => AsyncIterable<Run>, canResume: () => boolean, signal: AbortSignal) {
  for (let failures = 0; ; failures++) {
    const began = Date.now();
    try {
      for await (const run of open()) {
        signal.throwIfAborted();
        failures = 0;
        yield run;
      }
      return;
    } catch (error) {
      signal.throwIfAborted();
      if (Date.now() - began > HEALTHY_STREAM_MS) failures = 0;
      if (!mayRetry(error, failures) || !canResume()) throw error;
      await pause(backoffMs(failures), signal);
    }
  }
}

export async function* activeAt(ledger: Ledger, query: Query, offset: number, signal: AbortSignal) {
  let last: { contracts: Contract[]; resume?: string } | undefined;
  const open = () => ledger.snapshotRuns(query, { offset, resume: last?.resume }, signal);
  for await (last of resuming(open, () => !last || last.resume !== undefined, signal)) yield last.contracts;
}

export async function* updatesAfter(ledger: Ledger, query: Query, offset: number, signal: AbortSignal) {
  let after = offset;
  const open = (): AsyncIterable<Update[]> => ledger.updates(query, { after }, signal);
  for await (const run of resuming(open, () => true, signal)) {
    for (const update of run) {
      if (update.offset <= after) continue;
      after = update.offset;
      yield update;
    }
  }
}
