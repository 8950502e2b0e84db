/** Health and metrics. They need no credentials, so they name no party and no agent. */
import { Router } from 'express';
import { Gauge, Registry } from 'prom-client';
import type { FeedStatus } from '../bridge/follower.js';
import { sendJson } from '../util/serve.js';

export interface Vitals {
  network: string;
  feeds(): FeedStatus[];
  /** Writes that wait for the ledger. */
  outbox(): number;
  jobs(): { running: number; waiting: number }[];
}

const behind = (vitals: Vitals) => vitals.feeds().filter((feed) => !feed.caughtUp).length;
const jobs = (state: 'running' | 'waiting') => (vitals: Vitals) =>
  vitals.jobs().reduce((sum, agent) => sum + agent[state], 0);

const GAUGES: [string, string, (vitals: Vitals) => number][] = [
  ['feeds_behind', 'Ledger feeds that are not caught up.', behind],
  [
    'feeds_with_gaps',
    'Ledger feeds that missed pruned history.',
    (vitals) => vitals.feeds().filter((feed) => feed.gap).length,
  ],
  ['outbox_depth', 'Writes that wait for the ledger.', (vitals) => vitals.outbox()],
  ['jobs_running', 'Requests that an agent is working on.', jobs('running')],
  ['jobs_waiting', 'Requests that wait for a busy agent.', jobs('waiting')],
];

export function operationRoutes(networks: Vitals[]): Router {
  const registry = new Registry();
  for (const [name, help, read] of GAUGES) {
    const gauge: Gauge = new Gauge({
      name: `canton_a2a_${name}`,
      help,
      labelNames: ['network'],
      registers: [registry],
      collect() {
        for (const vitals of networks) gauge.set({ network: vitals.network }, read(vitals));
      },
    });
  }

  return Router()
    .get('/healthz', (_request, response) => sendJson(response, { status: 'ok' }))
    .get('/readyz', (_request, response) => {
      const lags = networks.map(behind);
      // A balancer that took the server out for one network would cut off the others.
      const isReady = lags.includes(0);
      sendJson(response.status(isReady ? 200 : 503), {
        status: isReady ? 'ready' : 'catching-up',
        feedsBehind: lags.reduce((sum, lag) => sum + lag, 0),
        networks: Object.fromEntries(
          networks.map(({ network }, index) => [network, lags[index] ? 'catching-up' : 'ready']),
        ),
      });
    })
    .get('/metrics', async (_request, response) => {
      response.type(registry.contentType).send(await registry.metrics());
    });
}
