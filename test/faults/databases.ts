/** What can go wrong with a role's database, on each kind. `side` is `gateway` or `worker`. */
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import Database from 'better-sqlite3';
import pg from 'pg';
import { linksOf, whileCut } from './link.js';
import { until } from './patience.js';

export const LEASE_SECONDS = 2;

export function sqliteDatabases() {
  /** It may have been killed since we looked. */
  const limitFiles = (child, bytes) =>
    promisify(execFile)('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:`]).catch((error) => {
      if (!child.killed && child.exitCode === null) throw error;
    });

  return {
    settings: () => undefined,
    /** A file has no link to cut, so another program holds its write lock. */
    async outage(side, [{ dataDir, url }], ms) {
      await until(url);
      const file = new Database(join(dataDir, `${side}.db`), { timeout: 10_000 });
      file.exec('begin immediate');
      await sleep(ms);
      file.close();
    },
    async fill(_side, [replica], ms) {
      await until(replica.url);
      const child = replica.process();
      await limitFiles(child, 0);
      await sleep(ms);
      await limitFiles(child, 'unlimited');
    },
    lose: (_side, [replica]) => replica.whileDown(() => rm(replica.dataDir, { recursive: true, force: true })),
    close: async () => {},
  };
}

export async function postgresDatabases(url) {
  const run = `faults${randomBytes(4).toString('hex')}`;
  const pool = new pg.Pool({ connectionString: url });
  /** Each institution has a database of its own, and the registry is the consumer's. */
  const prefixOf = (role) => `${run}_${role === 'worker' ? 'provider' : 'consumer'}`;
  const DEADLOCK = '40P01';
  const query = (text) => until(() => pool.query(text).catch((e) => e.code !== DEADLOCK && Promise.reject(e)));

  async function dropSchemas(prefix) {
    const { rows } = await query(`select nspname from pg_namespace where starts_with(nspname, '${prefix}')`);
    await query(`drop schema ${rows.map(({ nspname }) => nspname)} cascade`);
  }

  await query(`
    create schema ${run};
    create table ${run}.filled (name text);
    create function ${run}.refuse() returns trigger language plpgsql as $$ begin
      if exists (select from ${run}.filled where name = tg_table_schema) then
        raise disk_full using message = 'could not extend file: No space left on device';
      end if;
      return null;
    end $$`);

  return {
    settings: (role, link) => ({ url: link?.to(url) ?? url, prefix: prefixOf(role), leaseSeconds: LEASE_SECONDS }),
    outage: (_side, replicas, ms) => whileCut(linksOf(replicas, 'database'), () => sleep(ms)),
    /** The server is shared with other tests, so a trigger gives its error for a full disk in one schema alone. */
    async fill(side, replicas, ms) {
      await until(() => replicas.every(({ url }) => url()));
      const schema = `${prefixOf(side)}_${side}`;
      for (const { tablename } of (await query(`select tablename from pg_tables where schemaname = '${schema}'`))
        .rows) {
        await query(`create or replace trigger refuse before insert or update on ${schema}.${tablename}
          execute function ${run}.refuse()`);
      }
      await query(`insert into ${run}.filled values ('${schema}')`);
      await sleep(ms);
      await query(`delete from ${run}.filled where name = '${schema}'`);
    },
    /** It goes from under the replicas, each of which must notice and end. */
    async lose(side, replicas) {
      await until(() => replicas.every(({ url }) => url()));
      const children = replicas.map((replica) => replica.process());
      await dropSchemas(prefixOf(side));
      await until(() => replicas.every((replica, index) => replica.process() !== children[index]));
    },
    async close() {
      await dropSchemas(run);
      await pool.end();
    },
  };
}
