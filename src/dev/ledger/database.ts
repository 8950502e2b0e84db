import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { CantonA2AError } from '../../util/errors.js';

const FORMAT_VERSION = 1;

const SCHEMA = `
  CREATE TABLE participant (namespace TEXT NOT NULL, pruned_up_to INTEGER NOT NULL);
  CREATE TABLE parties (party TEXT PRIMARY KEY, annotations TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE users (id TEXT PRIMARY KEY, user TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE rights (user_id TEXT, kind TEXT, party TEXT, PRIMARY KEY (user_id, kind, party)) WITHOUT ROWID;
  CREATE TABLE transactions (offset INTEGER PRIMARY KEY, body TEXT NOT NULL);
  CREATE TABLE witnesses (party TEXT, offset INTEGER, PRIMARY KEY (party, offset)) WITHOUT ROWID;
  CREATE TABLE commands (key TEXT PRIMARY KEY, offset INTEGER NOT NULL, time INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE contracts (
    id TEXT NOT NULL UNIQUE, created_at INTEGER NOT NULL, archived_at INTEGER NOT NULL,
    template TEXT NOT NULL, stakeholders TEXT NOT NULL, body TEXT NOT NULL
  );
  CREATE INDEX contracts_by_end ON contracts (template, archived_at);
  INSERT INTO users VALUES ('participant_admin', '{"id":"participant_admin"}');
  INSERT INTO rights VALUES ('participant_admin', 'ParticipantAdmin', '');
`;

export interface Database {
  sql: Sqlite.Database;
  /**
   * Runs the work, whole or not at all, and settles once it is on disk. All the work of one turn of
   * the event loop shares one commit, and no reader can see any of it before that.
   */
  write<T>(work: () => T): Promise<T>;
  close(): void;
}

function migrate(sql: Sqlite.Database, file: string): void {
  const version = Number(sql.pragma('user_version', { simple: true }));
  if (version > FORMAT_VERSION) {
    throw new CantonA2AError(
      'conflict',
      `${file} has format ${version}, and this version reads format ${FORMAT_VERSION}. Upgrade canton-a2a, or use another data directory.`,
    );
  }
  if (version === FORMAT_VERSION) return;
  sql.exec(SCHEMA);
  sql.prepare('INSERT INTO participant VALUES (?, 0)').run(`1220${randomBytes(32).toString('hex')}`);
  sql.pragma(`user_version = ${FORMAT_VERSION}`);
}

function open(file: string): Sqlite.Database {
  if (file !== ':memory:') mkdirSync(dirname(file), { recursive: true });
  const sql = new Sqlite(file, { timeout: 1000 });
  try {
    // Streams are woken in memory, so a second process on the same file would miss transactions.
    sql.pragma('locking_mode = EXCLUSIVE');
    sql.pragma('journal_mode = WAL');
    sql.pragma('synchronous = FULL');
    // A large transaction's savepoint would otherwise spill into a temporary file.
    sql.pragma('temp_store = MEMORY');
    sql.transaction(migrate).immediate(sql, file);
    return sql;
  } catch (error) {
    sql.close();
    if (!(error instanceof Sqlite.SqliteError)) throw error;
    const why = error.code === 'SQLITE_BUSY' ? 'another process is using it' : error.message;
    throw new CantonA2AError(
      'conflict',
      `The embedded ledger cannot open ${file}: ${why}. Use another data directory.`,
    );
  }
}

export function openDatabase(file: string): Database {
  const sql = open(file);
  let waiting: { work(): unknown; resolve(result: unknown): void; reject(error: unknown): void }[] = [];
  const atomically = sql.transaction((work: () => unknown) => work());

  function commit(): void {
    const group = waiting;
    waiting = [];
    if (group.length === 0) return;
    const replies: (() => void)[] = [];
    try {
      atomically(() => {
        for (const { work, resolve, reject } of group) {
          try {
            const result = atomically(work);
            replies.push(() => resolve(result));
          } catch (error) {
            // SQLite gives up the whole transaction when the disk is full.
            if (!sql.inTransaction) throw error;
            replies.push(() => reject(error));
          }
        }
      });
      for (const reply of replies) reply();
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }

  return {
    sql,
    write: (work) =>
      new Promise((resolve, reject) => {
        if (waiting.push({ work, resolve, reject }) === 1) setImmediate(commit);
      }),
    close() {
      commit();
      sql.close();
    },
  };
}
