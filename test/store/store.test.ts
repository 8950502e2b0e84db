import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sql } from 'kysely';
import { afterAll, expect, it } from 'vitest';
import { lockStore } from '../../src/store/lock.js';
import { openStore } from '../../src/store/sqlite.js';

const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-store-'));
afterAll(() => rmSync(folder, { recursive: true }));

it('undoes a failed write alone, though it shared a commit', async () => {
  const file = join(folder, 'shared.db');
  const store = await openStore(file);
  const effects = [];
  const write = (id) =>
    store.write(async (tx) => {
      await tx.db.insertInto('contexts').values({ id, upstream_id: id }).execute();
      tx.afterCommit(() => effects.push(id));
      if (id === 'bad') throw new Error('No');
    });
  const results = await Promise.allSettled(['a', 'bad', 'b'].map(write));
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect(effects).toEqual(['a', 'b']);
  await store.close();

  const again = await openStore(file);
  expect(await again.db.selectFrom('contexts').select('id').orderBy('id').execute()).toEqual([
    { id: 'a' },
    { id: 'b' },
  ]);
  expect(statSync(file).mode & 0o077).toBe(0);
  await again.close();
});

it('refuses a store of a newer release', async () => {
  const file = join(folder, 'newer.db');
  const store = await openStore(file);
  await sql`insert into migrations select max(version) + 1 from migrations`.execute(store.db);
  await store.close();
  await expect(openStore(file)).rejects.toThrow(/Use a newer canton-a2a/);
});

it('has one server at a time', () => {
  const file = join(folder, 'locked.db');
  const release = lockStore(file);
  expect(() => lockStore(file)).toThrow(/Another canton-a2a is using/);
  release();
  lockStore(file)();
});
