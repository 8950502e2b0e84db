import { statSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { sql } from 'kysely';
import { describe, expect, it } from 'vitest';
import { markRestored } from '../../src/store/epochs.js';
import { lockStore } from '../../src/store/lock.js';
import { asKey } from '../../src/store/schema.js';
import { openStore } from '../../src/store/sqlite.js';
import { databaseUrl } from '../support/database.js';
import { folder, idsIn, places, put } from './support.js';

describe.for(Object.keys(places))('a store on %s', (name) => {
  const test = it.skipIf(name === 'PostgreSQL' && !databaseUrl);
  const place = places[name];

  test('undoes a failed write alone, though it shared a commit', async () => {
    const open = place();
    const store = await open();
    const heard = [];
    const say = store.topic('ids', (id) => heard.push(id));
    const write = (id) =>
      store.write(async (tx) => {
        say(tx, id);
        await put(tx, id);
        if (id === 'bad') throw new Error('No');
      });
    const results = await Promise.allSettled(['a', 'bad', 'a', 'b'].map(write));
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected', 'fulfilled']);
    expect(heard).toEqual(['a', 'b']);
    await store.close();
    expect(await idsIn(await open())).toEqual(['a', 'b']);
  });

  test('keeps any text, under a key of any length', async () => {
    const store = await place()();
    const unit = fc.oneof(
      fc.constantFrom('\0', '\x01', '0', '1', "'", '\\'),
      fc.string({ unit: 'binary', maxLength: 1 }),
    );
    const samples = [6, 4000].map((minLength) =>
      fc.sample(fc.string({ unit, minLength }), { seed: 6, numRuns: minLength < 10 ? 200 : 3 }),
    );
    const texts = (await Promise.all(samples)).flat();
    await Promise.all([...new Set(texts)].map((text) => store.write((tx) => put(tx, asKey(text), text))));
    for (const text of texts) {
      const found = await store.db.selectFrom('contexts').select('upstream_id').where('id', '=', asKey(text)).execute();
      expect(found).toEqual([{ upstream_id: text }]);
    }
  });

  test('keeps its tallies equal to its tasks', async () => {
    const store = await place()();
    const change = fc.record({
      id: fc.constantFrom('1', '2', '3', '4', '5', '6'),
      state: fc.constantFrom('new', 'working', 'done'),
      agent_id: fc.constantFrom('x', 'y'),
      traffic_cost: fc.integer({ min: 0, max: 2 ** 40 }),
      fee: fc.constantFrom(null, '1', '2'),
    });
    const fixed = { consumer: 'c', owner: 'o', context_id: '', updated_at: '', may_have_run: 0, data: '' };
    await store.write(async ({ db }) => {
      for (const row of await fc.sample(change, { seed: 7, numRuns: 100 })) {
        const caller = row.id === '6' ? null : `key-${Number(row.id) % 2}`;
        await db
          .insertInto('tasks')
          .values({ ...fixed, ...row, caller, subject: caller })
          .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
          .execute();
      }
    });
    const rows = async (text) => (await sql.raw(`${text} order by 1, 2`).execute(store.db)).rows;
    const usage = await rows(`select caller, coalesce(fee, '') as fee, count(*) as tasks, sum(traffic_cost) as traffic
      from tasks where caller is not null group by 1, 2`);
    await store.write(({ db }) => db.deleteFrom('tasks').where('id', '=', '1').execute());
    expect(await rows('select caller, fee, tasks, traffic from usage_totals where tasks <> 0')).toEqual(usage);
    expect(await rows('select agent_id, state, tasks from task_counts where tasks <> 0')).toEqual(
      await rows('select agent_id, state, count(*) as tasks from tasks group by 1, 2'),
    );
  });

  test('recovers once after a restore', async () => {
    const open = place();
    let recoveries = 0;
    const reopen = () => open({ recover: async () => void recoveries++ });
    const store = await reopen();
    await store.write(({ db }) => markRestored(db));
    await store.close();
    await (await reopen()).close();
    await reopen();
    expect(recoveries).toBe(1);
  });

  test('refuses a store of a newer release', async () => {
    const open = place();
    const store = await open();
    await sql`insert into migrations select max(version) + 1 from migrations`.execute(store.db);
    await store.close();
    await expect(open()).rejects.toThrow(/Use a newer canton-a2a/);
  });

  it.runIf(name === 'SQLite')('refuses writes quickly past its bound, and takes them again afterwards', async () => {
    const store = await place()();
    const taken = Array.from({ length: 20_000 }, () => store.write(async () => {}));
    await expect(store.write(async () => {})).rejects.toMatchObject({
      code: 'unavailable',
      message: expect.stringMatching(/overloaded/),
    });
    await taken[0];
    await store.write((tx) => put(tx, 'later'));
    expect(await idsIn(store)).toEqual(['later']);
  });
});

it('keeps a SQLite store private, and to one server at a time', async () => {
  const file = join(folder, 'locked.db');
  await (await openStore(file)).close();
  expect(statSync(file).mode & 0o077).toBe(0);
  const release = lockStore(file);
  expect(() => lockStore(file)).toThrow(/Another canton-a2a is using/);
  release();
  lockStore(file)();
});

it('tells each write of a shared commit that the disk is full, and keeps only those that it confirmed', async () => {
  const store = await places.SQLite()();
  // SQLite raises this to the file's present size.
  await sql`pragma max_page_count = 1`.execute(store.db);
  const values = { before: 'x', large: 'x'.repeat(1_000_000), after: 'x' };
  const writes = Object.entries(values).map(([id, value]) => store.write((tx) => put(tx, id, value).then(() => id)));
  const results = await Promise.allSettled(writes);
  const errors = results.flatMap(({ reason }) => reason ?? []);
  expect(results[1].status).toBe('rejected');
  for (const error of errors)
    expect(error).toMatchObject({ code: 'unavailable', message: expect.stringMatching(/full/) });
  expect(await idsIn(store)).toEqual(results.flatMap(({ value }) => value ?? []).sort());
});
