/** Decides when each of an agent's jobs is attended to. */
import type { Store } from '../../store/store.js';
import { backoffMs, pause } from '../../util/backoff.js';
import type { Capabilities } from '../capabilities.js';
import { State } from '../protocol.js';
import type { ServedAgent } from './agent.js';
import { attend } from './attend.js';
import { isLive, type Job } from './job.js';
import type { Jobs } from './jobs.js';
import { createSitting, type Desk, type Sitting } from './sitting.js';
import { declined, failed, failureVerdict } from './verdict.js';

interface SchedulerOptions {
  agent: () => ServedAgent;
  /** Resolves once the store holds the ledger's past, which may show a job to be done. */
  ready: () => Promise<void>;
  jobs: Jobs;
  capabilities: Capabilities;
  store: Store;
  desk: Desk;
}

interface Slot {
  job?: Job;
  sitting?: Sitting;
  done?: Promise<void>;
}

export type Scheduler = ReturnType<typeof createScheduler>;

const AUTH_POLL_MS = { least: 200, most: 30_000 };

export function createScheduler({ agent, ready, jobs, capabilities, store, desk }: SchedulerOptions) {
  const slots = new Map<string, Slot>();
  const waiting = new Set<string>();
  const alarms = new Map<string, NodeJS.Timeout>();
  let isStopping = false;

  /** Credentials are granted outside the task, so only asking the agent shows that it has gone on. */
  function restMs({ since, told }: Job): number {
    const waited = Date.now() - since;
    const left = Math.max(AUTH_POLL_MS.least, agent().inputSeconds * 1000 - waited);
    if (told?.status.state !== State.authRequired) return left;
    return Math.min(left, AUTH_POLL_MS.most, Math.max(AUTH_POLL_MS.least, waited / 10));
  }

  function notice(job: Job): void {
    const { id, phase } = job;
    const slot = slots.get(id);
    if (slot) {
      slot.job = job;
      slot.sitting?.line.reconsider();
      slot.sitting?.reporter.consider();
      return;
    }
    waiting.delete(id);
    clearTimeout(alarms.get(id));
    alarms.delete(id);
    if (isStopping || !isLive(job)) return;
    // These must not wait behind new work: it may be what they would free.
    const isPressing = phase === 'running' || job.cancelAsked || !job.contract;
    if (isPressing || (phase === 'parked' && job.turns.some((turn) => turn.message))) launch(id);
    else if (phase === 'parked') alarms.set(id, setTimeout(launch, restMs(job), id));
    else waiting.add(id);
    fill();
  }

  function fill(): void {
    for (const id of waiting) {
      if (isStopping || slots.size >= agent().concurrency) return;
      waiting.delete(id);
      launch(id);
    }
  }

  async function serve(id: string, slot: Slot): Promise<void> {
    await ready();
    const stored = await jobs.get(store.db, id);
    slot.job ??= stored;
    const { job } = slot;
    if (!job || isStopping || !isLive(job)) return;
    const capability = capabilities.ofTemplate(job.template);
    if (capability) {
      slot.sitting = createSitting(() => slot.job ?? job, agent(), capability, desk);
      return attend(slot.sitting);
    }
    const reason = `This worker has no manifest for ${job.template}.`;
    const verdict = failureVerdict(job.phase === 'queued' ? declined(reason) : failed(reason));
    await desk.books.edit(id, (latest, tx) => desk.books.close(tx, latest, { verdict }));
  }

  function launch(id: string): void {
    const slot: Slot = {};
    alarms.delete(id);
    slots.set(id, slot);
    slot.done = serve(id, slot)
      .catch((err) => {
        desk.log.error({ err, job: id }, 'a job failed inside the worker, and will be taken up again');
        return pause(backoffMs(10), desk.halted);
      })
      .then(() => {
        slots.delete(id);
        if (slot.job) notice(slot.job);
        else waiting.add(id);
        fill();
      });
  }

  return {
    notice,
    load: () => ({ running: slots.size, waiting: waiting.size }),
    /** Starts nothing more, and resolves when what runs has ended or been halted. */
    async drain(): Promise<void> {
      isStopping = true;
      for (const alarm of alarms.values()) clearTimeout(alarm);
      await Promise.all([...slots.values()].map((slot) => slot.sitting && slot.done));
    },
  };
}
