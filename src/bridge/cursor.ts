/** How far a feed has read. Every replica reads the feed, and whichever is first with an update applies it. */
import type { Store, Tx } from '../store/store.js';
import type { Tables } from '../store/tables.js';

export type Position = Tables['cursors'];

/** The `since` of a store that was restored, until it next hears the ledger's end. */
export const UNKNOWN = -1;

const rowOf = ({ db }: Tx, feed: string) => db.selectFrom('cursors').selectAll().where('feed', '=', feed);

/** Notes the ledger end as the moment from which this store has known a feed, unless it knew the feed before. */
export async function registerFeed(tx: Tx, feed: string, since: number, position = 0): Promise<Position> {
  await tx.db
    .insertInto('cursors')
    .values({ feed, position, since })
    .onConflict((conflict) => conflict.column('feed').doUpdateSet({ since }).where('cursors.since', '=', UNKNOWN))
    .execute();
  return rowOf(tx, feed).executeTakeFirstOrThrow();
}

export async function openCursor(store: Store, feed: string, onMove: () => void) {
  let current: Position | undefined;
  const moved = store.topic<Position>(`cursor ${feed}`, (position) => {
    current = position;
    onMove();
  });
  await store.write(async (tx) => {
    const stored = await rowOf(tx, feed).executeTakeFirst();
    tx.afterCommit(() => {
      current = stored;
    });
  });

  return {
    /** Nothing, until the feed is registered. */
    get: () => (current?.since === UNKNOWN ? undefined : current),
    offset: () => current?.position ?? 0,
    register: (since: number) => store.write(async (tx) => moved(tx, await registerFeed(tx, feed, since))),
    /** `work` does what is not done yet at the given position, on the way to the new one. */
    async advance(
      change: Pick<Position, 'position'> & Partial<Position>,
      work?: (tx: Tx, from: Position) => Promise<void>,
    ): Promise<void> {
      const isDue = () => current && current.position < change.position;
      if (!isDue()) return;
      await store.write(async (tx) => {
        if (!current || !isDue()) return;
        await work?.(tx, current);
        await tx.db.updateTable('cursors').set(change).where('feed', '=', feed).execute();
        moved(tx, { ...current, ...change });
      });
    },
  };
}
