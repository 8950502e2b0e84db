/** Health and metrics. They need no credentials, so they name no party and no agent. */
import { Router } from 'express';
import { Gauge, Registry } from 'prom-client';
import type { FeedStatus } from '../bridge/follower.js';
import { sendJson } from '../util/serve.js';

export interface Vitals {
  feeds(): FeedStatus[];
  /** Writes that wait for the ledger. */
  outbox(): number;
  jobs(): { running: number; waiting: number }[];
}

export function operationRoutes(vitals: Vitals): Router {
  const registry = new Registry();
  const behind = () => vitals.feeds().filter((feed) => !feed.caughtUp).length;
  const jobs = (state: 'running' | 'waiting') => vitals.jobs().reduce((sum, agent) => sum + agent[state], 0);
  const gauges: [string, string, () => number][] = [
    ['feeds_behind', 'Ledger feeds that are not caught up.', behind],
    [
      'feeds_with_gaps',
      'Ledger feeds that missed pruned history.',
      () => vitals.feeds().filter((feed) => feed.gap).length,
    ],
    ['outbox_depth', 'Writes that wait for the ledger.', vitals.outbox],
    ['jobs_running', 'Requests that an agent is working on.', () => jobs('running')],
    ['jobs_waiting', 'Requests that wait for a busy agent.', () => jobs('waiting')],
  ];
  for (const [name, help, read] of gauges) {
    const gauge: Gauge = new Gauge({
      name: `canton_a2a_${name}`,
      help,
      registers: [registry],
      collect: () => gauge.set(read()),
    });
  }

  return Router()
    .get('/healthz', (_request, response) => sendJson(response, { status: 'ok' }))
    .get('/readyz', (_request, response) => {
      const feedsBehind = behind();
      sendJson(response.status(feedsBehind ? 503 : 200), {
        status: feedsBehind ? 'catching-up' : 'ready',
        feedsBehind,
      });
    })
    .get('/metrics', async (_request, response) => {
      response.type(registry.contentType).send(await registry.metrics());
    });
}
