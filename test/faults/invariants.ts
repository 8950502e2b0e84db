/**
 * What must hold of a run's history, which has three sources that do not depend on each other:
 * - the callers: `tasks`, each with the states that it was `seen` in and its `final` view, and whose data each was `shown`;
 * - the ledger: `requests`, `records`, and `withdrawals` by the standard's Cancel;
 * - the agents: `runs`.
 * An `era` counts the times that the gateways have lost their database.
 */
import { answerOf } from './upstream.js';

export const TERMINAL = ['COMPLETED', 'FAILED', 'CANCELED', 'REJECTED'];

export const newHistory = (limits) => ({
  limits,
  era: 0,
  prunedUpTo: 0,
  tasks: [],
  shown: { a: new Set(), b: new Set() },
  requests: [],
  records: [],
  withdrawals: [],
  runs: [],
  afterReset: [],
});

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

/** Each task, with all that the ledger and the agents know of it. */
export function casesOf(history) {
  const sources = ['requests', 'records', 'withdrawals', 'runs'].map((source) => ({
    source,
    byName: groupBy(history[source], ({ name }) => name),
  }));
  return history.tasks.map((task) => ({
    ...task,
    ...Object.fromEntries(sources.map(({ source, byName }) => [source, byName.get(task.name) ?? []])),
  }));
}

const each = (faultOf) => (cases, history) =>
  cases.flatMap((task) => {
    const fault = faultOf(task, history);
    return fault ? `${task.name} ${fault}` : [];
  });

const overLimit = (groups, limit, measure) =>
  [...groups].flatMap(([key, group]) => (measure(group) > limit ? `${key} has ${measure(group)}, over ${limit}` : []));

/** A withdrawn request leaves no contract, so once it is pruned the ledger cannot say how it ended. */
const isErased = ({ withdrawals }, { prunedUpTo }) => withdrawals.some(({ offset }) => offset <= prunedUpTo);

function mostAtOnce(runs) {
  const steps = runs.flatMap(({ began, ended }) => [
    [began, 1],
    [ended, -1],
  ]);
  let [now, most] = [0, 0];
  for (const [, step] of steps.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    now += step;
    most = Math.max(most, now);
  }
  return most;
}

/** Why the gateway or the ledger may turn this task down, as a pattern of its message. */
function groundsOf({ agentId, consumer, budgeted, amount }, { limits }) {
  if (budgeted) return /^spending_policy/;
  if (amount > limits.amountPerRequest) return /maxAmountPerRequest/;
  if (agentId === 'scarce') return consumer === 'a' ? /maxRequestsPerDay/ : /no such agent/;
  return agentId === 'fickle' ? /no such agent|retired/ : undefined;
}

export const INVARIANTS = {
  'an acknowledged task ends': each((task, history) => {
    const { id, final, requests, seen } = task;
    if (!id || TERMINAL.includes(final.state)) return undefined;
    const lastHeld = seen.findLast(({ state }) => state !== 'MISSING');
    const wentWithDatabase = lastHeld.era < final.era && (requests.length === 0 || isErased(task, history));
    return !(final.state === 'MISSING' && wentWithDatabase) && `is ${final.state}`;
  }),

  'a task has one id and one end': each((task, history) => {
    const { ids, seen, requests } = task;
    if (ids.size > 1) return `has ${ids.size} ids`;
    // What a lost database said of a task that had not reached the ledger is lost with it.
    const eraOf = ({ era }) => (era >= requests[0]?.era && !isErased(task, history) ? 'ledger' : era);
    const ends = groupBy(
      seen.filter(({ state }) => TERMINAL.includes(state)),
      eraOf,
    );
    const hasTwoEnds = [...ends.values()].some((group) => group.some(({ state }) => state !== group[0].state));
    return hasTwoEnds && `was ${seen.map(({ state }) => state)}`;
  }),

  "a task's end is the ledger's": each((task, history) => {
    const { final, requests, records, withdrawals, cancels } = task;
    const [record] = records;
    if (requests.length > records.length + withdrawals.length) return 'is still open on the ledger';
    if (!TERMINAL.includes(final?.state)) return undefined;
    const allowed = record
      ? [record.state]
      : requests.length > 0
        ? ['CANCELED', ...(isErased(task, history) ? ['FAILED'] : [])]
        : ['REJECTED', ...(cancels ? ['CANCELED'] : [])];
    if (!allowed.includes(final.state)) return `is ${final.state}, and by the ledger ${allowed.join(' or ')}`;
    return final.recordId !== record?.id && `names the record ${final.recordId}, and the ledger ${record?.id}`;
  }),

  'one request and at most one record': each(
    ({ requests, records }) =>
      (requests.length > 1 || records.length > requests.length) &&
      `has ${requests.length} requests and ${records.length} records`,
  ),

  'the agent runs a message at most once': each(({ runs, requests }) => {
    if (runs.length > 0 && requests.length === 0) return 'ran with no request';
    return new Set(runs.map(({ turn }) => turn)).size < runs.length && `ran as turns ${runs.map(({ turn }) => turn)}`;
  }),

  'no end hides work': each(({ runs, final, records }) => {
    const ends = [final, ...records].filter((end) => TERMINAL.includes(end?.state) && end.state !== 'COMPLETED');
    return runs.length > 0 && ends.some(({ mayHaveRun }) => !mayHaveRun) && `ran, and is ${ends[0].state} as if not`;
  }),

  "a completed task has the agent's whole answer": each((task) => {
    if (task.final?.state !== 'COMPLETED') return undefined;
    if (task.runs.length === 0) return 'never ran';
    return task.final.answer !== answerOf(task) && `has the answer "${task.final.answer}"`;
  }),

  'a task is turned down only on its own grounds': each((task, history) => {
    const reasons = [task.refusal, task.rejection].filter(Boolean);
    const stray = reasons.find((reason) => !groundsOf(task, history)?.test(reason));
    return stray && `was told: ${stray}`;
  }),

  maxRequestsPerDay: (_cases, { requests, limits }) =>
    overLimit(
      groupBy(
        requests.filter(({ agentId }) => agentId === 'scarce'),
        ({ consumer, day }) => `${consumer} on ${day}`,
      ),
      limits.requestsPerDay,
      (group) => group.length,
    ),

  /** A budget goes with the database that held it, and gets back what certainly did not run. */
  spending: (cases, { limits }) =>
    overLimit(
      groupBy(
        cases.flatMap(({ budgeted, runs, requests }) => (budgeted && runs.length > 0 ? requests : [])),
        ({ consumer, day, era }) => `${consumer} on ${day} in era ${era}`,
      ),
      limits.spendingPerDay,
      (group) => group.reduce((sum, { amount }) => sum + amount, 0),
    ),

  /** An agent goes on with a call that the worker has had to give up, so only those that it saw through count. */
  concurrency: (cases, { limits }) =>
    overLimit(
      groupBy(
        cases.flatMap(({ agentId, records, runs }) =>
          agentId === 'narrow' && records[0]?.state === 'COMPLETED' ? runs : [],
        ),
        ({ agentId }) => agentId,
      ),
      limits.concurrency,
      mostAtOnce,
    ),

  "no party sees another's data": (cases, { shown, requests }) => [
    ...Object.entries(shown).flatMap(([id, all]) =>
      [...all].flatMap((of) => (of === id ? [] : `${id} was shown ${of}`)),
    ),
    ...requests.flatMap(({ name, seenBy, consumer }) => (seenBy === consumer ? [] : `${name} is ${consumer}'s`)),
    ...overLimit(
      groupBy(
        cases.flatMap(({ consumer, runs }) => runs.map(({ contextId }) => ({ consumer, contextId }))),
        ({ contextId }) => `the agent's context ${contextId}`,
      ),
      1,
      (group) => new Set(group.map(({ consumer }) => consumer)).size,
    ),
  ],

  'after a reset, no replica is ready and each says why': (_cases, { afterReset }) =>
    afterReset.filter(({ isReady, saysWhy }) => isReady || !saysWhy).map((replica) => JSON.stringify(replica)),
};

/** By invariant, how it is broken. It is empty for a sound history. */
export function violationsOf(history) {
  const cases = casesOf(history);
  const found = Object.entries(INVARIANTS).map(([name, check]) => [name, check(cases, history)]);
  return Object.fromEntries(found.filter(([, faults]) => faults.length > 0));
}
