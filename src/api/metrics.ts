/** The Prometheus metrics. They need no credentials, so they name no party and no agent. */
import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { FeedStatus } from '../bridge/follower.js';

export interface Vitals {
  network: string;
  feeds(): FeedStatus[];
  /** Writes that wait for the ledger. */
  outbox(): number;
  jobs(): { running: number; waiting: number }[];
  /** What the participant paid for our transactions, in bytes. */
  trafficCost(): number;
  tasksByState(): Promise<{ state: string; tasks: number }[]>;
  isDatabaseDown(): boolean;
}

export const feedsBehind = (vitals: Vitals): number => vitals.feeds().filter((feed) => !feed.caughtUp).length;

const jobs = (state: 'running' | 'waiting') => (vitals: Vitals) =>
  vitals.jobs().reduce((sum, agent) => sum + agent[state], 0);

const GAUGES: [string, string, (vitals: Vitals) => number][] = [
  ['feeds_behind', 'Ledger feeds that are not caught up.', feedsBehind],
  ['feeds_with_gaps', 'Ledger feeds that missed pruned history.', (it) => it.feeds().filter(({ gap }) => gap).length],
  [
    'ledger_lag_seconds',
    'For the slowest feed: how long it has been behind, or else how late its last update was applied.',
    (it) => it.feeds().reduce((most, { lagMs }) => Math.max(most, lagMs), 0) / 1000,
  ],
  ['outbox_depth', 'Writes that wait for the ledger.', (it) => it.outbox()],
  ['jobs_running', 'Requests that an agent is working on.', jobs('running')],
  ['jobs_waiting', 'Requests that wait for a busy agent.', jobs('waiting')],
  ['database_down', '1 while the database cannot be reached.', (it) => Number(it.isDatabaseDown())],
];

/** The process's own figures are gathered once, however many servers it runs. */
let processMetrics: Registry | undefined;

export function createMetrics(networks: Vitals[]): Registry {
  if (!processMetrics) {
    processMetrics = new Registry();
    collectDefaultMetrics({ register: processMetrics });
  }
  const registry = Registry.merge([processMetrics]);
  const about = (name: string, help: string, ...labels: string[]) => ({
    name: `canton_a2a_${name}`,
    help,
    labelNames: ['network', ...labels],
    registers: [registry],
  });

  for (const [name, help, read] of GAUGES) {
    new Gauge({
      ...about(name, help),
      collect() {
        for (const vitals of networks) this.set({ network: vitals.network }, read(vitals));
      },
    });
  }
  new Counter({
    ...about('traffic_cost_bytes_total', 'Synchronizer traffic that our transactions cost.'),
    collect() {
      this.reset();
      for (const { network, trafficCost } of networks) this.inc({ network }, trafficCost());
    },
  });
  new Gauge({
    ...about('tasks', 'Stored tasks.', 'state'),
    async collect() {
      this.reset();
      for (const { network, tasksByState, isDatabaseDown } of networks) {
        // The other figures matter most when this one cannot be had.
        const counts = isDatabaseDown() ? [] : await tasksByState().catch(() => []);
        for (const { state, tasks } of counts) this.set({ network, state }, tasks);
      }
    },
  });
  return registry;
}
