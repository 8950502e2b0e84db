/** The outbox's rows: what waits in each lane, and the one batch that the lane has in flight. */
import { randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import { LedgerError } from '../ledger/errors.js';
import type { Ledger, Submission } from '../ledger/ledger.js';
import { prepared } from '../store/prepared.js';
import type { Store, Tx } from '../store/store.js';
import type { Tables } from '../store/tables.js';
import type { Draft, Item, Lane } from './courier.js';

export const MAX_BATCH_ITEMS = 200;
const MAX_BATCH_BYTES = 1024 * 1024;

type Place = { seq: number };
type Row<Intent> = Item<Intent> & Place;

/** One that still has errands has never been sent. */
export type Batch<Errand> = Submission & {
  errands?: Errand[];
  /** It holds only the first of its items' commands. They all wait again, and the next draft finds some moot. */
  isPart?: boolean;
};

/** The items that a lane sends next, or the one that it cannot send. */
export type Next<Intent, Errand> = { rows: Row<Intent>[] } & (
  | { submission: Batch<Errand>; resumed: boolean }
  | { error: LedgerError }
);

const insert = prepared((db, row: Omit<Tables['outbox'], 'seq'>) => db.insertInto('outbox').values(row));
const selectData = prepared((db, { seq }: Place) => db.selectFrom('outbox').select('data').where('seq', '=', seq));

/** Rows up to this size are read together. */
const SMALL_BYTES = 8192;

/** Padded to a power of two, since each length of list is another prepared statement. */
const seqsOf = (rows: Place[]): number[] =>
  Array.from({ length: 2 ** Math.ceil(Math.log2(rows.length)) }, (_each, at) => rows[at]?.seq ?? 0);

/** `onWaiting` hears of each change that leaves something in a lane. */
export function createLanes<Intent, Errand>(store: Store, { singleCommand }: Ledger, onWaiting: (lane: Lane) => void) {
  const depths = new Map<string, number>();
  /** The parties whose lanes have been counted. */
  const parties = new Set<string>();

  function count([lane, change]: [Lane, number]): void {
    if (!parties.has(lane.party)) return;
    const depth = (depths.get(lane.id) ?? 0) + change;
    if (depth <= 0) return void depths.delete(lane.id);
    depths.set(lane.id, depth);
    onWaiting(lane);
  }
  const changed = store.topic('outbox', count);

  async function add(tx: Tx, lane: Lane, { subject, intent }: Item<Intent>): Promise<void> {
    const row = { lane: lane.id, party: lane.party, subject, sent: 0, data: JSON.stringify(intent) };
    await insert(tx.db, row);
    changed(tx, [lane, 1]);
  }

  async function remove(tx: Tx, lane: Lane, rows: Place[]): Promise<void> {
    if (rows.length === 0) return;
    await tx.db.deleteFrom('outbox').where('seq', 'in', seqsOf(rows)).execute();
    changed(tx, [lane, -rows.length]);
  }

  /** Puts an item at the end of the lane, and its subject's later items after it, so that they keep their order. */
  async function requeue(tx: Tx, lane: Lane, { subject, intent }: Item<Intent>): Promise<void> {
    const later = await tx.db.selectFrom('outbox').selectAll().where('subject', '=', subject).orderBy('seq').execute();
    await add(tx, lane, { subject, intent });
    for (const row of later) await add(tx, lane, { subject, intent: JSON.parse(row.data) });
    await remove(tx, lane, later);
  }

  /** Reads large rows one at a time, so that a backlog of them is never in memory at once. */
  async function* rowsOf({ db }: Tx, lane: Lane, sent: number, limit: number) {
    const inLane = db.selectFrom('outbox').where('lane', '=', lane.id).where('sent', '=', sent);
    const ifSmall = sql<string | null>`case when octet_length(data) <= ${sql.lit(SMALL_BYTES)} then data end`;
    const rows = await inLane
      .select(['seq', 'subject', ifSmall.as('small')])
      .orderBy('seq')
      .limit(limit)
      .execute();
    for (const { seq, subject, small } of rows) {
      const data = small ?? ((await selectData(db, { seq })) as { data: string }).data;
      yield { row: { seq, subject, intent: JSON.parse(data) as Intent }, bytes: Buffer.byteLength(data) };
    }
  }

  async function next(
    tx: Tx,
    lane: Lane,
    limit: number,
    draft: Draft<Intent, Errand>,
  ): Promise<Next<Intent, Errand> | undefined> {
    const rows: Row<Intent>[] = [];
    const stored = await tx.db.selectFrom('batches').select('data').where('lane', '=', lane.id).executeTakeFirst();
    if (stored) {
      for await (const { row } of rowsOf(tx, lane, 1, MAX_BATCH_ITEMS)) rows.push(row);
      return { rows, submission: JSON.parse(stored.data), resumed: true };
    }

    const subjects = new Set<string>();
    let total = 0;
    for await (const { row, bytes } of rowsOf(tx, lane, 0, limit)) {
      if (subjects.has(row.subject)) continue;
      if (rows.length > 0 && total + bytes > MAX_BATCH_BYTES) break;
      subjects.add(row.subject);
      const outcome = await draft.add(row);
      if (outcome instanceof LedgerError && rows.length === 0) return { rows: [row], error: outcome };
      if (outcome === 'moot') await remove(tx, lane, [row]);
      if (outcome !== 'added') continue;
      rows.push(row);
      total += bytes;
    }
    if (rows.length === 0) return undefined;

    const { commands, errands, commandIdSuffix = '', traceIds } = draft.finish();
    // A transaction has one trace context, which must not pass off other traces' work as its own.
    const traceId = traceIds.size === 1 ? [...traceIds][0] : undefined;
    const commandId = randomBytes(12).toString('hex') + commandIdSuffix;
    const isPart = singleCommand && commands.length > 1;
    const submission = {
      commandId,
      actAs: lane.party,
      commands: isPart ? commands.slice(0, 1) : commands,
      isPart,
      traceId,
      errands: errands?.length ? errands : undefined,
    };
    await tx.db
      .insertInto('batches')
      .values({ lane: lane.id, data: JSON.stringify(submission) })
      .execute();
    await tx.db.updateTable('outbox').set({ sent: 1 }).where('seq', 'in', seqsOf(rows)).execute();
    return { rows, submission, resumed: false };
  }

  /** Ends the lane's batch. What is not `done` waits again. */
  async function settle(tx: Tx, lane: Lane, done: Row<Intent>[]): Promise<void> {
    await remove(tx, lane, done);
    await tx.db.updateTable('outbox').set({ sent: 0 }).where('lane', '=', lane.id).where('sent', '=', 1).execute();
    await tx.db.deleteFrom('batches').where('lane', '=', lane.id).execute();
  }

  return {
    add,
    requeue,
    next,
    settle,
    replace: ({ db }: Tx, lane: Lane, batch: Submission) =>
      db
        .updateTable('batches')
        .set({ data: JSON.stringify(batch) })
        .where('lane', '=', lane.id)
        .execute(),
    /** Takes back a subject's items, unless one may have reached the ledger. */
    async withdraw(tx: Tx, lane: Lane, subject: string): Promise<boolean> {
      const rows = await tx.db.selectFrom('outbox').select(['seq', 'sent']).where('subject', '=', subject).execute();
      if (rows.length === 0 || rows.some((row) => row.sent)) return false;
      await remove(tx, lane, rows);
      return true;
    },
    /** How many items wait in the lane, or in all. */
    depth: (lane?: Lane): number =>
      lane ? (depths.get(lane.id) ?? 0) : [...depths.values()].reduce((sum, each) => sum + each, 0),
    /** Takes up this party's lanes, with what other processes left in them. */
    resume: (party: string): Promise<void> =>
      store.write(async (tx) => {
        const lanes = await tx.db
          .selectFrom('outbox')
          .select((row) => ['lane', row.fn.countAll<number>().as('depth')])
          .where('party', '=', party)
          .groupBy('lane')
          .execute();
        tx.afterCommit(() => {
          parties.add(party);
          for (const { lane, depth } of lanes) count([{ id: lane, party }, depth - (depths.get(lane) ?? 0)]);
        });
      }),
  };
}
