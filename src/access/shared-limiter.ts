/** A caller's rate over all replicas. Each call needs a permit from the store, and high tiers get them by the block. */

import { asKey } from '../store/schema.js';
import type { Store } from '../store/store.js';
import { RateLimitError, WINDOW_MS } from './tiers.js';

interface Purse {
  permits: number;
  /** When the permits lapse, or, with none, when it is worth asking again. */
  until: number;
  isRefused?: boolean;
  asking?: Promise<void>;
  wanted: number;
}

/** What lapses unused is at most a hundredth of the tier for each replica. */
const BLOCKS_PER_WINDOW = 6000;
const BLOCK_MS = 1000;

export function createSharedLimiter(store: Store, now: () => number) {
  const purses = new Map<string, Purse>();

  /** A block is counted from its end, so that no minute holds more calls than the limit. */
  const refill = (id: string, limit: number, purse: Purse) =>
    store.write(async ({ db, afterCommit }) => {
      const block = Math.floor(limit / BLOCKS_PER_WINDOW);
      const at = now() + (block > 1 ? BLOCK_MS : 0);
      const { used, oldest } = await db
        .selectFrom('permits')
        .select(({ fn }) => [fn.sum<number | null>('calls').as('used'), fn.min<number | null>('at').as('oldest')])
        .where('id', '=', id)
        .where('at', '>', now() - WINDOW_MS)
        .executeTakeFirstOrThrow();
      const calls = Math.min(Math.max(block, purse.wanted), limit - (used ?? 0));
      if (calls <= 0)
        return void Object.assign(purse, { permits: 0, isRefused: true, until: (oldest ?? at) + WINDOW_MS });
      await db
        .insertInto('permits')
        .values({ id, at, calls })
        .onConflict((conflict) =>
          conflict.columns(['id', 'at']).doUpdateSet((old) => ({ calls: old('permits.calls', '+', calls) })),
        )
        .execute();
      afterCommit(() => Object.assign(purse, { permits: calls, isRefused: false, until: now() + BLOCK_MS }));
    });

  return {
    /** Resolves to the refusal, where the tier is used up. */
    async charge(id: string, tier: string, limit: number): Promise<RateLimitError | undefined> {
      const purse = purses.get(id) ?? { permits: 0, until: 0, wanted: 0 };
      purses.set(id, purse);
      purse.wanted++;
      try {
        while (purse.until <= now() || (purse.permits === 0 && !purse.isRefused)) {
          purse.asking ??= refill(asKey(id), limit, purse).finally(() => (purse.asking = undefined));
          await purse.asking;
        }
      } finally {
        purse.wanted--;
      }
      if (purse.isRefused) return new RateLimitError(tier, limit, purse.until - now());
      purse.permits--;
      return undefined;
    },
    async forgetIdle(): Promise<void> {
      for (const [id, { until, wanted }] of purses) if (until <= now() && wanted === 0) purses.delete(id);
      await store.db
        .deleteFrom('permits')
        .where('at', '<=', now() - WINDOW_MS)
        .execute();
    },
  };
}
