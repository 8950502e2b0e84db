import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 45_000;

/** Resolves to the first result of `read` that `isDone`, which by default is any truthy one. */
export async function eventually(read, isDone = Boolean, patienceMs = PATIENCE_MS) {
  for (const began = Date.now(); ; await sleep(25)) {
    const value = await read();
    if (isDone(value)) return value;
    if (Date.now() - began > patienceMs)
      throw new Error(`Gave up waiting. The last value was ${JSON.stringify(value)}`);
  }
}

/** Holds an agent at some step until the test opens it. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
