import { setTimeout as sleep } from 'node:timers/promises';

/** Waits, and returns early without an error if the signal fires. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** The wait before retry number `attempt` (from 0): it doubles, with jitter so that processes spread out. */
export const backoffMs = (attempt: number, { first = 50, most = 5000 } = {}): number =>
  Math.min(most, first * 2 ** attempt) * (0.75 + Math.random() / 4);

/** Stops waiting when the signal fires, for work that is shared or that cannot be stopped (a lookup, a connect). */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Runs `work` after each wait. The result stops that, and resolves when the last run has ended. */
export function repeat(everyMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void) {
  const stopping = new AbortController();
  const running = (async () => {
    while (await pause(everyMs, stopping.signal).then(() => !stopping.signal.aborted)) await work().catch(onError);
  })();
  return (): Promise<void> => {
    stopping.abort();
    return running;
  };
}
