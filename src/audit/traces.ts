/** The auditor's index: it follows each audited party, and never writes to the ledger. */

import type { Logger } from 'pino';
import { type Follower, startFollower } from '../bridge/follower.js';
import { serviceQuery } from '../bridge/service-events.js';
import type { Ledger } from '../ledger/ledger.js';
import { asKey } from '../store/schema.js';
import type { Store } from '../store/store.js';
import { pause } from '../util/backoff.js';
import { CantonA2AError } from '../util/errors.js';
import { traceProjection } from './projection.js';
import type { Step } from './step.js';

/** How far a trace can be trusted to be whole. */
export interface History {
  complete: boolean;
  readUpTo: number;
  /** The ledger may hold later steps: it is still being read, or cannot be reached. */
  stillReading: boolean;
  /** Up to this offset, only the contracts that were still active could be recovered. */
  prunedUpTo?: number;
  /** The same in words, where it is not complete. */
  warnings: string[];
}

export interface Trace {
  history: History;
  /** In ledger order, in runs. */
  steps: AsyncIterable<Step[]>;
}

export type Traces = Awaited<ReturnType<typeof startTraces>>;

interface Options {
  parties: string[];
  ledger: Ledger;
  store: Store;
  log: Logger;
}

/** How long a lookup waits for the index to reach the ledger's end. */
const PATIENCE_MS = 3000;
/** A step may hold megabytes. */
const RUN_STEPS = 20;

function historyOf(feed: Follower, stillReading: boolean): History {
  const { offset: readUpTo, gap: prunedUpTo, problem } = feed.status();
  const warnings = [
    stillReading &&
      `The ledger has been read up to offset ${readUpTo}, so later steps may be missing. ${problem ?? 'Ask again shortly.'}`,
    prunedUpTo &&
      `History up to offset ${prunedUpTo} was pruned before it was read. Steps up to there may be missing, and those that were recovered have no update id.`,
  ].filter((warning) => typeof warning === 'string');
  return { complete: warnings.length === 0, readUpTo, stillReading, prunedUpTo, warnings };
}

export async function startTraces({ parties, ledger, store, log }: Options) {
  const feeds = new Map<string, Follower>();
  for (const party of parties) {
    // Fee receipts cannot be asked for by name, since their package is optional.
    const query = { ...serviceQuery(party), others: true };
    const reading = { feed: `traces:${party}`, query, projection: traceProjection(party) };
    feeds.set(party, await startFollower({ ...reading, ledger, store, log }));
  }
  /** The feeds that a lookup has given up on. Later lookups do not queue behind it. */
  const late = new Set<Follower>();

  async function catchesUp(feed: Follower): Promise<boolean> {
    if (late.has(feed)) return false;
    const synced = new AbortController();
    void feed.sync().then(() => {
      late.delete(feed);
      synced.abort();
    });
    await pause(PATIENCE_MS, synced.signal);
    if (!synced.signal.aborted) late.add(feed);
    return synced.signal.aborted;
  }

  async function* stepsOf(viewer: string, traceId: string, upTo: number): AsyncGenerator<Step[]> {
    for (let after: number | undefined = 0; after !== undefined;) {
      const rows: { seq: number; data: string }[] = await store.db
        .selectFrom('steps')
        .select(['seq', 'data'])
        .where((where) => where.and({ viewer, trace_id: asKey(traceId) }))
        .where('seq', '>', after)
        .orderBy('seq')
        .limit(RUN_STEPS)
        .execute();
      const steps = rows.map(({ data }): Step => JSON.parse(data)).filter(({ offset }) => offset <= upTo);
      yield steps;
      after = steps.length === RUN_STEPS ? rows.at(-1)?.seq : undefined;
    }
  }

  return {
    feeds: () => [...feeds.values()],
    async read(party: string, traceId: string): Promise<Trace> {
      const feed = feeds.get(party);
      if (!feed) throw new CantonA2AError('not-found', `${party} is not audited here. Add it to auditor.parties.`);
      const history = historyOf(feed, !(await catchesUp(feed)));
      return { history, steps: stepsOf(party, traceId, history.readUpTo) };
    },
    stop: () => Promise.all([...feeds.values()].map((feed) => feed.stop())),
  };
}
