import type { Db } from './tables.js';
import type { Tx, Write } from './writer.js';

export type { Db, Tx, Write };

export interface Store {
  /** For reads. Inside `write`, use the transaction's own. */
  db: Db;
  /** Runs `work` atomically, and resolves once it is on disk. No two writes overlap, even on different replicas. */
  write: Write;
  /**
   * Memory that mirrors the store changes in a topic's listener, which hears each message after its commit, on every
   * replica and in one order. A write begins only once all earlier commits were heard. The result publishes.
   */
  topic<Message>(name: string, listener: (message: Message) => void): (tx: Tx, message: Message) => void;
  /** Absent where this process alone serves the store. */
  shared?: Sharing;
  close(): Promise<void>;
}

export interface Sharing {
  leaseMs: number;
  /** For a statement that must wait neither for reads nor for writes. */
  urgent: Db;
  /** Resolves when this replica has heard all that was committed before the call. */
  refresh(): Promise<void>;
  /** Why the database could not be reached at the last try. */
  problem(): string | undefined;
}

export interface StoreOptions {
  /** Runs before anything else is read from a store that has gone back in time, as to a backup. */
  recover?(db: Db): Promise<void>;
}
