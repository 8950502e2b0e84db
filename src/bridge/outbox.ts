import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { LedgerError } from '../ledger/errors.js';
import type { Command, Ledger, Submission } from '../ledger/ledger.js';
import { submitUntilDecided, type Verdict } from '../ledger/submit.js';
import type { Store, Tx } from '../store/store.js';
import { backoffMs, pause } from '../util/backoff.js';
import type { JsonObject } from '../util/json.js';
import type { Follower } from './follower.js';

const MAX_BATCH_ITEMS = 200;
const MAX_BATCH_BYTES = 1024 * 1024;

/** One party's writes to one counterparty, so that an offline co-signer stalls no one else. */
export interface Lane {
  id: string;
  party: string;
}

export interface Item<Intent> {
  /** The task or job. A batch holds one item of each, since a command cannot use another's result. */
  subject: string;
  intent: Intent;
}

/** A command that could not be made from the store alone. */
export interface Prepared {
  command: Command;
  disclosed: JsonObject[];
}

export interface Preparing {
  /** Resolves when the batch has committed or failed. */
  decided: Promise<void>;
  signal: AbortSignal;
}

export interface Draft<Intent, Errand = never> {
  /**
   * `moot`: the ledger shows it done, or pointless. `later`: it does not go with what the draft holds.
   * A `stale` error says that something it needs is not in the store.
   */
  add(item: Item<Intent>): Promise<'added' | 'moot' | 'later' | LedgerError>;
  /** Each errand becomes one more command, through `prepare`. */
  finish(): { commands: Command[]; errands?: Errand[]; commandIdSuffix?: string };
}

/** What the gateway or the worker tells the outbox. Intents hold no contract ids: those are found at the last moment. */
export interface Courier<Intent, Errand = never> {
  feed(party: string): Pick<Follower, 'ready' | 'reached' | 'sync'> | undefined;
  draft(tx: Tx, party: string): Draft<Intent, Errand>;
  /** Runs outside any write, since it calls others. A `rejected` error counts as the ledger's refusal of the batch. */
  prepare?(errand: Errand, preparing: Preparing): Promise<Prepared>;
  /** The ledger will not take this item. Returns an intent to put in its place, if any. */
  refused(tx: Tx, item: Item<Intent>, error: LedgerError): Promise<Intent | undefined>;
}

export interface Outbox<Intent> {
  add(tx: Tx, lane: Lane, item: Item<Intent>): Promise<void>;
  /** Takes back a subject's items, unless one may have reached the ledger. */
  withdraw(tx: Tx, lane: Lane, subject: string): Promise<boolean>;
  /** How many items wait in the lane, or in all. */
  depth(lane?: Lane): number;
  /** Takes up what an earlier process left for this party. */
  resume(party: string): Promise<void>;
  stop(): Promise<void>;
}

interface OutboxOptions<Intent, Errand> {
  courier: Courier<Intent, Errand>;
  ledger: Ledger;
  store: Store;
  log: Logger;
}

type Row<Intent> = Item<Intent> & { seq: number };

/** One that still has errands has never been sent. */
type Batch<Errand> = Submission & { errands?: Errand[] };

/** The items that a lane sends next, or the one that it cannot send. */
type Next<Intent, Errand> = { rows: Row<Intent>[] } & (
  | { submission: Batch<Errand>; resumed: boolean }
  | { error: LedgerError }
);

/** Durable, batched writes to the ledger: each lane has one submission in flight, and what waits goes together. */
export function createOutbox<Intent, Errand>(options: OutboxOptions<Intent, Errand>): Outbox<Intent> {
  const { courier, ledger, store, log } = options;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const depths = new Map<string, number>();
  const draining = new Map<string, Promise<void>>();

  function count(lane: Lane, change: number): void {
    const depth = (depths.get(lane.id) ?? 0) + change;
    if (depth > 0) depths.set(lane.id, depth);
    else depths.delete(lane.id);
    if (depth > 0 && !draining.has(lane.id) && !signal.aborted) draining.set(lane.id, keepDraining(lane));
  }

  async function add(tx: Tx, lane: Lane, { subject, intent }: Item<Intent>): Promise<void> {
    const row = { lane: lane.id, party: lane.party, subject, sent: 0, data: JSON.stringify(intent) };
    await tx.db.insertInto('outbox').values(row).execute();
    tx.afterCommit(() => count(lane, 1));
  }

  async function remove(tx: Tx, lane: Lane, rows: { seq: number }[]): Promise<void> {
    for (const { seq } of rows) await tx.db.deleteFrom('outbox').where('seq', '=', seq).execute();
    tx.afterCommit(() => count(lane, -rows.length));
  }

  /** Puts an item at the end of the lane, and its subject's later items after it, so that they keep their order. */
  async function requeue(tx: Tx, lane: Lane, { subject, intent }: Item<Intent>): Promise<void> {
    const later = await tx.db.selectFrom('outbox').selectAll().where('subject', '=', subject).orderBy('seq').execute();
    await add(tx, lane, { subject, intent });
    for (const row of later) await add(tx, lane, { subject, intent: JSON.parse(row.data) });
    await remove(tx, lane, later);
  }

  /** Reads one row at a time, so that a backlog of large items is never in memory at once. */
  async function* rowsOf({ db }: Tx, lane: Lane, sent: number, limit: number) {
    const inLane = db.selectFrom('outbox').where('lane', '=', lane.id).where('sent', '=', sent);
    for (const { seq, subject } of await inLane.select(['seq', 'subject']).orderBy('seq').limit(limit).execute()) {
      const { data } = await db.selectFrom('outbox').select('data').where('seq', '=', seq).executeTakeFirstOrThrow();
      yield { row: { seq, subject, intent: JSON.parse(data) as Intent }, bytes: Buffer.byteLength(data) };
    }
  }

  async function next(tx: Tx, lane: Lane, limit: number): Promise<Next<Intent, Errand> | undefined> {
    const rows: Row<Intent>[] = [];
    const stored = await tx.db.selectFrom('batches').select('data').where('lane', '=', lane.id).executeTakeFirst();
    if (stored) {
      for await (const { row } of rowsOf(tx, lane, 1, MAX_BATCH_ITEMS)) rows.push(row);
      return { rows, submission: JSON.parse(stored.data), resumed: true };
    }

    const draft = courier.draft(tx, lane.party);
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

    const { commands, errands, commandIdSuffix = '' } = draft.finish();
    const commandId = randomBytes(12).toString('hex') + commandIdSuffix;
    const submission = { commandId, actAs: lane.party, commands, errands: errands?.length ? errands : undefined };
    await tx.db
      .insertInto('batches')
      .values({ lane: lane.id, data: JSON.stringify(submission) })
      .execute();
    for (const { seq } of rows) await tx.db.updateTable('outbox').set({ sent: 1 }).where('seq', '=', seq).execute();
    return { rows, submission, resumed: false };
  }

  /** Ends the lane's batch. What is not `done` waits again. */
  async function settle(tx: Tx, lane: Lane, done: Row<Intent>[]): Promise<void> {
    await remove(tx, lane, done);
    await tx.db.updateTable('outbox').set({ sent: 0 }).where('lane', '=', lane.id).where('sent', '=', 1).execute();
    await tx.db.deleteFrom('batches').where('lane', '=', lane.id).execute();
  }

  /** The finished batch replaces the stored one before it is sent, so that a restart repeats the same commands. */
  async function runErrands(lane: Lane, { errands = [], ...batch }: Batch<Errand>, decided: Promise<void>) {
    const { prepare } = courier;
    if (!prepare) throw new LedgerError('rejected', 'The write needs settings that have been removed.');
    const prepared = await Promise.all(errands.map((errand) => prepare(errand, { decided, signal })));
    const disclosed = new Map(prepared.flatMap((each) => each.disclosed).map((each) => [each.contractId, each]));
    const commands = [...batch.commands, ...prepared.map(({ command }) => command)];
    const submission = { ...batch, commands, disclosed: [...disclosed.values()] };
    const data = JSON.stringify(submission);
    await store.write(({ db }) => db.updateTable('batches').set({ data }).where('lane', '=', lane.id).execute());
    return submission;
  }

  async function decide(lane: Lane, batch: Next<Intent, Errand>): Promise<Verdict> {
    if ('error' in batch) return { committed: false, error: batch.error, inDoubt: false };
    const { submission, resumed } = batch;
    if (!submission.errands) return submitUntilDecided(submission, { ledger, log, signal, resumed });
    let end = () => {};
    const decided = new Promise<void>((resolve) => (end = resolve));
    return runErrands(lane, submission, decided)
      .then(
        (finished) => submitUntilDecided(finished, { ledger, log, signal }),
        (error): Verdict => {
          if (!(error instanceof LedgerError) || error.kind === 'transient') throw error;
          return { committed: false, error, inDoubt: false };
        },
      )
      .finally(end);
  }

  /** Resolves once the store shows what became of the batch, with the error if it did not commit. */
  async function send(lane: Lane, batch: Next<Intent, Errand>, feed: Pick<Follower, 'reached' | 'sync'>) {
    const verdict = await decide(lane, batch);
    if (verdict.committed) await (verdict.offset === undefined ? feed.sync() : feed.reached(verdict.offset));
    else if (verdict.inDoubt || verdict.error.kind === 'stale') await feed.sync();
    signal.throwIfAborted();
    return verdict.committed ? undefined : verdict;
  }

  async function drain(lane: Lane): Promise<void> {
    let limit = MAX_BATCH_ITEMS;
    let lastRejected = '';
    let replacements = 0;
    while (depths.has(lane.id)) {
      const feed = courier.feed(lane.party);
      if (!feed) throw new Error(`The party ${lane.party} is no longer configured.`);
      await feed.ready();
      signal.throwIfAborted();
      const batch = await store.write((tx) => next(tx, lane, limit));
      if (!batch) continue;

      const rejection = await send(lane, batch, feed);
      if (!rejection) {
        await store.write((tx) => settle(tx, lane, batch.rows));
        [limit, replacements] = [Math.min(limit * 2, MAX_BATCH_ITEMS), 0];
        continue;
      }

      // The store may have learnt of new contract ids, or of an earlier attempt's commit. Only the same commands,
      // rejected again, show that the fault lies in an item.
      const { error, inDoubt } = rejection;
      const attempt = JSON.stringify(
        'error' in batch ? batch.rows : [batch.submission.commands, batch.submission.errands],
      );
      const faulty = attempt === lastRejected || (error.kind !== 'stale' && !inDoubt);
      const culprit = faulty && batch.rows.length === 1 ? batch.rows[0] : undefined;
      lastRejected = attempt;
      if (faulty) limit = Math.ceil(batch.rows.length / 2);
      if (culprit) log.warn({ subject: culprit.subject, reason: error.message }, 'the ledger refused a write');
      const replaced = await store.write(async (tx) => {
        await settle(tx, lane, culprit ? [culprit] : []);
        const intent = culprit && (await courier.refused(tx, culprit, error));
        if (culprit && intent) await requeue(tx, lane, { subject: culprit.subject, intent });
        return Boolean(intent);
      });
      if (replaced) await pause(backoffMs(replacements++), signal);
    }
  }

  async function keepDraining(lane: Lane): Promise<void> {
    for (let failures = 0; depths.has(lane.id) && !signal.aborted; failures++) {
      await drain(lane).catch(async (err) => {
        if (!signal.aborted) log.error({ err, lane: lane.id }, 'the outbox failed, and will try again');
        await pause(backoffMs(failures), signal);
      });
    }
    draining.delete(lane.id);
  }

  return {
    add,
    async withdraw(tx, lane, subject) {
      const rows = await tx.db.selectFrom('outbox').select(['seq', 'sent']).where('subject', '=', subject).execute();
      if (rows.length === 0 || rows.some((row) => row.sent)) return false;
      await remove(tx, lane, rows);
      return true;
    },
    depth: (lane) => (lane ? (depths.get(lane.id) ?? 0) : [...depths.values()].reduce((sum, each) => sum + each, 0)),
    resume: (party) =>
      store.write(async (tx) => {
        const lanes = await tx.db
          .selectFrom('outbox')
          .select((row) => ['lane', row.fn.countAll<number>().as('depth')])
          .where('party', '=', party)
          .groupBy('lane')
          .execute();
        tx.afterCommit(() => {
          for (const { lane, depth } of lanes) count({ id: lane, party }, depth - (depths.get(lane) ?? 0));
        });
      }),
    async stop() {
      stopping.abort();
      await Promise.all(draining.values());
    },
  };
}
