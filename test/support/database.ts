/** The PostgreSQL server under a test. `scripts/with-postgres` starts one. */
import { randomBytes } from 'node:crypto';
import pg from 'pg';

export const databaseUrl = process.env.TEST_DATABASE_URL;

/** The `database` setting of a deployment that has never run. */
export const newDatabase = (leaseSeconds = 10) => ({
  url: databaseUrl,
  prefix: `t${randomBytes(6).toString('hex')}`,
  leaseSeconds,
});

export async function query(text, values = []) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

export async function dropDatabase({ prefix }) {
  for (const { nspname } of await query('select nspname from pg_namespace where starts_with(nspname, $1)', [prefix])) {
    await query(`drop schema "${nspname}" cascade`);
  }
}
