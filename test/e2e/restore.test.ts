/** Backup and restore, as docs/operations.md gives them. */
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { cp, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { factsOf, stateOf, textsOf } from '../support/client.js';
import { databaseUrl, dropDatabase, newDatabase } from '../support/database.js';
import { onCanton } from '../support/ledger.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const run = promisify(execFile);

async function replaceFolder(world, side) {
  await rm(join(world.folder, side), { recursive: true });
  await rename(join(world.folder, 'copy'), join(world.folder, side));
}

const METHODS = {
  'store backup': {
    async backUp(world, side) {
      expect(await world.cli(side, 'store', 'backup', join(world.folder, 'copy'))).toMatchObject({ code: 0 });
    },
    restore: replaceFolder,
  },
  'a snapshot': {
    backUp: (world, side) => cp(join(world.folder, side), join(world.folder, 'copy'), { recursive: true }),
    async restore(world, side) {
      await replaceFolder(world, side);
      expect(await world.cli(side, 'store', 'restored')).toMatchObject({ code: 0 });
    },
  },
  pg_dump: {
    postgres: true,
    backUp: ({ configs, folder }, side) =>
      run('pg_dump', ['-Fc', '-n', `${configs[side].database.prefix}_*`, '-f', join(folder, 'copy'), databaseUrl]),
    async restore({ configs, folder }, side) {
      await dropDatabase(configs[side].database);
      await run('pg_restore', ['--single-transaction', '-d', databaseUrl, join(folder, 'copy')]);
    },
  },
};

async function newWorld(postgres = false) {
  const configure = ({ worker }) => Object.assign(worker.worker.agents, { mine: { concurrency: 1 } });
  const world = await startWorld({ postgres, configure });
  onTestFinished(() => world.close());
  return world;
}

const adminKey = async (world) =>
  (await world.admin('gateway', 'post', '/v1/admin/keys').send({ party: world.a.party })).body;
const signingKeys = async (world) => (await world.http('get', '/.well-known/jwks.json').expect(200)).body;

describe.for(Object.keys(METHODS))('after a restore from %s', (name) => {
  const { postgres = false, backUp, restore } = METHODS[name];
  const isMissing = postgres && !databaseUrl;

  it.skipIf(isMissing)('a worker runs nothing that it may have run since', { timeout: 120_000 }, async () => {
    const world = await newWorld(postgres);
    const hold = gate();
    async function execute(turn) {
      // An agent that has said nothing leaves no sign on the ledger.
      if (turn.text === 'running') turn.status(State.working);
      await (turn.text === 'running' ? hold.opened : turn.text === 'new' || new Promise(() => {}));
      turn.complete(turn.text);
    }
    const agent = await world.host('mine', { execute });
    const client = await agent.client();
    const running = await client.start('running');
    await world.reaches(running.id, 'WORKING');
    const waiting = await client.start('waiting');
    await eventually(async () => /jobs_waiting\S* 1/.test((await world.admin('worker', 'get', '/metrics')).text));
    await backUp(world, 'worker');

    const later = await client.start('later');
    world.configs.worker.worker.progress.firstSeconds = 1000;
    world.configs.worker.worker.agents.mine.concurrency = 3;
    await world.restart('worker');
    await eventually(() => agent.upstream.calls.length === 3);
    await world.restart('worker', { whileDown: () => restore(world, 'worker') });

    expect(factsOf(await world.reaches(running.id, 'FAILED')).mayHaveRun).toBe(true);
    expect(stateOf(await client.send('new'))).toBe('COMPLETED');
    const { jobs } = (await world.admin('worker', 'get', '/v1/admin/jobs')).body;
    const held = jobs.filter(({ phase }) => phase === 'held').map(({ id }) => id);
    expect(held.toSorted()).toEqual([waiting.id, later.id].toSorted());
    expect(agent.upstream.calls.flatMap(textsOf).toSorted()).toEqual(['later', 'new', 'running', 'waiting']);
  });

  it.skipIf(isMissing || onCanton)('a gateway has its keys, and sends nothing old', { timeout: 120_000 }, async () => {
    const world = await newWorld(postgres);
    const agent = await world.host('mine');
    const [client, key, signing] = [await agent.client(), await adminKey(world), await signingKeys(world)];
    let [sent, calledOff] = [];
    await world.ledgers.restart(async () => {
      await eventually(async () => (await world.http('get', '/readyz')).status === 503);
      [sent, calledOff] = [await client.start('sent'), await client.start('called off')];
      await backUp(world, 'gateway');
      expect(stateOf(await client.cancel(calledOff.id))).toBe('CANCELED');
    });
    const messageId = randomUUID();
    const later = await client.send('later', { messageId });
    await world.restart('gateway', { whileDown: () => restore(world, 'gateway') });

    expect((await client.send('later', { messageId })).id).toBe(later.id);
    await world.reaches(sent.id, 'COMPLETED', key);
    expect(textsOf((await world.reaches(calledOff.id, 'REJECTED')).status.message)[0]).toMatch(/store was restored/);
    expect(await signingKeys(world)).toEqual(signing);
    expect(agent.upstream.calls.flatMap(textsOf)).toEqual(['sent', 'later']);
  });
});

it.skipIf(!databaseUrl)('moves both sides from SQLite to PostgreSQL, in the middle of a task', async () => {
  const world = await newWorld();
  const execute = (turn) => (turn.text === 'ask' ? turn.status(State.inputRequired, 'Which?') : turn.complete('done'));
  const agent = await world.host('mine', { execute });
  const [key, signing] = [await adminKey(world), await signingKeys(world)];
  const client = await agent.client({ as: key });
  const [done, asked] = [await client.send('hello'), await client.send('ask')];

  for (const side of ['gateway', 'worker']) {
    world.configs[side].database = newDatabase();
    await world.restart(side);
  }
  expect(await readdir(join(world.folder, 'gateway'))).toContain('gateway.db.moved');
  expect([await client.get(done.id), await signingKeys(world)]).toEqual([done, signing]);
  expect(stateOf(await client.send('this', { taskId: asked.id }))).toBe('COMPLETED');
  const { usage } = (await world.admin('gateway', 'get', '/v1/admin/usage')).body;
  expect([(await client.list()).totalSize, usage.find(({ name }) => name === key.id).tasks]).toEqual([2, 2]);

  world.configs.gateway.database = undefined;
  await expect(world.restart('gateway')).rejects.toThrow(/were moved to a database/);
});
