import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { BUILT_IN_TIERS, createLimiter } from '../../src/access/tiers.js';

it('lets a call in exactly when the last minute had fewer than the limit, and says when the next may come', async () => {
  const gaps = fc.array(fc.oneof(fc.constantFrom(0, 1, 59_999, 60_000), fc.nat(20_000)), {
    maxLength: 200,
    size: 'max',
  });
  await fc.assert(
    fc.property(fc.integer({ min: 1, max: 12 }), gaps, (limit, all) => {
      const limiter = createLimiter();
      const admitted = [];
      let now = 1e6;
      for (const gap of all) {
        now += gap;
        if (gap % 3 === 0) limiter.forgetIdle(now);
        const recent = admitted.filter((at) => at > now - 60_000);
        const charge = () => limiter.charge('key', 'tier', limit, now);
        if (recent.length < limit) admitted.push(charge() ?? now);
        else
          expect(charge).toThrow(
            expect.objectContaining({ details: { tier: 'tier', limit, retryAfterMs: recent[0] + 60_000 - now } }),
          );
      }
    }),
    { seed: 20270104, numRuns: 100 },
  );
});

it('has the three published tiers', () => {
  const rows = Object.entries(BUILT_IN_TIERS).map(([name, { perMinute, writes }]) => [name, perMinute, writes]);
  expect(rows).toEqual([
    ['free', 60, false],
    ['standard', 600, true],
    ['priority', 6000, true],
  ]);
});
