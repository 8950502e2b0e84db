/** Drives calls, takes turns between the sides, and words the result. */
const ROUNDS = 3;

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Calls a second, with `width` in flight. It starts no call beyond `count`, or after `seconds`. */
export async function rate({ width, count = Infinity, seconds = Infinity }, call) {
  let next = 0;
  const began = performance.now();
  await Promise.all(
    Array.from({ length: width }, async (_, lane) => {
      while (next < count && performance.now() - began < seconds * 1000) await call(next++, lane);
    }),
  );
  return (next * 1000) / (performance.now() - began);
}

export async function millisecondsOf(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Each side's median of each figure that `measure` resolves to. The sides take turns, and a first round warms up. */
export async function interleaved(sides, measure) {
  const results = sides.map(() => []);
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, side] of sides.entries()) results[index].push(await measure(side));
  }
  return results.map(([warmUp, ...rounds]) =>
    Object.fromEntries(Object.keys(warmUp).map((name) => [name, median(rounds.map((round) => round[name]))])),
  );
}

export const figure = (value) =>
  value.toLocaleString('en-US', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

export const times = (ratio) => `${ratio.toFixed(2)}×`;

export const verdict = (target, isMet) => `${target}: ${isMet ? 'met' : '**missed**'}`;

/** Two cells: the ratio, and whether it meets the target. */
export const atLeast = (target, ratio) => [times(ratio), verdict(`at least ${target}×`, ratio >= target)];
export const atMost = (target, ratio) => [times(ratio), verdict(`at most ${target}×`, ratio <= target)];
