/** Connections to one schema of a PostgreSQL database, which take any text and give numbers as SQLite does. */
import { Kysely, PostgresDialect, type PostgresPool } from 'kysely';
import pg from 'pg';
import { CantonA2AError } from '../../util/errors.js';
import type { Db, Tables } from '../tables.js';

export interface Address {
  url: string;
  schema: string;
  leaseMs: number;
}

const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 60_000;
const MAX_PREPARED = 500;
/** The SQLSTATE classes that blame the statement. Any other error is the connection's or the server's. */
const BLAMES_STATEMENT = /^(0A|2[1-35]|3[BF]|42|54)/;

const types = new pg.TypeOverrides();
for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);
// PostgreSQL's text cannot hold U+0000, so it and U+0001 are stored as U+0001 and a digit.
// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what is escaped
types.setTypeParser(pg.types.builtins.TEXT, (text: string) =>
  text.replace(/\x01([01])/g, (_all, digit) => String.fromCharCode(Number(digit))),
);
const escaped = (value: unknown) =>
  typeof value === 'string' ? value.replace(/[\x00\x01]/g, (char) => `\x01${char.charCodeAt(0)}`) : value;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: see above

/** Callers see it, so it holds no address. */
const outage = (cause: unknown) =>
  new CantonA2AError('unavailable', `The database is unavailable (${Object(cause).code ?? 'no answer'}).`, { cause });

export const clientOptions = ({ url }: Pick<Address, 'url'>): pg.ClientConfig => ({
  connectionString: url,
  application_name: 'canton-a2a',
  connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  query_timeout: QUERY_TIMEOUT_MS,
  keepAlive: true,
  types,
});

/** A frozen replica loses the write lock with its lease. Plans are made once, maybe while a table is still empty. */
const sessionOf = ({ schema, leaseMs }: Address) => `
  set search_path = "${schema}"; set enable_seqscan = off; set jit = off;
  set default_transaction_isolation = 'read committed';
  set idle_in_transaction_session_timeout = ${leaseMs}; set tcp_user_timeout = ${leaseMs}`;

export function connect(address: Address, max: number): Db {
  const pool = new pg.Pool({ ...clientOptions(address), max, idleTimeoutMillis: 60_000 });
  const prepared = new WeakSet<pg.PoolClient>();
  const names = new Map<string, string>();
  // A broken connection fails its next query, which is where that is dealt with.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));

  function nameOf(text: string, values: unknown[]): string | undefined {
    if (values.length > 0 && !names.has(text) && names.size < MAX_PREPARED) names.set(text, `q${names.size}`);
    return names.get(text);
  }

  async function borrow() {
    const client = await pool.connect().catch((cause) => Promise.reject(outage(cause)));
    let broken: CantonA2AError | undefined;
    async function query(text: string, values: unknown[] = []) {
      if (broken) throw broken;
      return client.query({ name: nameOf(text, values), text, values: values.map(escaped) }).catch((error) => {
        if (error instanceof pg.DatabaseError && BLAMES_STATEMENT.test(error.code ?? '')) throw error;
        broken = outage(error);
        throw broken;
      });
    }
    if (!prepared.has(client)) {
      await query(sessionOf(address)).catch((error) => {
        client.release(true);
        throw error;
      });
      prepared.add(client);
    }
    return { query, release: () => client.release(broken) };
  }

  const borrowing = { connect: borrow, end: () => pool.end() } as unknown as PostgresPool;
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool: borrowing }) });
}
