/** `serve` with every role: on SQLite, and on PostgreSQL with one replica and with two. */
import pg from 'pg';
import { callersOf, textsOf } from '../support/callers.mjs';
import { interleaved } from '../support/measure.mjs';
import { newFolder, prepareDeployment, serve, stopAll } from '../support/processes.mjs';
import { CALLS, warmUp } from './calls.mjs';

export const title = 'PostgreSQL';
export const columns = ['Calls a second', 'SQLite', 'PostgreSQL, one replica', 'PostgreSQL, two replicas'];
export const needs = 'TEST_DATABASE_URL';

const PREFIX = `bench_${process.pid}`;
const SECONDS = 1;

/** Resolves to a caller that goes to each replica in turn. */
async function deploy(replicas, database) {
  const { configs, echo } = await prepareDeployment({ database });
  const callers = [];
  while (callers.length < replicas) {
    const server = await serve({ ...configs.all, ...(callers.length > 0 && { dataDir: newFolder() }) });
    callers.push(callersOf({ ...server, ...echo })['JSON-RPC']);
  }
  let turn = 0;
  const next = () => callers[turn++ % replicas];
  return { send: (...args) => next().send(...args), get: (id) => next().get(id) };
}

async function dropSchemas(url) {
  const pool = new pg.Pool({ connectionString: url });
  const { rows } = await pool.query('select nspname from pg_namespace where starts_with(nspname, $1)', [`${PREFIX}_`]);
  for (const { nspname } of rows) await pool.query(`drop schema ${pg.escapeIdentifier(nspname)} cascade`);
  await pool.end();
}

export async function* rows({ isWanted }) {
  const url = process.env[needs];
  try {
    const onPostgres = (replicas) => deploy(replicas, { url, prefix: `${PREFIX}_${replicas}` });
    const callers = await Promise.all([deploy(1), onPostgres(1), onPostgres(2)]);
    for (const caller of callers) await warmUp(caller);
    for (const [name, { prepare }] of Object.entries(CALLS)) {
      if (!isWanted(name)) continue;
      const rounds = await Promise.all(callers.map((caller) => prepare(caller, textsOf())));
      yield [name, ...(await interleaved(rounds, (round) => round(SECONDS))).map(({ perSecond }) => perSecond)];
    }
  } finally {
    await stopAll();
    await dropSchemas(url);
  }
}
