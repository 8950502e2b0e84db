import { setTimeout as sleep } from 'node:timers/promises';

/** Waits, and returns early without an error if the signal fires. */
export const pause = (ms: number, signal?: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** The wait before retry number `attempt` (from 0): it doubles, with jitter so that processes spread out. */
export const backoffMs = (attempt: number, { first = 50, most = 5000 } = {}): number =>
  Math.min(most, first * 2 ** attempt) * (0.75 + Math.random() / 4);
