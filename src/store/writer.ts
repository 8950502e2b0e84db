/** Runs a store's writes in order. Those that wait share a commit, and what they publish is heard once it is durable. */
import { CompiledQuery } from 'kysely';
import { CantonA2AError } from '../util/errors.js';
import type { Db } from './tables.js';

/** A topic's name, and a message that JSON can hold. */
export type News = [topic: string, message: unknown];

export interface Tx {
  db: Db;
  /** Runs in this process once the write is durable, and never if it fails. */
  afterCommit(effect: () => void): void;
  publish(...news: News): void;
}

export type Write = <T>(work: (tx: Tx) => Promise<T>) => Promise<T>;

export interface Commit {
  /** Runs inside a transaction that no other write of any process overlaps. */
  run(db: Db): Promise<News[]>;
  /** Call one of these two, before any later commit's news is heard. */
  committed(): void;
  failed(error: unknown): void;
}

interface Waiting {
  work(tx: Tx): Promise<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const SAVEPOINT = CompiledQuery.raw('savepoint work');
const UNDO = CompiledQuery.raw('rollback to work');

/** Other replicas wait while a commit is made. */
const MAX_SHARING = 256;
const MAX_WAITING = 20_000;

/** `renewal` is what releases the savepoint `work` and sets it anew, in as few round trips as the database allows. */
export function createWriter(transact: (commit: Commit) => Promise<void>, renewal: string[]) {
  const renew = renewal.map((statement) => CompiledQuery.raw(statement));
  const listeners = new Map<string, (message: never) => void>();
  const waiting: Waiting[] = [];
  let isWriting = false;
  let isClosed = false;

  const hear = ([topic, message]: News) => listeners.get(topic)?.(message as never);

  function commitOf(writes: Waiting[]): Commit {
    const effects: (() => void)[] = [];
    const news: News[] = [];

    const isAlone = writes.length === 1;

    /** A write that fails is undone alone. */
    async function attempt(db: Db, { work, resolve, reject }: Waiting): Promise<void> {
      const before = [effects.length, news.length] as const;
      const afterCommit = (effect: () => void) => void effects.push(effect);
      function publish(...item: News): void {
        news.push(item);
        afterCommit(() => hear(item));
      }
      try {
        const value = await work({ db, afterCommit, publish });
        afterCommit(() => resolve(value));
      } catch (error) {
        if (isAlone) throw error;
        reject(error);
        [effects.length, news.length] = before;
        // After a full disk SQLite has undone the others too, and that is the cause that they must hear.
        await db.executeQuery(UNDO).catch(() => Promise.reject(error));
      }
    }

    return {
      async run(db) {
        for (const [index, write] of writes.entries()) {
          for (const query of isAlone ? [] : index === 0 ? [SAVEPOINT] : renew) await db.executeQuery(query);
          await attempt(db, write);
        }
        return news;
      },
      committed() {
        for (const effect of effects) effect();
      },
      failed(error) {
        for (const { reject } of writes) reject(error);
      },
    };
  }

  async function commitWaiting(): Promise<void> {
    await transact(commitOf(waiting.splice(0, MAX_SHARING)));
    isWriting = waiting.length > 0;
    if (isWriting) setImmediate(commitWaiting);
  }

  const write: Write = (work) =>
    new Promise((resolve, reject) => {
      if (isClosed) throw new CantonA2AError('unavailable', 'The server is stopping.');
      if (waiting.length >= MAX_WAITING) throw new CantonA2AError('unavailable', 'The store is overloaded.');
      waiting.push({ work, resolve, reject });
      if (!isWriting) setImmediate(commitWaiting);
      isWriting = true;
    });

  return {
    write,
    hear,
    topic<Message>(name: string, listener: (message: Message) => void) {
      listeners.set(name, listener);
      return (tx: Tx, message: Message) => tx.publish(name, message);
    },
    /** Resolves when the writes that wait have ended. No more are taken. */
    async finish(): Promise<void> {
      const last = write(async () => {});
      isClosed = true;
      await last.catch(() => {});
    },
  };
}
