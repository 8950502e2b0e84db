/** Starts the roles of one network. It shares no connection, store or queue with another. */
import { Router } from 'express';
import type { GuardOptions } from '../a2a/outbound/guard.js';
import { access } from '../access/access.js';
import type { Routes } from '../api/app.js';
import { openApiHandler } from '../registry/openapi.js';
import { connectLedger } from './resources.js';
import { startLedgerRoutes } from './roles/reading.js';
import type { Host, RunningRole } from './roles/role.js';

export type Network = Awaited<ReturnType<typeof startNetwork>>;

export async function startNetwork(
  given: Omit<Host, 'ledger' | 'routes' | 'access'>,
  resolve?: GuardOptions['resolve'],
) {
  const { config, cleanup, url } = given;
  const ledger = connectLedger(config);
  cleanup.add(() => ledger.close());
  const routes: Routes = { hot: [], routers: [] };
  const host = { ...given, ledger, routes, access };

  // Each side's code is loaded only where it runs.
  const isConsumer = config.registry || config.gateway;
  const consumer = isConsumer && (await (await import('./roles/consumer.js')).startConsumerRoles(host, resolve));
  const provider =
    config.worker && (await (await import('./roles/provider.js')).startProviderRole(host, config.worker));
  const roles = [consumer, provider, await startLedgerRoutes(host)].filter((role): role is RunningRole =>
    Boolean(role),
  );
  if (!config.registry) routes.routers.push(Router().get('/openapi.json', openApiHandler(url)));
  return { name: config.ledger.network, routes, roles, consumer };
}
