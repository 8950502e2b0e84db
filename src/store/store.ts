import { closeSync, openSync } from 'node:fs';
import Database from 'better-sqlite3';
import { CompiledQuery, Kysely, SqliteDialect } from 'kysely';
import { migrate } from './migrations.js';
import type { Db, Tables } from './tables.js';

export type { Db };

export interface Tx {
  db: Db;
  /** Runs once the write is durable, and never if it fails. Memory that mirrors the store changes here. */
  afterCommit(effect: () => void): void;
}

export interface Store {
  /** For reads. Inside `write`, use the transaction's own. */
  db: Db;
  /** Runs `work` atomically, and resolves once it is on disk. Writes run in order, and those that wait share a commit. */
  write<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

interface Write {
  work(tx: Tx): Promise<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const BEGIN = CompiledQuery.raw('begin immediate');
const COMMIT = CompiledQuery.raw('commit');
const ROLLBACK = CompiledQuery.raw('rollback');
const SAVEPOINT = CompiledQuery.raw('savepoint work');
const RELEASE = CompiledQuery.raw('release work');
const UNDO = CompiledQuery.raw('rollback to work');

export async function openStore(file: string): Promise<Store> {
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: openSqlite(file) }) });
  let waiting: Write[] = [];

  /** Returns what to do after the commit. A write that fails is undone alone. */
  async function attempt(connection: Db, { work, resolve, reject }: Write): Promise<(() => void)[]> {
    const effects: (() => void)[] = [];
    await connection.executeQuery(SAVEPOINT);
    try {
      const value = await work({ db: connection, afterCommit: (effect) => effects.push(effect) });
      effects.push(() => resolve(value));
    } catch (error) {
      reject(error);
      effects.length = 0;
      await connection.executeQuery(UNDO);
    }
    await connection.executeQuery(RELEASE);
    return effects;
  }

  async function commitWaiting(): Promise<void> {
    const writes = waiting;
    waiting = [];
    await db.connection().execute(async (connection) => {
      const effects: (() => void)[] = [];
      try {
        await connection.executeQuery(BEGIN);
        for (const write of writes) effects.push(...(await attempt(connection, write)));
        await connection.executeQuery(COMMIT);
      } catch (error) {
        // SQLite has rolled back by itself after some errors, a full disk among them.
        await connection.executeQuery(ROLLBACK).catch(() => {});
        for (const write of writes) write.reject(error);
        return;
      }
      for (const effect of effects) effect();
    });
  }

  let closed = false;
  const write = <T>(work: (tx: Tx) => Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      if (closed) throw new Error('The store is closed.');
      if (waiting.push({ work, resolve, reject }) === 1) setImmediate(commitWaiting);
    });

  await write((tx) => migrate(tx.db)).catch(async (error) => {
    await db.destroy();
    throw error;
  });

  return {
    db,
    write,
    async close() {
      const last = write(async () => {});
      closed = true;
      await last;
      await db.destroy();
    },
  };
}

function openSqlite(file: string) {
  // Tasks are private, and SQLite gives its journal the mode of the file that it finds.
  if (file !== ':memory:') closeSync(openSync(file, 'a', 0o600));
  const database = new Database(file);
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  // Each write has a savepoint, whose undo log would otherwise be a file.
  database.pragma('temp_store = MEMORY');
  // A task's pages are written several times in a row, and a longer log copies them to the database once.
  database.pragma('wal_autocheckpoint = 8000');
  // Kysely prepares each query anew, which costs more than most of ours take to run.
  const statements = new Map<string, Database.Statement<unknown[]>>();
  return {
    close: () => database.close(),
    prepare(text: string) {
      const statement = statements.get(text) ?? database.prepare(text);
      statements.set(text, statement);
      return statement;
    },
  };
}
