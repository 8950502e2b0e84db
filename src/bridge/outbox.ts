/** Durable, batched writes to the ledger: each lane has one submission in flight, and what waits goes together. */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { LedgerError } from '../ledger/errors.js';
import type { Ledger } from '../ledger/ledger.js';
import { submitUntilDecided, type Verdict } from '../ledger/submit.js';
import type { Leases } from '../store/leases.js';
import type { Store, Write } from '../store/store.js';
import { backoffMs, pause, unlessAborted } from '../util/backoff.js';
import type { Courier, Feed, Lane } from './courier.js';
import { type Batch, createLanes, MAX_BATCH_ITEMS, type Next } from './lanes.js';

export type Outbox<Intent> = ReturnType<typeof createOutbox<Intent, never>>;

interface OutboxOptions<Intent, Errand> {
  courier: Courier<Intent, Errand>;
  ledger: Ledger;
  store: Store;
  leases: Leases;
  log: Logger;
}

/** This replica's spell of sending for one lane. */
interface Turn {
  lane: Lane;
  signal: AbortSignal;
  write: Write;
}

/** How long a replica that has lost the ledger keeps a lane from the others. */
const CUT_OFF_MS = 1000;

export function createOutbox<Intent, Errand>({ courier, ledger, store, leases, log }: OutboxOptions<Intent, Errand>) {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const draining = new Map<string, Promise<void>>();
  const lanes = createLanes<Intent, Errand>(store, ledger, (lane) => {
    if (!draining.has(lane.id) && !stopping.signal.aborted) draining.set(lane.id, keepDraining(lane));
  });

  /** The finished batch replaces the stored one before it is sent, so that a restart repeats the same commands. */
  async function runErrands(
    { lane, signal, write }: Turn,
    { errands = [], ...batch }: Batch<Errand>,
    decided: Promise<void>,
  ) {
    const { prepare } = courier;
    if (!prepare) throw new LedgerError('rejected', 'The write needs settings that have been removed.');
    const prepared = await Promise.all(errands.map((errand) => prepare(errand, { decided, signal })));
    const disclosed = new Map(prepared.flatMap((each) => each.disclosed).map((each) => [each.contractId, each]));
    const commands = [...batch.commands, ...prepared.map(({ command }) => command)];
    const submission = { ...batch, commands, disclosed: [...disclosed.values()] };
    await write((tx) => lanes.replace(tx, lane, submission));
    return submission;
  }

  async function decide(turn: Turn, batch: Next<Intent, Errand>): Promise<Verdict> {
    const { signal } = turn;
    if ('error' in batch) return { committed: false, error: batch.error, inDoubt: false };
    const { submission, resumed } = batch;
    if (!submission.errands) return submitUntilDecided(submission, { ledger, log, signal, resumed });
    const { promise: decided, resolve: end } = Promise.withResolvers<void>();
    return runErrands(turn, submission, decided)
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
  async function send(turn: Turn, batch: Next<Intent, Errand>, feed: Feed) {
    const verdict = await decide(turn, batch);
    if (verdict.committed)
      await unlessAborted(verdict.offset === undefined ? feed.sync() : feed.reached(verdict.offset), turn.signal);
    else if (verdict.inDoubt || verdict.error.kind === 'stale') await unlessAborted(feed.sync(), turn.signal);
    turn.signal.throwIfAborted();
    return verdict.committed ? undefined : verdict;
  }

  async function drain(turn: Turn, feed: Feed): Promise<void> {
    const { lane, signal, write } = turn;
    let limit = MAX_BATCH_ITEMS;
    let lastRejected = '';
    let replacements = 0;
    while (lanes.depth(lane) > 0) {
      await unlessAborted(feed.ready(), signal);
      const batch = await write((tx) => lanes.next(tx, lane, limit, courier.draft(tx, lane.party)));
      if (!batch) continue;

      const rejection = await send(turn, batch, feed);
      if (!rejection) {
        const done = 'submission' in batch && batch.submission.isPart ? [] : batch.rows;
        await write(async (tx) => {
          await lanes.settle(tx, lane, done);
          if (ledger.historyless) for (const row of done) await courier.committed?.(tx, row);
        });
        [limit, replacements] = [Math.min(limit * 2, MAX_BATCH_ITEMS), 0];
        continue;
      }

      // The store may have learnt of new contract ids, or of an earlier attempt's commit. Only the same commands
      // rejected again, or the same thing missing again, show that the fault lies in an item.
      const { error, inDoubt } = rejection;
      const attempt = JSON.stringify(
        'error' in batch ? [batch.rows, error.message] : [batch.submission.commands, batch.submission.errands],
      );
      const faulty = attempt === lastRejected || (error.kind !== 'stale' && !inDoubt);
      const culprit = faulty && batch.rows.length === 1 ? batch.rows[0] : undefined;
      lastRejected = attempt;
      if (faulty) limit = Math.ceil(batch.rows.length / 2);
      if (culprit) log.warn({ subject: culprit.subject, reason: error.message }, 'the ledger refused a write');
      const replaced = await write(async (tx) => {
        await lanes.settle(tx, lane, culprit ? [culprit] : []);
        const intent = culprit && (await courier.refused(tx, culprit, error));
        if (culprit && intent) await lanes.requeue(tx, lane, { subject: culprit.subject, intent });
        return Boolean(intent);
      });
      if (replaced) await pause(backoffMs(replacements++), signal);
    }
  }

  /** Whoever takes the lane next finds its batch, and sends it under the same command id. */
  async function takeTurn(lane: Lane): Promise<void> {
    const feed = courier.feed(lane.party);
    if (!feed) throw new Error(`The party ${lane.party} is no longer configured.`);
    await unlessAborted(feed.ready(), stopping.signal).catch(() => {});
    const lease = await leases.wait(`lane ${lane.id}`, stopping, () => lanes.depth(lane) > 0);
    if (!lease) return;
    const isCutOff = () => feed.behindMs() > CUT_OFF_MS;
    const watch = store.shared && setInterval(() => isCutOff() && lease.release(), CUT_OFF_MS);
    try {
      await drain({ lane, ...lease }, feed);
    } catch (error) {
      if (!lease.signal.aborted) throw error;
    } finally {
      clearInterval(watch);
      lease.release();
    }
  }

  async function keepDraining(lane: Lane): Promise<void> {
    const { signal } = stopping;
    for (let failures = 0; lanes.depth(lane) > 0 && !signal.aborted;) {
      await takeTurn(lane).catch(async (err) => {
        log.error({ err, lane: lane.id }, 'the outbox failed, and will try again');
        await pause(backoffMs(failures++), signal);
      });
    }
    draining.delete(lane.id);
  }

  const { add, withdraw, depth, resume } = lanes;
  return {
    add,
    withdraw,
    depth,
    resume,
    async stop(): Promise<void> {
      stopping.abort();
      await Promise.all(draining.values());
    },
  };
}
