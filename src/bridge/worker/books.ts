/** The worker's durable writes: each changes a job, and queues what the ledger must hear of it, in one step. */
import type { Logger } from 'pino';
import type { Tx, Write } from '../../store/store.js';
import { backoffMs, pause } from '../../util/backoff.js';
import { editConversation, emptyConversation, type Said } from '../conversation.js';
import type { Outbox } from '../outbox.js';
import { finish, type Intent, type Job, laneOf } from './job.js';
import type { Jobs } from './jobs.js';
import type { Ending } from './verdict.js';

export type Books = ReturnType<typeof createBooks>;

interface BooksOptions {
  jobs: Jobs;
  outbox: Outbox<Intent>;
  write: Write;
  log: Logger;
  halted: AbortSignal;
}

export const UNRECORDED = 'The request was withdrawn after the agent was called, so it has no record.';

export function createBooks({ jobs, outbox, write, log, halted }: BooksOptions) {
  const latest = new Map<string, Promise<void>>();

  /** A job's edits keep their order. An ending that overtook a note whose write had failed would lose its words. */
  function edit(id: string, change: (job: Job, tx: Tx) => unknown): Promise<void> {
    const stored = latest.get(id)?.then(() => store(id, change)) ?? store(id, change);
    latest.set(id, stored);
    return stored.finally(() => latest.get(id) === stored && latest.delete(id));
  }

  /** Tries until the store takes it, since what an agent has answered may exist nowhere else. */
  async function store(id: string, change: (job: Job, tx: Tx) => unknown): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        return await write(async (tx) => {
          const job = await jobs.get(tx.db, id);
          if (!job) return;
          await change(job, tx);
          await jobs.save(tx, job);
        });
      } catch (err) {
        if (halted.aborted) throw err;
        log.error({ err, job: id }, 'a job could not be stored, and will be again');
        await pause(backoffMs(failures), halted);
      }
    }
  }

  async function report(tx: Tx, job: Job, events: Said[]): Promise<void> {
    const text = events.length > 0 ? JSON.stringify(events) : undefined;
    if (text) {
      job.told ??= emptyConversation();
      job.notes.written++;
      job.notes.bytes += Buffer.byteLength(text);
      const telling = editConversation(job.told);
      for (const said of events) {
        telling.apply(said);
        if (said.notCanceled) job.cancelAsked = false;
        const answered = said.delivered ?? said.undelivered;
        const turn = answered && job.turns.find(({ message }) => message?.messageId === answered);
        if (turn) turn.message = undefined;
      }
    } else if (job.contract?.inProgress) return;
    const intent = { kind: 'progress', number: job.notes.written, events: text } as const;
    await outbox.add(tx, laneOf(job), { subject: job.id, intent });
  }

  async function close(tx: Tx, job: Job, { verdict, kept }: Ending): Promise<void> {
    const failure = verdict.outcome === 'Failure' ? verdict.failure : undefined;
    const lacking = kept === undefined ? undefined : "The ledger did not get the agent's answer.";
    const { id, traceId, agentId } = job;
    tx.afterCommit(() => log.info({ job: id, traceId, agentId, outcome: verdict.outcome }, 'a job ended'));
    Object.assign(job, { phase: 'closing', kept, flag: failure?.mayHaveRun ? failure.reason : lacking });
    if (job.contract) return outbox.add(tx, laneOf(job), { subject: job.id, intent: { kind: 'close', verdict } });
    if (failure?.mayHaveRun !== false) Object.assign(job, { flag: UNRECORDED, kept: kept ?? verdict });
    finish(job);
  }

  return { edit, report, close };
}
