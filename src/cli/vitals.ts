/** Gathers what the health and metrics routes say of one network. */
import type { Vitals } from '../api/metrics.js';
import { countByState } from '../bridge/gateway/listing.js';
import type { Network } from './network.js';

export const vitalsOf = ({ name, roles, consumer }: Network): Vitals => ({
  network: name,
  feeds: () => roles.flatMap((role) => role.feeds()).map((feed) => feed.status()),
  outbox: () => roles.reduce((sum, role) => sum + role.backlog(), 0),
  jobs: () => roles.flatMap((role) => role.jobs?.() ?? []),
  trafficCost: () =>
    roles.flatMap((role) => role.writerFeeds?.() ?? []).reduce((sum, feed) => sum + feed.status().trafficCost, 0),
  tasksByState: async () => (consumer ? countByState(consumer.store.db) : []),
  isDatabaseDown: () => roles.some(({ store }) => store?.shared?.problem() !== undefined),
});
