/** Gathers what the health and metrics routes say of one network. */
import type { Vitals } from '../api/operations.js';
import type { Network } from './network.js';

export const vitalsOf = ({ name, roles }: Network): Vitals => ({
  network: name,
  feeds: () => roles.flatMap((role) => role.feeds()).map((feed) => feed.status()),
  outbox: () => roles.reduce((sum, role) => sum + role.backlog(), 0),
  jobs: () => roles.flatMap((role) => role.jobs?.() ?? []),
});
