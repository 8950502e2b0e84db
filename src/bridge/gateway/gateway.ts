/** The consumer's side of the bridge: tasks in, capability exercises out, Service Records back. */
import type { Logger } from 'pino';
import type { Ledger } from '../../ledger/ledger.js';
import type { Leases } from '../../store/leases.js';
import type { Store, Tx } from '../../store/store.js';
import { repeat } from '../../util/backoff.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Capabilities } from '../capabilities.js';
import type { Directory } from '../directory.js';
import { assertReleasable, startSweeper } from '../fees/payer.js';
import type { PayerOptions } from '../fees/price.js';
import { type Follower, startFollower } from '../follower.js';
import { createOutbox } from '../outbox.js';
import { isInterrupted, State } from '../protocol.js';
import { createCourier, type Intent, laneOf } from './courier.js';
import { endOverdue } from './deadlines.js';
import {
  type Accepted,
  type AgentScope,
  assertSkill,
  createIntake,
  type IntakeSettings,
  type Scope,
  type SendRequest,
  within,
} from './intake.js';
import { listTasks, type TaskFilter } from './listing.js';
import { createProjection, gatewayQuery } from './projection.js';
import { deleteOld } from './retention.js';
import { type GatewayTask, statusOf } from './task.js';
import { type ChangeHook, createTasks } from './tasks.js';

export interface GatewayOptions {
  parties: string[];
  directory: Directory;
  capabilities: Capabilities;
  ledger: Ledger;
  store: Store;
  log: Logger;
  leases: Leases;
  settings: IntakeSettings & { retentionDays?: number };
  onChange?: ChangeHook;
  /** Without these it calls no agent whose fee is paid in a token, and needs no fee package on the ledger. */
  fees?: PayerOptions;
}

export type Gateway = Awaited<ReturnType<typeof startGateway>>;

/** How long a cancel, confirm or dispute waits for the ledger. After that it goes on, and the task shows it later. */
const PATIENCE_MS = 30_000;

const SWEEP_MS = 1000;
const TASK_FEED = 'tasks/';

/** The parties that this store has served. Their tasks must go on, whether or not they call again. */
export async function servedParties({ db }: Store): Promise<string[]> {
  const rows = await db.selectFrom('cursors').select('feed').where('feed', 'like', `${TASK_FEED}%`).execute();
  return rows.map(({ feed }) => feed.slice(TASK_FEED.length));
}

export async function startGateway(options: GatewayOptions) {
  const { directory, capabilities, ledger, store, leases, log, settings, fees } = options;
  await assertReleasable(store, fees);
  const feeds = new Map<string, Follower>();
  const tasks = createTasks(store, capabilities, async (tx, change) => {
    await options.onChange?.(tx, change);
    const { id, traceId, stage, version, mayHaveRun } = change.task;
    const hasEnded = stage === 'closed' && change.events.length > 0;
    const facts = { task: id, traceId, state: statusOf(change.task).state, mayHaveRun };
    if (hasEnded || version === 1) tx.afterCommit(() => log.info(facts, hasEnded ? 'a task ended' : 'a task began'));
  });
  const outbox = createOutbox({
    courier: createCourier({ tasks, directory, capabilities, feeds, ledger, leases, fees }),
    ledger,
    store,
    leases,
    log,
  });
  const accept = createIntake({ tasks, outbox, directory, capabilities, store, settings, fees });

  /** Starts serving one more party, which the directory must follow already. */
  async function follow(party: string): Promise<void> {
    if (feeds.has(party)) return;
    const projection = createProjection(party, tasks, capabilities, fees);
    const query = gatewayQuery(party, fees);
    feeds.set(party, await startFollower({ feed: TASK_FEED + party, query, projection, ledger, store, log }));
    await outbox.resume(party);
  }
  for (const party of options.parties) await follow(party);
  const caughtUp = () => [...feeds].flatMap(([party, feed]) => (feed.status().caughtUp ? party : []));
  // A restored store's unsent task may be on the ledger.
  const primed = () => [...feeds].flatMap(([party, feed]) => (feed.primed() ? party : []));
  const stopping = new AbortController();
  const sweep = (work: () => Promise<void>) =>
    repeat(SWEEP_MS, work, (err) => log.warn({ err }, 'old tasks could not be seen to, and will be again'));
  const { retentionDays: days } = settings;
  const sweeps = [
    fees && startSweeper({ outbox, parties: caughtUp, store, log }),
    sweep(() => endOverdue(store, tasks, outbox, primed())),
    days === undefined
      ? undefined
      : sweep(async () => {
          for (const party of caughtUp()) await deleteOld(store, tasks, party, days, stopping.signal);
        }),
  ];

  /** Until a new store has read the ledger's history, it would take a retry for a new task. */
  function assertPrimed({ consumer }: Scope): void {
    if (feeds.get(consumer)?.primed() && directory.feeds.get(consumer)?.primed()) return;
    throw new CantonA2AError('unavailable', 'The gateway is still reading the ledger. Try again shortly.');
  }

  async function get(scope: Scope, id: string): Promise<GatewayTask> {
    assertPrimed(scope);
    return within(scope, id, await tasks.read(id));
  }

  /** Resolves to the task as it then stands, whether or not the work changed it. */
  function edit(scope: Scope, id: string, work: (tx: Tx, task: GatewayTask) => Promise<void>): Promise<GatewayTask> {
    assertPrimed(scope);
    return store.write(async (tx) => {
      const task = within(scope, id, await tasks.get(tx.db, id));
      assertSkill(task.skill, scope);
      await work(tx, task);
      return task;
    });
  }

  /** Resolves to the first state of the task that is `done`, or else to the last before the signal fired. */
  async function until(from: GatewayTask, done: (task: GatewayTask) => boolean, signal: AbortSignal) {
    let latest = from;
    if (done(latest)) return latest;
    for await (const { task } of tasks.watch(from.id, signal)) {
      latest = task;
      if (done(task)) break;
    }
    return latest;
  }

  async function briefly(from: GatewayTask, done: (task: GatewayTask) => boolean, signal: AbortSignal) {
    const impatience = new AbortController();
    const timer = setTimeout(() => impatience.abort(), PATIENCE_MS);
    return until(from, done, AbortSignal.any([signal, impatience.signal])).finally(() => clearTimeout(timer));
  }

  async function cancel(scope: Scope, id: string, signal: AbortSignal): Promise<GatewayTask> {
    const asked = await edit(scope, id, async (tx, task) => {
      if (task.stage === 'closed' || task.cancel === 'queued' || task.cancel === 'asked') return;
      const isUnsent = task.stage === 'queued' && (await outbox.withdraw(tx, laneOf(task), id));
      if (isUnsent) return tasks.apply(tx, task, { kind: 'unsent' });
      task.cancel = 'queued';
      await outbox.add(tx, laneOf(task), { subject: id, intent: { kind: 'cancel' } });
      await tasks.save(tx, task);
    });
    const isDecided = ({ stage, cancel }: GatewayTask) => stage === 'closed' || cancel === 'refused';
    const task = await briefly(asked, isDecided, signal);
    const { state } = statusOf(task);
    if (state === State.canceled || !isDecided(task)) return task;
    const why = task.stage === 'closed' ? `it has ended as ${state}` : 'the agent or the ledger would not stop it';
    throw new CantonA2AError('conflict', `Task ${id} cannot be cancelled: ${why}.`);
  }

  /** `pending` says that the ledger has not answered yet. The write stays queued. */
  async function attest(
    scope: Scope,
    id: string,
    intent: Intent & { kind: 'confirm' | 'dispute' },
    signal: AbortSignal,
  ) {
    const isDone = ({ record, dispute }: GatewayTask) =>
      intent.kind === 'confirm' ? Boolean(record?.attested) : dispute?.by === scope.consumer;
    const obstacle = ({ record, dispute, contract }: GatewayTask) =>
      (!record && 'it has no Service Record') ||
      (dispute && 'its record is disputed already') ||
      (!contract && 'its record has been archived');
    const asked = await edit(scope, id, async (tx, task) => {
      if (!isDone(task) && !obstacle(task)) await outbox.add(tx, laneOf(task), { subject: id, intent });
    });
    const problem = (task: GatewayTask) =>
      obstacle(task) || task.timeline.slice(asked.timeline.length).find(({ kind }) => kind === 'refused')?.detail;
    const task = await briefly(asked, (now) => isDone(now) || Boolean(problem(now)), signal);
    if (isDone(task) || !problem(task)) return { task, pending: !isDone(task) };
    throw new CantonA2AError('conflict', `Cannot ${intent.kind} task ${id}: ${problem(task)}.`);
  }

  return {
    feeds,
    follow,
    get,
    cancel,
    attest,
    backlog: () => outbox.depth(),
    list(filter: TaskFilter) {
      for (const consumer of filter.consumer ? [filter.consumer] : feeds.keys()) assertPrimed({ consumer });
      return listTasks(store.db, filter);
    },
    watch: tasks.watch,
    send(scope: AgentScope, request: SendRequest): Promise<Accepted> {
      assertPrimed(scope);
      return accept(scope, request);
    },
    /** Waits until the task ends or needs its caller. */
    async answer({ task: from, turnKey }: Accepted, signal: AbortSignal): Promise<GatewayTask> {
      const isRefused = ({ turns }: GatewayTask) => turns.some((t) => t.key === turnKey && t.fate === 'undelivered');
      const isDue = (task: GatewayTask) => task.stage === 'closed' || isInterrupted(statusOf(task).state);
      const task = await until(from, (now) => isDue(now) || isRefused(now), signal);
      if (!isRefused(task) || task.mayHaveRun) return task;
      throw new CantonA2AError(
        'conflict',
        `The agent did not take the message. Task ${task.id} is ${statusOf(task).state}.`,
      );
    },
    /** For what the ledger has no say in. */
    amend: (scope: Scope, id: string, change: (task: GatewayTask) => void) =>
      edit(scope, id, async (tx, task) => {
        change(task);
        await tasks.save(tx, task);
      }),
    async stop(): Promise<void> {
      stopping.abort();
      await Promise.all([
        ...sweeps.map((stop) => stop?.()),
        outbox.stop(),
        ...[...feeds.values()].map((feed) => feed.stop()),
      ]);
    },
  };
}
