/** Turns the requests that an agent's party sees into jobs. Each request id gets one, whatever is replayed. */
import type { Logger } from 'pino';
import type { Tx } from '../../store/store.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Capabilities } from '../capabilities.js';
import { parseUserMessage } from '../conversation.js';
import { createEscrowBook } from '../fees/escrows.js';
import type { FeeOptions } from '../fees/token.js';
import type { Projection } from '../follower.js';
import { deriveId, sha256, taskIdOf } from '../ids.js';
import type { Header, Note } from '../model.js';
import {
  type RecordEvent,
  type RequestEvent,
  type ServiceEvent,
  serviceEventsOf,
  snapshotEvents,
} from '../service-events.js';
import type { Books } from './books.js';
import { finish, type Job, LIVE_PHASES } from './job.js';
import type { Jobs } from './jobs.js';
import { failureVerdict } from './verdict.js';

interface ProjectionOptions {
  owner: string;
  party: string;
  agentId: string;
  jobs: Jobs;
  books: Books;
  capabilities: Capabilities;
  log: Logger;
  fees?: FeeOptions;
}

const HELD = 'An earlier worker may have run this request. Check with the agent, then release or decline it.';
const DUPLICATE = { kind: 'Duplicate', reason: 'An earlier request had this id.', mayHaveRun: false } as const;
const CANCELED_HELD = { kind: 'Canceled', reason: 'Cancelled while held for the operator.', mayHaveRun: true } as const;

const jobIdOf = (header: Header): string => taskIdOf(header, header.ticket.requestId);

export function createProjection(options: ProjectionOptions): Projection {
  const { owner, party, agentId, jobs, books, capabilities, log, fees } = options;

  /** Anyone can name our party as the agent of a role of their own, so only our owner's requests count. */
  const isOurs = (of: { owner: string; agent: string; agentId?: string }) =>
    of.owner === owner && of.agent === party && (of.agentId ?? agentId) === agentId;
  const escrows = fees && createEscrowBook(party, fees, isOurs);

  function newJob(id: string, { contract, view: { consumer, traceId }, header }: RequestEvent | RecordEvent): Job {
    const { template, createdAt } = contract;
    const identity = { id, party, agentId, consumer, traceId, header, template, createdAt };
    return { ...identity, phase: 'queued', turns: [], workedMs: 0, since: 0, notes: { written: 0, seen: 0, bytes: 0 } };
  }

  /** Work on a job that this store never began was done by another. */
  const hold = (job: Job) => job.phase === 'queued' && !job.since && Object.assign(job, { phase: 'held', flag: HELD });

  /** `isGone` tells whether a contract ended unseen, which can happen only across pruned history. */
  async function onRequest(tx: Tx, event: RequestEvent, since: number, isGone?: (id: string) => boolean) {
    const { contract, view, header, predecessor } = event;
    if (!isOurs(header ?? view)) return;
    const { contractId, template, payload } = contract;
    const active = { id: contractId, inProgress: view.inProgress };
    const id = header ? jobIdOf(header) : deriveId('job', contractId);
    const known = await jobs.get(tx.db, id);
    const same =
      (await jobs.byContract(tx.db, predecessor ?? contractId)) ??
      (view.inProgress && known?.contract && isGone?.(known.contract.id) ? known : undefined);
    if (same) {
      same.contract = active;
      if (view.inProgress) hold(same);
      return jobs.save(tx, same);
    }
    const job = { ...newJob(known ? deriveId('duplicate', contractId) : id, event), contract: active };
    if (known) await books.close(tx, job, { verdict: failureVerdict(DUPLICATE) });
    else job.input = capabilities.ofTemplate(template)?.input.pick(payload);
    if (contract.offset <= since || view.inProgress) hold(job);
    await jobs.save(tx, job, true);
  }

  async function onNote(tx: Tx, { header, kind, number, body }: Note): Promise<void> {
    const job = isOurs(header) ? await jobs.get(tx.db, jobIdOf(header)) : undefined;
    if (!job?.contract) return;
    if (kind === 'Progress') {
      job.notes.seen = Math.max(job.notes.seen, Number(number));
      job.notes.written = Math.max(job.notes.written, job.notes.seen);
      hold(job);
    } else if (kind === 'CancelAsk') {
      job.cancelAsked = true;
      if (job.phase === 'held') await books.close(tx, job, { verdict: failureVerdict(CANCELED_HELD) });
    } else addTurn(job, body);
    await jobs.save(tx, job);
  }

  function addTurn(job: Job, body: string): void {
    const hash = sha256(body);
    try {
      if (!job.turns.some((turn) => turn.hash === hash)) job.turns.push({ hash, message: parseUserMessage(body) });
    } catch (error) {
      if (!(error instanceof CantonA2AError)) throw error;
      log.warn({ job: job.id, reason: error.message }, 'a further turn on the ledger is not an A2A message');
    }
  }

  /** A job that the agent has is left for its sitting, which stops the agent first. */
  function end(tx: Tx, job: Job, recordId?: string): Promise<void> {
    Object.assign(job, { contract: undefined, recordId });
    if (job.phase === 'held' && recordId) job.flag = undefined;
    if ((job.restored && recordId) || (job.phase !== 'running' && job.phase !== 'parked')) finish(job);
    return jobs.save(tx, job);
  }

  async function apply(tx: Tx, event: ServiceEvent, since: number, isGone?: (id: string) => boolean): Promise<void> {
    if (event.kind === 'request') return onRequest(tx, event, since, isGone);
    if (event.kind === 'note') return onNote(tx, event.note);
    if (event.kind === 'dispute') return;
    const ended = event.kind === 'record' ? event.predecessor : event.contractId;
    const job = ended === undefined ? undefined : await jobs.byContract(tx.db, ended);
    if (job?.party === party) await end(tx, job, event.kind === 'record' ? event.contract.contractId : undefined);
  }

  async function onOldRecord(tx: Tx, event: RecordEvent): Promise<void> {
    if (!event.header || !isOurs(event.header) || event.failure?.kind === 'Duplicate') return;
    const id = jobIdOf(event.header);
    const known = await jobs.get(tx.db, id);
    if (!known) await jobs.save(tx, { ...newJob(id, event), phase: 'done' }, true);
    else if (known.contract) await end(tx, known, event.contract.contractId);
  }

  return {
    async apply(tx, { events }, since) {
      const rest = (await escrows?.apply(tx, events)) ?? events;
      for (const event of serviceEventsOf(rest)) await apply(tx, event, since);
    },
    async reconcile(tx, contracts, since) {
      await escrows?.reconcile(tx, contracts);
      const active = new Set(contracts.map(({ contractId }) => contractId));
      const isGone = (id: string) => !active.has(id);
      // Records come first, so that a second request with a finished one's id is known for a duplicate.
      for (const { event } of snapshotEvents(contracts, ['record', 'request', 'note'])) {
        await (event.kind === 'record' ? onOldRecord(tx, event) : apply(tx, event, since, isGone));
      }
      for await (const job of jobs.inPhases(tx.db, party, [...LIVE_PHASES, 'held', 'closing'])) {
        if (job.contract && isGone(job.contract.id)) await end(tx, job);
      }
    },
  };
}
