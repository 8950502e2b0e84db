/** A store in one file, for one server. */

import { closeSync, openSync } from 'node:fs';
import Database from 'better-sqlite3';
import { CompiledQuery, Kysely, SqliteDialect } from 'kysely';
import { CantonA2AError } from '../util/errors.js';
import { recoverIfRestored } from './epochs.js';
import { migrate } from './migrations.js';
import type { Store, StoreOptions } from './store.js';
import type { Tables } from './tables.js';
import { createWriter, type Write } from './writer.js';

const BEGIN = CompiledQuery.raw('begin immediate');
const COMMIT = CompiledQuery.raw('commit');
const ROLLBACK = CompiledQuery.raw('rollback');

/** These pass once the operator makes room, so callers are told to try again. */
const explained = (error: unknown): unknown =>
  error instanceof Database.SqliteError && /^SQLITE_(FULL|IOERR|BUSY)/.test(error.code)
    ? new CantonA2AError('unavailable', `The store cannot be written: ${error.message}.`, { cause: error })
    : error;

export async function openStore(file: string, { recover }: StoreOptions = {}): Promise<Store> {
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: openSqlite(file) }) });

  const writer = createWriter(
    (commit) =>
      db.connection().execute(async (connection) => {
        try {
          await connection.executeQuery(BEGIN);
          await commit.run(connection);
          await connection.executeQuery(COMMIT);
        } catch (error) {
          // SQLite has rolled back by itself after some errors, a full disk among them.
          await connection.executeQuery(ROLLBACK).catch(() => {});
          return commit.failed(error);
        }
        commit.committed();
      }),
    ['release work', 'savepoint work'],
  );

  const write: Write = (work) => writer.write(work).catch((error) => Promise.reject(explained(error)));
  await write(async (tx) => {
    await migrate(tx.db, 'sqlite');
    await recoverIfRestored(tx.db, recover);
  }).catch(async (error) => {
    await db.destroy();
    throw error;
  });

  return { db, write, topic: writer.topic, close: () => writer.finish().then(() => db.destroy()) };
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
