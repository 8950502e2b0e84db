/** A store's few values of its own, by name. */
import type { StoreOptions } from './store.js';
import type { Db } from './tables.js';

const RESTORED = 'restored';

export async function storedValue(db: Db, name: string): Promise<string | undefined> {
  return (await db.selectFrom('epochs').select('id').where('name', '=', name).executeTakeFirst())?.id;
}

export async function setValue(db: Db, name: string, id: string): Promise<void> {
  await db
    .insertInto('epochs')
    .values({ name, id })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ id }))
    .execute();
}

/** Call it inside a write. The first value that is made stays. */
export async function keptValue(db: Db, name: string, make: () => string): Promise<string> {
  const known = await storedValue(db, name);
  const value = known ?? make();
  if (known === undefined) await setValue(db, name, value);
  return value;
}

export async function dropValue(db: Db, name: string): Promise<boolean> {
  return (await db.deleteFrom('epochs').where('name', '=', name).returning('name').execute()).length > 0;
}

/** Says that the store may lack writes that were acted on. It takes effect when the store is next opened. */
export const markRestored = (db: Db): Promise<void> => setValue(db, RESTORED, new Date().toISOString());

export async function recoverIfRestored(db: Db, recover: StoreOptions['recover']): Promise<boolean> {
  if (!recover || !(await dropValue(db, RESTORED))) return false;
  await recover(db);
  return true;
}
