/** Looks at a network's stores. Opening one as the server does would create or migrate it. */
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { clientOptions } from '../../store/postgres/connection.js';
import type { Tables } from '../../store/tables.js';
import { messageOf } from '../../util/errors.js';
import type { Config } from '../config.js';
import { databaseUrlOf } from '../secrets.js';
import { STORE_NAMES, schemaOf, storeFile } from '../stores.js';
import { fail, type InTime, ok, type Verdict } from './findings.js';

export interface Stores {
  verdict: Verdict;
  exposures?: Tables['exposures'][];
}

export function checkFolder(config: Config): Stores {
  const { dataDir } = config;
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const file = storeFile(config, 'worker');
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is a file.`);
    accessSync(nearest, constants.R_OK | constants.W_OK | constants.X_OK);
    const verdict = ok(`${dataDir} can be ${nearest === dataDir ? 'written' : 'made'}.`);
    if (!config.worker || !existsSync(file)) return { verdict, exposures: [] };
    // A connection that is read-only would leave journal files behind.
    const database = new Database(file, { fileMustExist: true });
    try {
      return { verdict, exposures: database.prepare<[], Tables['exposures']>('select * from exposures').all() };
    } finally {
      database.close();
    }
  } catch (error) {
    const fix =
      "Run this as the server's user, and set dataDir to a folder that it may write. Restore a damaged store.";
    return { verdict: fail(`Cannot use ${dataDir}: ${messageOf(error)}`, fix) };
  }
}

const SERVER_FACTS = `select current_setting('server_version') as version, current_database() as name, current_user as user,
  current_setting('transaction_read_only') = 'on' as "isReadOnly",
  has_database_privilege(current_database(), 'create') as "mayCreate",
  exists (select from pg_namespace where nspname = any($1) and has_schema_privilege(oid, 'create')) as "hasSchema",
  exists (select from pg_tables where schemaname = $2 and tablename = 'exposures') as "hasExposures"`;

/** By SQLSTATE. */
const FIXES: Record<string, string> = {
  '28P01': 'Correct the user or the password in database.url. Percent-encode any of @ : / ? # % in them.',
  '28000': "Correct the user in database.url, or admit it in the server's pg_hba.conf.",
  '3D000': 'Create that database, or correct its name in database.url.',
  '42501': 'Use the database user that made the schemas, or grant this one their use.',
};

async function lookInto(client: pg.Client, config: Config, prefix: string): Promise<Stores> {
  await client.connect();
  const schemas = STORE_NAMES.map((name) => schemaOf(prefix, name, config.furtherNetwork));
  const worker = schemaOf(prefix, 'worker', config.furtherNetwork);
  const [facts] = (await client.query(SERVER_FACTS, [schemas, worker])).rows;
  const server = `PostgreSQL ${facts.version} at ${client.host}:${client.port}, database ${facts.name}`;
  const exposures = facts.hasExposures
    ? (await client.query(`select * from ${pg.escapeIdentifier(worker)}.exposures`)).rows
    : [];
  if (facts.isReadOnly)
    return { verdict: fail(`${server} is read-only.`, 'Point database.url at the primary.'), exposures };
  if (facts.mayCreate || facts.hasSchema) return { verdict: ok(`${server}.`), exposures };
  const grant = `grant create on database ${pg.escapeIdentifier(facts.name)} to ${pg.escapeIdentifier(facts.user)}`;
  return { verdict: fail(`${server}: the user may not create schemas.`, `Run as its owner: ${grant}`), exposures };
}

export async function checkDatabase(
  config: Config,
  database: NonNullable<Config['database']>,
  inTime: InTime,
): Promise<Stores> {
  let client: pg.Client | undefined;
  try {
    const opened = new pg.Client(clientOptions({ url: databaseUrlOf(database) })).on('error', () => {});
    client = opened;
    return await inTime(() => lookInto(opened, config, database.prefix));
  } catch (error) {
    const { code } = Object(error);
    const fix = FIXES[code] ?? 'Check the host, port and sslmode in database.url, and that the server is up.';
    return { verdict: fail(`The database cannot be used: ${messageOf(error) || code}`, fix) };
  } finally {
    // Not awaited: a server that has gone silent would never confirm it.
    client?.end().catch(() => {});
  }
}
