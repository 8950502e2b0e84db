/** Health, readiness and metrics. They need no credentials. */
import { Router } from 'express';
import { sendJson } from '../util/serve.js';
import { createMetrics, feedsBehind, type Vitals } from './metrics.js';

const stateOf = (vitals: Vitals) =>
  vitals.isDatabaseDown() ? 'no-database' : feedsBehind(vitals) > 0 ? 'catching-up' : 'ready';

export function operationRoutes(networks: Vitals[]): Router {
  const metrics = createMetrics(networks);
  return Router()
    .get('/healthz', (_request, response) => sendJson(response, { status: 'ok' }))
    .get('/readyz', (_request, response) => {
      const states = networks.map(stateOf);
      // A balancer that took the server out for one network would cut off the others.
      const status = states.includes('ready') ? 'ready' : states[0];
      sendJson(response.status(status === 'ready' ? 200 : 503), {
        status,
        feedsBehind: networks.reduce((sum, vitals) => sum + feedsBehind(vitals), 0),
        networks: Object.fromEntries(networks.map(({ network }, index) => [network, states[index]])),
      });
    })
    .get('/metrics', async (_request, response) => {
      response.type(metrics.contentType).send(await metrics.metrics());
    });
}
