/** Each check of the fault harness can fail: it is given a sound history with one thing changed. */
import { expect, it } from 'vitest';
import { INVARIANTS, newHistory, violationsOf } from './invariants.js';

/** Adds a task that went well, and returns what each source says of it. */
function add(history, name, { began = 0, ...fields } = {}) {
  const { consumer = 'a', agentId = 'general', amount = 0 } = fields;
  const final = { state: 'COMPLETED', era: 0, mayHaveRun: false, recordId: `record-${name}`, answer: name };
  const seen = ['SUBMITTED', 'COMPLETED'].map((state) => ({ state, era: 0 }));
  const task = { name, consumer, agentId, work: 'quick', id: name, ids: new Set([name]), seen, final, ...fields };
  const request = { name, seenBy: consumer, consumer, agentId, day: '2030-01-31', era: 0, amount };
  const record = { name, id: final.recordId, state: 'COMPLETED', mayHaveRun: false };
  const run = { name, turn: 1, agentId, contextId: name, began, ended: began + 10 };
  history.tasks.push(task);
  history.requests.push(request);
  history.records.push(record);
  history.runs.push(run);
  return { task, final, request, record, run };
}

const PAYMENT = { agentId: 'payments', budgeted: true, amount: 100 };

/** It stands at each limit. `plain` is the last task of every list. */
function soundHistory() {
  const history = newHistory({ requestsPerDay: 1, spendingPerDay: 100, amountPerRequest: 1000, concurrency: 2 });
  add(history, 'scarce', { agentId: 'scarce' });
  add(history, 'payment', PAYMENT);
  for (const began of [0, 5, 10]) add(history, `narrow-${began}`, { agentId: 'narrow', began });
  history.shown.a.add('a');
  history.afterReset.push({ name: 'worker-1', isReady: false, saysWhy: true });
  return { history, ...add(history, 'plain') };
}

function endAs({ task, final }, state, fields = {}) {
  task.seen[1] = { state, era: fields.era ?? 0 };
  Object.assign(final, { state, ...fields });
}

function keepOffLedger(of) {
  for (const source of ['requests', 'records', 'runs']) of.history[source].pop();
  of.final.recordId = undefined;
}

function withdraw(of) {
  of.history.records.pop();
  of.history.withdrawals.push({ name: 'plain', offset: 7 });
  of.final.recordId = undefined;
}

const DOCTORED = {
  'an acknowledged task ends': {
    'it is still working': (of) => endAs(of, 'WORKING'),
    'it is gone, and no database was lost': (of) => [keepOffLedger(of), endAs(of, 'MISSING')],
    'it went with a database, though it was on the ledger': (of) => endAs(of, 'MISSING', { era: 1 }),
  },
  'a task has one id and one end': {
    'a retry got another id': ({ task }) => task.ids.add('other'),
    'it failed first': ({ task }) => task.seen.unshift({ state: 'FAILED', era: 0 }),
    'it was rebuilt with another end': ({ task }) => task.seen.push({ state: 'FAILED', era: 1 }),
  },
  "a task's end is the ledger's": {
    'the record is a failure': ({ record }) => Object.assign(record, { state: 'FAILED', mayHaveRun: true }),
    'it names another record': ({ record }) => Object.assign(record, { id: 'other' }),
    'its request is open': ({ history }) => history.records.pop(),
    'its request was withdrawn': withdraw,
    'it is cancelled, and nobody asked': (of) => [keepOffLedger(of), endAs(of, 'CANCELED')],
  },
  'one request and at most one record': {
    'two requests': ({ history, request }) => [
      history.requests.push(request),
      history.withdrawals.push({ name: 'plain', offset: 7 }),
    ],
    'two records': ({ history, record }) => history.records.push(record),
  },
  'the agent runs a message at most once': {
    'it ran twice': ({ history, run }) => history.runs.push(run),
    'it ran with no request': (of) => [
      keepOffLedger(of),
      endAs(of, 'CANCELED', { mayHaveRun: true }),
      Object.assign(of.task, { cancels: true }),
      of.history.runs.push(of.run),
    ],
  },
  'no end hides work': {
    'the task denies it': (of) => [withdraw(of), endAs(of, 'CANCELED')],
    'the record denies it': (of) => [
      endAs(of, 'FAILED', { mayHaveRun: true }),
      Object.assign(of.record, { state: 'FAILED' }),
    ],
  },
  "a completed task has the agent's whole answer": {
    'a part is missing': ({ final }) => Object.assign(final, { answer: 'pla' }),
    'it never ran': ({ history }) => history.runs.pop(),
  },
  'a task is turned down only on its own grounds': {
    "it has a neighbour's": ({ task }) => Object.assign(task, { rejection: 'maxAmountPerRequest: over' }),
    'its agent is called missing': ({ task }) => Object.assign(task, { refusal: 'There is no such agent.' }),
  },
  maxRequestsPerDay: { 'one more': ({ history }) => add(history, 'more', { agentId: 'scarce' }) },
  spending: { 'a dollar more': ({ history }) => add(history, 'more', { ...PAYMENT, amount: 1 }) },
  concurrency: { 'one more': ({ history }) => add(history, 'more', { agentId: 'narrow', began: 9 }) },
  "no party sees another's data": {
    'in a reply': ({ history }) => history.shown.b.add('a'),
    'on the ledger': ({ request }) => Object.assign(request, { seenBy: 'b' }),
    "in the agent's context": ({ history, run }) =>
      Object.assign(run, { contextId: add(history, 'theirs', { consumer: 'b' }).run.contextId }),
  },
  'after a reset, no replica is ready and each says why': {
    'one is ready': ({ history }) => Object.assign(history.afterReset[0], { isReady: true }),
    'one is silent': ({ history }) => Object.assign(history.afterReset[0], { saysWhy: false }),
  },
};

const ALLOWED = {
  'nothing went wrong': () => {},
  'a task that never reached the ledger went with a database': (of) => [
    keepOffLedger(of),
    endAs(of, 'MISSING', { era: 1 }),
  ],
  'a withdrawal was pruned before it was read': (of) => [
    withdraw(of),
    endAs(of, 'FAILED', { mayHaveRun: true }),
    Object.assign(of.history, { prunedUpTo: 7 }),
  ],
  'a new database has a new budget': ({ history }) => Object.assign(add(history, 'more', PAYMENT).request, { era: 1 }),
};

function violationsAfter(change) {
  const parts = soundHistory();
  change(parts);
  return violationsOf(parts.history);
}

it.each(Object.entries(ALLOWED))('finds nothing where %s', (_how, change) => {
  expect(violationsAfter(change)).toEqual({});
});

const doctored = Object.keys(INVARIANTS).flatMap((invariant) =>
  Object.entries(DOCTORED[invariant]).map(([how, change]) => [invariant, how, change]),
);

it.each(doctored)('"%s" alone fails: %s', (invariant, _how, change) => {
  expect(Object.keys(violationsAfter(change))).toEqual([invariant]);
});
