/** How often a caller may call, over a sliding minute. */
import { CantonA2AError } from '../util/errors.js';

export interface Tier {
  perMinute: number;
  writes: boolean;
}

export const DEFAULT_TIER = 'standard';

export const BUILT_IN_TIERS: Record<string, Tier> = {
  free: { perMinute: 60, writes: false },
  standard: { perMinute: 600, writes: true },
  priority: { perMinute: 6000, writes: true },
};

export const WINDOW_MS = 60_000;

export class RateLimitError extends CantonA2AError {
  override readonly details: { tier: string; limit: number; retryAfterMs: number };

  constructor(tier: string, limit: number, retryAfterMs: number) {
    super(
      'rate-limited',
      `The tier "${tier}" allows ${limit} calls a minute. Try again in ${Math.ceil(retryAfterMs / 1000)} s.`,
    );
    this.details = { tier, limit, retryAfterMs };
  }
}

/** The calls of each millisecond, oldest first, so that a window is exact and holds 60,000 entries at most. */
interface Window {
  moments: { at: number; calls: number }[];
  first: number;
  total: number;
}

export function createLimiter() {
  const windows = new Map<string, Window>();

  function slide(window: Window, now: number): void {
    const { moments } = window;
    for (let oldest = moments[window.first]; oldest && oldest.at <= now - WINDOW_MS; oldest = moments[++window.first]) {
      window.total -= oldest.calls;
    }
    if (window.first <= moments.length / 2) return;
    window.moments = moments.slice(window.first);
    window.first = 0;
  }

  return {
    /** A refused call is not counted, so a caller that keeps trying is let in again on time. */
    charge(id: string, tier: string, limit: number, now: number): void {
      let window = windows.get(id);
      if (!window) {
        window = { moments: [], first: 0, total: 0 };
        windows.set(id, window);
      }
      slide(window, now);
      if (window.total >= limit) {
        throw new RateLimitError(tier, limit, (window.moments[window.first]?.at ?? now) + WINDOW_MS - now);
      }
      const last = window.moments.at(-1);
      if (last?.at === now) last.calls++;
      else window.moments.push({ at: now, calls: 1 });
      window.total++;
    },
    forgetIdle(now: number): void {
      for (const [id, { moments }] of windows) if ((moments.at(-1)?.at ?? 0) <= now - WINDOW_MS) windows.delete(id);
    },
  };
}
