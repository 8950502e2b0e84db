/** The agents, their limits, and what each task of a run asks for. All of it follows from the seed. */
import { randomOf } from './random.js';

export const CONSUMERS = ['a', 'b'];
const PAYMENT = 100;

/** Low enough that a run of this many tasks meets each of them. */
export const limitsFor = (tasks) => ({
  requestsPerDay: Math.ceil(tasks / 100),
  spendingPerDay: PAYMENT * Math.ceil(tasks / 400),
  amountPerRequest: 10 * PAYMENT,
  concurrency: 2,
});

/** By agent id: its `terms` on the ledger, and its `settings` in the worker. */
export const agentsWith = (limits) => ({
  general: {},
  narrow: { settings: { concurrency: limits.concurrency } },
  scarce: { consumers: ['a'], terms: { maxRequestsPerDay: String(limits.requestsPerDay) } },
  payments: {
    terms: { capabilities: ['settlement'], cap: { amount: String(limits.amountPerRequest), currency: 'USD' } },
  },
  fickle: {},
});

export const nameOf = (consumer, messageId) => `secret-${consumer}-${messageId}`;
export const consumersNamedIn = (text) => CONSUMERS.filter((id) => text.includes(nameOf(id, '')));

const MIX = [
  [8, { work: 'quick' }],
  [1, { work: 'quick', contextId: 'shared' }],
  [2, { work: 'slow' }],
  [2, { work: 'stream' }],
  [2, { work: 'ask' }],
  [1, { work: 'fail' }],
  [2, { work: 'slow', cancels: true }],
  [2, { work: 'slow', agentId: 'narrow' }],
  [2, { work: 'quick', agentId: 'scarce' }],
  [1, { work: 'slow', agentId: 'fickle' }],
  [1, { work: 'pay', agentId: 'payments', amount: PAYMENT }],
  [2, { work: 'pay', agentId: 'payments', amount: PAYMENT, budgeted: true }],
].flatMap(([weight, kind]) => Array(weight).fill(kind));

/** The two consumers use the same message ids, and must not meet in them. */
export function planTask(seed, number, kind?) {
  const random = randomOf(seed, 'task', number);
  const consumer = CONSUMERS[number % CONSUMERS.length];
  const messageId = `m${Math.floor(number / CONSUMERS.length)}`;
  return {
    name: nameOf(consumer, messageId),
    consumer,
    messageId,
    agentId: 'general',
    ms: 20 + random.below(300),
    manner: random.pick(['blocking', 'polling', 'streaming']),
    sendsTwice: random.below(5) === 0,
    pries: random.below(10) === 0,
    /** What it does if the gateway has lost its task. */
    startsOver: random.below(2) === 0,
    ...(kind ?? random.pick(MIX)),
  };
}
