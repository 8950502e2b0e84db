/** Decides when each of an agent's jobs is attended to, and by which replica. */
import type { Lease, Leases } from '../../store/leases.js';
import type { Store } from '../../store/store.js';
import { backoffMs, pause } from '../../util/backoff.js';
import type { Capabilities } from '../capabilities.js';
import { State } from '../protocol.js';
import type { ServedAgent } from './agent.js';
import { attend } from './attend.js';
import { deadlineOf, isLive, type Job } from './job.js';
import type { Jobs } from './jobs.js';
import { createSitting, type Desk, type Sitting } from './sitting.js';
import { declined, failed, failureVerdict } from './verdict.js';
import { createWaitingRoom } from './waiting-room.js';

interface SchedulerOptions {
  agent: () => ServedAgent;
  /** Resolves once the store holds the ledger's past, which may show a job to be done. */
  ready: () => Promise<void>;
  jobs: Jobs;
  capabilities: Capabilities;
  store: Store;
  leases: Leases;
  desk: Desk;
  /** The same desk, with writes that end with the lease. */
  deskUnder(lease: Lease): Desk;
}

interface Slot {
  job?: Job;
  lease?: Lease;
  sitting?: Sitting;
  done?: Promise<void>;
}

export type Scheduler = ReturnType<typeof createScheduler>;

const AUTH_POLL_MS = { least: 200, most: 30_000 };
const DEADLINE_SWEEP_MS = 1000;

export function createScheduler(options: SchedulerOptions) {
  const { agent, ready, jobs, capabilities, store, leases, desk, deskUnder } = options;
  const pool = agent().party;
  const slots = new Map<string, Slot>();
  const waiting = createWaitingRoom();
  const alarms = new Map<string, NodeJS.Timeout>();
  /** Jobs whose lease is held, by another replica or by a slot that has just ended. */
  const elsewhere = new Map<string, Job>();
  /** Slots that have no lease yet. */
  let asking = 0;
  let isStopping = false;

  /** Credentials are granted outside the task, so only asking the agent shows that it has gone on. */
  function restMs({ since, told }: Job): number {
    const waited = Date.now() - since;
    const left = Math.max(AUTH_POLL_MS.least, agent().inputSeconds * 1000 - waited);
    if (told?.status.state !== State.authRequired) return left;
    return Math.min(left, AUTH_POLL_MS.most, Math.max(AUTH_POLL_MS.least, waited / 10));
  }

  /** These must not wait behind new work: it may be what they would free. */
  function isPressing(job: Job): boolean {
    if (job.phase === 'running' || job.cancelAsked || !job.contract) return true;
    return job.phase === 'parked' ? job.turns.some((turn) => turn.message) : deadlineOf(job) < Date.now();
  }

  function notice(job: Job): void {
    const { id, consumer, phase } = job;
    const slot = slots.get(id);
    if (slot) {
      slot.job = job;
      slot.sitting?.line.reconsider();
      slot.sitting?.reporter.consider();
      return;
    }
    waiting.remove(consumer, id);
    elsewhere.delete(id);
    clearTimeout(alarms.get(id));
    alarms.delete(id);
    if (isStopping || !isLive(job)) return;
    if (leases.isHeld(id)) elsewhere.set(id, job);
    else if (isPressing(job)) launch(id);
    else if (phase === 'parked') alarms.set(id, setTimeout(launch, restMs(job), id));
    else waiting.add(job);
    fill();
  }

  function fill(): void {
    const { concurrency } = agent();
    while (!isStopping && leases.held(pool) + asking < concurrency) {
      const next = waiting.next();
      if (!next) return;
      launch(next.id, concurrency);
    }
  }

  async function serve(id: string, slot: Slot, most?: number): Promise<void> {
    asking++;
    try {
      await ready();
      if (!isStopping) slot.lease = await leases.take(id, { signal: desk.halted, pool, most, spread: true });
    } finally {
      asking--;
    }
    if (slot.lease) fill();
    const stored = await jobs.get(store.db, id);
    slot.job ??= stored;
    const { job, lease } = slot;
    if (!job || !lease || isStopping || !isLive(job)) return;
    const own = deskUnder(lease);
    const capability = capabilities.ofTemplate(job.template);
    if (capability) {
      slot.sitting = createSitting(() => slot.job ?? job, agent(), capability, own);
      return attend(slot.sitting);
    }
    const reason = `This worker has no manifest for ${job.template}.`;
    const verdict = failureVerdict(job.phase === 'queued' ? declined(reason) : failed(reason));
    await own.books.edit(id, (latest, tx) => own.books.close(tx, latest, { verdict }));
  }

  /** Without `most`, the job goes ahead however busy the agent is. */
  function launch(id: string, most?: number): void {
    const slot: Slot = {};
    alarms.delete(id);
    slots.set(id, slot);
    slot.done = serve(id, slot, most)
      .catch((err) => {
        const { signal } = slot.lease ?? { signal: desk.halted };
        if (!signal.aborted)
          desk.log.error(
            { err, job: id, traceId: slot.job?.traceId },
            'a job failed inside the worker, and will be taken up again',
          );
        return pause(backoffMs(10), signal);
      })
      .then(() => {
        slots.delete(id);
        slot.lease?.release();
        if (slot.job) notice(slot.job);
        else if (!isStopping) launch(id, most);
        fill();
      });
  }

  leases.onFreed((id) => {
    const job = elsewhere.get(id);
    if (job) notice(job);
    else fill();
  });

  const sweep = setInterval(() => {
    for (const { id, consumer } of waiting.overdue(Date.now())) {
      waiting.remove(consumer, id);
      launch(id);
    }
  }, DEADLINE_SWEEP_MS);

  return {
    notice,
    load: () => ({ running: slots.size - asking, waiting: waiting.size() + asking }),
    /** Starts nothing more, and resolves when what runs has ended or been halted. */
    async drain(): Promise<void> {
      isStopping = true;
      clearInterval(sweep);
      for (const alarm of alarms.values()) clearTimeout(alarm);
      await Promise.all([...slots.values()].map((slot) => slot.sitting && slot.done));
    },
  };
}
