import { createHash } from 'node:crypto';

/** Choices that depend only on the name, so that one task's or fault's do not shift with the timing of the others. */
export function randomOf(...name) {
  let draws = 0;
  const below = (limit) => createHash('sha256').update(`${name} ${draws++}`).digest().readUInt32BE() % limit;
  return {
    below,
    pick: (items) => items[below(items.length)],
    shuffle: (items) =>
      items
        .map((item) => ({ item, rank: below(2 ** 32) }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
