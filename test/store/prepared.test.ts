import { expect, it, vi } from 'vitest';
import { prepared } from '../../src/store/prepared.js';
import { openStore } from '../../src/store/sqlite.js';

it("builds a query once, and runs it with each call's own values", async () => {
  const store = await openStore(':memory:');
  const build = vi.fn((db, row) => db.insertInto('contexts').values(row));
  const insert = prepared(build);
  const select = prepared((db, { id }) => db.selectFrom('contexts').select('upstream_id').where('id', '=', id));

  await store.write(({ db }) => insert(db, { id: 'a', upstream_id: "it's ?" }));
  await store.write(({ db }) => insert(db, { upstream_id: '$1', id: 'b' }));

  expect(build).toHaveBeenCalledTimes(1);
  expect(await Promise.all(['a', 'b', 'c'].map((id) => select(store.db, { id })))).toEqual([
    { upstream_id: "it's ?" },
    { upstream_id: '$1' },
    undefined,
  ]);
  await store.close();
});
