/** Paces a running job's progress: one note in flight, and what waits goes together. */
import type { Pace } from './agent.js';
import type { Books } from './books.js';
import type { Job } from './job.js';
import type { Transcript } from './transcript.js';

interface ReporterOptions {
  current: () => Job;
  /** Absent for a typed capability, whose request is only marked as in progress. */
  transcript?: Transcript;
  books: Books;
  pace: Pace;
}

export function createReporter({ current, transcript, books, pace }: ReporterOptions) {
  let dueAt = Date.now() + pace.firstSeconds * 1000;
  let timer: NodeJS.Timeout | undefined;
  let isMarked = current().contract?.inProgress ?? true;
  let isWriting = false;
  let isStopped = false;

  /** Resolves to false, with nothing written, if what is untold does not fit. */
  async function flush(change?: (job: Job) => void, all = true): Promise<boolean> {
    const events = all || transcript?.hasProgress() ? transcript?.take() : [];
    if (transcript && !events) return false;
    [isMarked, isWriting, dueAt] = [true, true, Date.now() + pace.everySeconds * 1000];
    await books.edit(current().id, async (job, tx) => {
      await books.report(tx, job, events ?? []);
      change?.(job);
    });
    isWriting = false;
    consider();
    return true;
  }

  function isWanted(): boolean {
    const { notes, phase } = current();
    const isBusy = isStopped || isWriting || notes.seen < notes.written || phase === 'queued';
    // Only the record may end a task.
    return !isBusy && !transcript?.isOver() && (!isMarked || Boolean(transcript?.hasProgress()));
  }

  /** Call it after anything that may have made a note due. */
  function consider(): void {
    if (timer || !isWanted()) return;
    timer = setTimeout(
      () => {
        timer = undefined;
        // A write fails only when the worker halts, and the next one takes the job up from the store.
        if (isWanted()) flush(undefined, false).catch(() => {});
      },
      Math.max(0, dueAt - Date.now()),
    );
  }

  return {
    consider,
    flush,
    stop(): void {
      isStopped = true;
      clearTimeout(timer);
    },
  };
}
