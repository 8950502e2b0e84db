export interface SortedSet {
  add(value: string): void;
  delete(value: string): void;
  /** The values that are not less than `start`, in order. */
  from(start: string): Generator<string>;
}

const CHUNK_SIZE = 1024;

/** The first index whose item passes, given that all later ones do too. */
function firstIndex<T>(items: T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Strings in order, kept in short chunks so that a change moves few of them. */
export function createSortedSet(): SortedSet {
  const chunks: string[][] = [[]];

  function locate(value: string) {
    const number = Math.max(0, firstIndex(chunks, (chunk) => (chunk[0] ?? '') > value) - 1);
    const chunk = chunks[number] as string[];
    return { number, chunk, index: firstIndex(chunk, (item) => item >= value) };
  }

  return {
    add(value) {
      const { number, chunk, index } = locate(value);
      if (chunk[index] === value) return;
      chunk.splice(index, 0, value);
      if (chunk.length > CHUNK_SIZE) chunks.splice(number + 1, 0, chunk.splice(CHUNK_SIZE / 2));
    },
    delete(value) {
      const { number, chunk, index } = locate(value);
      if (chunk[index] === value) chunk.splice(index, 1);
      if (chunk.length === 0 && chunks.length > 1) chunks.splice(number, 1);
    },
    *from(start) {
      const { number, chunk, index } = locate(start);
      yield* chunk.slice(index);
      for (let next = number + 1; next < chunks.length; next++) yield* chunks[next] as string[];
    },
  };
}
