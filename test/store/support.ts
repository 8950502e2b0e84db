import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { openPostgresStore } from '../../src/store/postgres/postgres.js';
import { openStore } from '../../src/store/sqlite.js';
import { databaseUrl, newDatabase } from '../support/database.js';

export const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-store-'));
const opened = [];
afterAll(async () => {
  await Promise.all(opened.map((store) => store.close()));
  rmSync(folder, { recursive: true });
});

/** Each returns a function that opens one new store, as often as it is called. */
export const places = {
  SQLite() {
    const file = join(folder, `${newDatabase().prefix}.db`);
    return (options = {}) => openStore(file, options).then(kept);
  },
  PostgreSQL() {
    const address = { url: databaseUrl, schema: newDatabase().prefix, leaseMs: 20_000, onLost() {} };
    return Object.assign((options = {}) => openPostgresStore({ ...address, ...options }).then(kept), address);
  },
};

function kept(store) {
  let closing;
  const once = { ...store, close: () => (closing ??= store.close()) };
  opened.push(once);
  return once;
}

export const put = (tx, id, value = id) => tx.db.insertInto('contexts').values({ id, upstream_id: value }).execute();
export const idsIn = async ({ db }) =>
  (await db.selectFrom('contexts').select('id').orderBy('id').execute()).map(({ id }) => id);
