/** One run: callers keep working while faults strike, everything settles, and the history is checked. */
import { setMaxListeners } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCleanup } from '../../src/cli/resources.js';
import { createClients } from './clients.js';
import { startCluster } from './cluster.js';
import { faultsOf } from './faults.js';
import { casesOf, groupBy, newHistory, violationsOf } from './invariants.js';
import { PATIENCE_MS } from './patience.js';
import { limitsFor, planTask } from './plan.js';
import { randomOf } from './random.js';
import { resetLedger } from './reset.js';
import { startWitness } from './witness.js';

/** Faults overlap, up to this many. */
const INJECTORS = 2;
const RESET = 'the ledger is reset';

const tally = (items, keyOf) =>
  Object.fromEntries([...groupBy(items, keyOf)].map(([key, group]) => [key, group.length]).sort());

/** Does what docs/deployment.md tells an operator to do with held requests. */
async function declineHeld({ roles, adminToken }, signal) {
  const headers = { authorization: `Bearer ${adminToken}` };
  const admin = async ({ url }, path, method = 'GET') =>
    (await fetch(`${url()}/v1/admin/jobs${path}`, { method, headers, signal })).json();
  async function round(worker) {
    for (const { id, phase } of (await admin(worker, '')).jobs) {
      if (phase === 'held' || phase === 'done')
        await admin(worker, `/${id}/${phase === 'held' ? 'decline' : 'dismiss'}`, 'POST');
    }
  }
  for (let turn = 0; !signal.aborted; turn++) {
    await round(roles.worker[turn % roles.worker.length]).catch(() => {});
    await sleep(300);
  }
}

function endOf({ id, refusal, final, seen }) {
  if (!id) return refusal ? 'refused at once' : 'caller vanished first';
  if (final.state !== 'MISSING') return final.state;
  return `${seen.findLast(({ state }) => state !== 'MISSING').state}, then lost with a database`;
}

function summaryOf(history) {
  const cases = casesOf(history);
  const reasonOf = ({ final, rejection, refusal }) => final?.reason ?? rejection ?? refusal ?? '';
  const unknown = cases.filter((task) => reasonOf(task).startsWith('Outcome unknown'));
  return {
    tasks: cases.length,
    ends: tally(cases, endOf),
    reasons: tally(cases.filter(reasonOf), (task) => reasonOf(task).slice(0, 70)),
    outcomeUnknown: { tasks: unknown.length, ran: unknown.filter(({ runs }) => runs.length > 0).length },
    ledger: {
      requests: history.requests.length,
      records: history.records.length,
      withdrawals: history.withdrawals.length,
    },
    runs: history.runs.length,
  };
}

/**
 * Runs at least `tasks` tasks and `faults` faults, by default one of each kind. `only` is a pattern for their names.
 * The report's `folder` is kept if there are `violations`.
 */
export async function runFaults(options) {
  const { seed, tasks, databaseUrl, callers = 16, only = '', commands = {} } = options;
  const { replicas = databaseUrl ? 2 : 1, say = (_line) => {} } = options;
  const began = Date.now();
  const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-faults-'));
  const history = newHistory(limitsFor(tasks));
  const cleanup = createCleanup();
  const ending = new AbortController();
  const { signal } = ending;
  setMaxListeners(0, signal);
  const struck = [];
  const problems = {};

  /** Resolves to whether the work ended in time. */
  async function inTime(work) {
    const timer = new AbortController();
    const late = sleep(PATIENCE_MS, false, { signal: timer.signal }).catch(() => false);
    return Promise.race([work.then(() => true), late]).finally(() => timer.abort());
  }

  try {
    const cluster = await startCluster({ folder, databaseUrl, replicas, history, defer: cleanup.add });
    const witness = await startWitness(cluster.consumers, history);
    const clients = createClients({ seed, cluster, history, signal });
    cleanup.add(witness.stop);
    cleanup.add(clients.close);
    const operating = declineHeld(cluster, signal);
    cleanup.add(() => Promise.all([ending.abort(), operating]));

    const unfinished = new Set();
    let planned = 0;
    async function begin(kind?) {
      const beginning = clients.begin(planTask(seed, planned++, kind));
      const done = beginning.then((task) => task.done).then(() => unfinished.delete(done));
      unfinished.add(done);
      await beginning;
      return { done };
    }

    const kinds = faultsOf({ cluster, witness, history, begin, hasReplicas: Boolean(databaseUrl), commands });
    const names = Object.keys(kinds).filter((name) => RegExp(only).test(name));
    const count = options.faults ?? names.length;
    const rounds = Array.from({ length: Math.ceil(count / names.length) }, (_, round) => round);
    const schedule = rounds.flatMap((round) => randomOf(seed, 'round', round).shuffle(names)).slice(0, count);
    const queue = schedule.entries();
    let isLoading = true;

    async function reachTask(number) {
      for (let [last, since] = [planned, Date.now()]; planned < number; await sleep(20)) {
        if (planned > last) [last, since] = [planned, Date.now()];
        if (Date.now() - since > PATIENCE_MS) throw new Error('No caller gets an answer.');
      }
    }

    async function inject() {
      for (const [index, name] of queue) {
        // Each fault waits for new work, so that faults cannot use up a run by keeping the callers out.
        await reachTask(Math.max(planned + 2, ((index + 1) * tasks) / (count + 1)));
        say(`fault ${index + 1} of ${count}, at task ${planned}: ${name}`);
        const fault = { name, began: Date.now() };
        if (!(await inTime(kinds[name](randomOf(seed, 'fault', index))))) throw new Error(`Did not strike: ${name}.`);
        struck.push({ ...fault, ended: Date.now() });
      }
    }

    async function keepCalling() {
      while (isLoading) await (await begin()).done;
    }

    for (let caller = 0; caller < callers; caller++) keepCalling();
    await Promise.all([...Array.from({ length: INJECTORS }, inject), reachTask(tasks)]).catch((error) => {
      problems['the run goes on'] = [error.stack];
    });
    isLoading = false;
    // Whatever struck last, new work must get through, and each store then has a past that a reset can contradict.
    begin({ work: 'quick' });

    async function settle() {
      await Promise.all(unfinished);
      // A caller that vanished left work behind.
      do await sleep(500).then(witness.sync);
      while (witness.open.size > 0 && !signal.aborted);
    }
    await inTime(settle());
    const acknowledged = history.tasks.filter(({ id }) => id);
    for (const task of acknowledged) task.final = { state: 'UNANSWERED' };
    const unread = acknowledged.values();
    async function read() {
      for (const task of unread) task.final = await clients.look(task);
    }
    await inTime(Promise.all(Array.from({ length: 4 }, read)));
    await witness.sync();
    await witness.stop();

    const crashes = Object.fromEntries(cluster.all.map((replica) => [replica.name, replica.crashes()]));
    const summary = summaryOf(history);
    if (cluster.ledgers.reset && RegExp(only).test(RESET)) {
      say(RESET);
      await resetLedger({ cluster, clients, history, regrows: seed % 2 === 1 });
      struck.push({ name: RESET });
    }
    await cleanup.run();

    const violations = { ...problems, ...violationsOf(history) };
    const isSound = Object.keys(violations).length === 0;
    if (isSound && !options.keep) rmSync(folder, { recursive: true });
    else writeFileSync(join(folder, 'history.json'), JSON.stringify({ struck, cases: casesOf(history) }));
    const seconds = Math.round((Date.now() - began) / 1000);
    const faults = tally(struck, ({ name }) => name);
    return { seed, seconds, ...summary, faultCount: struck.length, faults, crashes, violations, folder };
  } finally {
    await cleanup.run();
  }
}
