/** A server whose stores hold 1,000,000 tasks, against one with 100,000. Both are filled with copies of real rows. */
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { assertEcho, callersOf, echoed, textsOf } from '../support/callers.mjs';
import { atMost, interleaved, millisecondsOf, rate } from '../support/measure.mjs';
import { newFolder, prepareDeployment, serve } from '../support/processes.mjs';

export const title = 'A million tasks in the store';
export const columns = ['', '100,000 tasks', '1,000,000 tasks', 'Ratio', 'Target'];

const SIZES = [100_000, 1_000_000];
const REAL = 1000;
const SAMPLED = 50_000;
const PAGE = 50;
const TEXT = textsOf()(0);

/** The SQL for a copy's own id, scattered as real ones are, and for its own time, a minute before the last copy's. */
const idOf = (column) => `printf('%08x', (n * 2654435761 + source * 40503) % 4294967296) || substr(${column}, 9)`;
const timeOf = (column) => `strftime('%Y-%m-%dT%H:%M:%fZ', ${column}, -n || ' minutes')`;

/** By store and table, the columns in which a copy differs from its source. */
const COPIES = {
  'gateway.db': {
    tasks: {
      id: idOf('id'),
      context_id: idOf('context_id'),
      contract_id: idOf('contract_id'),
      updated_at: timeOf('updated_at'),
      data: `json_set(data, '$.id', ${idOf('id')}, '$.contextId', ${idOf('context_id')}, '$.updatedAt', ${timeOf('updated_at')})`,
    },
    evidence: { contract_id: idOf('contract_id'), at: timeOf('at') },
  },
  'worker.db': { jobs: { id: idOf('id'), data: `json_set(data, '$.id', ${idOf('id')})` } },
};

/** Returns some of the tasks, from all over the store. */
function fill(dataDir, size) {
  for (const [file, tables] of Object.entries(COPIES)) {
    const db = new Database(join(dataDir, file)).unsafeMode();
    db.exec('pragma journal_mode = off; pragma cache_size = -1000000');
    for (const [table, changes] of Object.entries(tables)) {
      const names = db.pragma(`table_info(${table})`).map(({ name }) => name);
      db.exec(`create temp table real as select rowid as source, * from ${table};
        with recursive copies(n) as (select ${size / REAL - 1} union all select n - 1 from copies where n > 1)
        insert into ${table} (${names}) select ${names.map((name) => changes[name] ?? name)} from copies cross join real;
        drop table real`);
      assert.equal(db.prepare(`select count(*) from ${table}`).pluck().get(), size, table);
    }
    db.close();
  }
  const db = new Database(join(dataDir, 'gateway.db'));
  const sample = db.prepare(`select id, context_id as contextId from tasks where rowid % ${size / SAMPLED} = 0`).all();
  db.close();
  return sample;
}

async function assertPage(caller, filter, expected) {
  const { tasks, totalSize } = await caller.list(filter);
  assert.deepEqual([tasks.length, totalSize], [Math.min(expected, PAGE), expected]);
}

const READS = {
  GetTask: async ({ caller }, { id }) => assert.equal(assertEcho(await caller.get(id), TEXT).id, id),
  ListTasks: ({ caller, size }) => assertPage(caller, {}, size),
  'ListTasks in a common state': ({ caller, size }) => assertPage(caller, { status: 'TASK_STATE_COMPLETED' }, size),
  'ListTasks in a rare state': ({ caller }) => assertPage(caller, { status: 'TASK_STATE_FAILED' }, 0),
  'ListTasks of one context': ({ caller }, { contextId }) => assertPage(caller, { contextId }, 1),
};

const row = (name, [small, large]) => [name, small, large, ...atMost(1.5, large / small)];
const timesOf = async (sides, measure) =>
  (await interleaved(sides, async (side) => ({ ms: await measure(side) }))).map(({ ms }) => ms);

export async function* rows({ isWanted }) {
  const { configs, echo } = await prepareDeployment();
  const callerOf = (server) => callersOf({ ...server, ...echo })['JSON-RPC'];
  const first = await serve(configs.all);
  const caller = callerOf(first);
  await rate({ width: 32, count: REAL }, () => echoed(caller, TEXT));
  await first.stop();
  // A start reads to the ledger's end, so every feed then has every task.
  await (await serve(configs.all)).stop();

  const sides = SIZES.map((size) => {
    const dataDir = newFolder();
    cpSync(configs.all.dataDir, dataDir, { recursive: true });
    return { size, config: { ...configs.all, dataDir }, sample: fill(dataDir, size) };
  });
  const startUps = await timesOf(sides, async (side) => {
    await side.server?.stop();
    return millisecondsOf(async () => Object.assign(side, { server: await serve(side.config) }));
  });
  yield row('Start-up until ready, ms', startUps);

  for (const side of sides) side.caller = callerOf(side.server);
  for (const [name, read] of Object.entries(READS)) {
    if (!isWanted(name)) continue;
    const readAny = (side) => read(side, side.sample[Math.floor(Math.random() * SAMPLED)]);
    const msEach = async (side) => 1000 / (await rate({ width: 1, seconds: 0.4 }, () => readAny(side)));
    yield row(`${name}, ms`, await timesOf(sides, msEach));
  }
  const memory = sides.map(({ server }) => server.megabytes());
  yield row('Memory after those, MB', memory);
}
