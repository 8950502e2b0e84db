/** The provider's side of the bridge: Service Requests in, calls to the agent, Service Records out. */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Ledger } from '../../ledger/ledger.js';
import type { Lease, Leases } from '../../store/leases.js';
import type { Store, Tx } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import { withEscrows } from '../fees/escrows.js';
import { fundingFault } from '../fees/payee.js';
import type { FeeOptions } from '../fees/token.js';
import { type Follower, startFollower } from '../follower.js';
import { createOutbox } from '../outbox.js';
import { serviceQuery } from '../service-events.js';
import type { Pace, ServedAgent } from './agent.js';
import { createBooks } from './books.js';
import { createCourier } from './courier.js';
import { type Job, LIVE_PHASES } from './job.js';
import { createJobs } from './jobs.js';
import { createLetters } from './letters.js';
import { createProjection } from './projection.js';
import { createScheduler, type Scheduler } from './scheduler.js';
import { failed, failureVerdict } from './verdict.js';

export interface WorkerOptions {
  /** The institution whose roles the worker serves. */
  owner: string;
  capabilities: Capabilities;
  pace: Pace;
  /** How long `stop` lets running work finish. */
  shutdownSeconds: number;
  ledger: Ledger;
  store: Store;
  leases: Leases;
  log: Logger;
  /** Without these it declines every funded request, and needs no fee package on the ledger. */
  fees?: FeeOptions;
}

export type Worker = ReturnType<typeof createWorker>;

export const jobFeed = (party: string): string => `jobs/${party}`;

export function createWorker(options: WorkerOptions) {
  const { owner, capabilities, pace, shutdownSeconds, ledger, store, leases, log, fees } = options;
  const halting = new AbortController();
  const halted = halting.signal;
  setMaxListeners(0, halted);
  /** By party. */
  const served = new Map<string, { agent: ServedAgent; scheduler: Scheduler }>();
  const feeds = new Map<string, Follower>();
  const jobs = createJobs(store, (job) => served.get(job.party)?.scheduler.notice(job));
  const outbox = createOutbox({
    courier: createCourier({ jobs, capabilities, feeds, fees }),
    ledger,
    store,
    leases,
    log,
  });
  const books = createBooks({ jobs, outbox, write: store.write, log, halted });
  const desk = {
    books,
    letters: createLetters(store, jobs, leases),
    pace,
    log,
    halted,
    fundingFault: (job: Job) => fundingFault(store.db, job, fees),
  };
  const deskUnder = ({ write, signal: halted }: Lease) => ({
    ...desk,
    halted,
    books: createBooks({ jobs, outbox, write, log, halted }),
  });

  /** For an agent that is served already, new calls use the new settings. */
  async function serve(agent: ServedAgent): Promise<void> {
    const { party, agentId } = agent;
    const known = served.get(party);
    if (known && known.agent.agentId !== agentId) {
      throw new CantonA2AError('invalid', `The agents ${known.agent.agentId} and ${agentId} need a party each.`);
    }
    if (known) {
      known.agent = agent;
      return;
    }
    const projection = createProjection({ owner, party, agentId, jobs, books, capabilities, log, fees });
    const query = fees ? withEscrows(serviceQuery(party)) : serviceQuery(party);
    const feed = await startFollower({ feed: jobFeed(party), query, projection, ledger, store, log });
    const latest = (): ServedAgent => served.get(party)?.agent ?? agent;
    const scheduler = createScheduler({
      agent: latest,
      ready: feed.ready,
      jobs,
      capabilities,
      store,
      leases,
      desk,
      deskUnder,
    });
    served.set(party, { agent, scheduler });
    feeds.set(party, feed);
    await outbox.resume(party);
    // In a write, so that no job is noticed in an older state than one that was heard of.
    await store.write(async (tx) => {
      for await (const job of jobs.inPhases(tx.db, party, LIVE_PHASES)) scheduler.notice(job);
    });
  }

  async function find(db: Store['db'], id: string): Promise<Job> {
    const job = await jobs.get(db, id);
    if (!job) throw new CantonA2AError('not-found', `The worker has no task ${excerpt(id)}.`);
    return job;
  }

  const decide = (id: string, phase: Job['phase'], change: (job: Job, tx: Tx) => unknown) =>
    store.write(async (tx) => {
      const job = await find(tx.db, id);
      if (job.phase !== phase) throw new CantonA2AError('conflict', `Task ${id} is ${job.phase}, not ${phase}.`);
      await change(job, tx);
      await jobs.save(tx, job);
      return job;
    });

  const verdict = failureVerdict(failed("The provider's operator chose not to run it, as it may have run before."));

  return {
    feeds,
    serve,
    backlog: () => outbox.depth(),
    load: () => [...served.values()].map(({ agent, scheduler }) => ({ agentId: agent.agentId, ...scheduler.load() })),
    /** What the operator can do about flagged jobs. */
    operator: {
      flagged: (after: string, limit: number) => jobs.flagged(store.db, after, limit),
      get: (id: string) => find(store.db, id),
      release: (id: string) => decide(id, 'held', (job) => Object.assign(job, { phase: 'queued', flag: undefined })),
      decline: (id: string) => decide(id, 'held', (job, tx) => books.close(tx, job, { verdict })),
      dismiss: (id: string) => decide(id, 'done', (job) => Object.assign(job, { flag: undefined })),
    },
    async stop(): Promise<void> {
      const impatience = setTimeout(() => halting.abort(), shutdownSeconds * 1000);
      await Promise.all([...served.values()].map(({ scheduler }) => scheduler.drain()));
      clearTimeout(impatience);
      halting.abort();
      await Promise.all([outbox.stop(), ...[...feeds.values()].map((feed) => feed.stop())]);
    },
  };
}
