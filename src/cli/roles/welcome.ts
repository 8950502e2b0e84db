/** Keys and tokens bring parties that the configuration does not name. Each is followed from its first call. */
import type { Directory } from '../../bridge/directory.js';
import type { Gateway } from '../../bridge/gateway/gateway.js';
import { audienceOf, type Viewer } from '../../registry/catalog.js';
import type { Registry } from '../../registry/registry.js';
import { pause } from '../../util/backoff.js';

/** How long first calls wait for the party's history. After that they are told to try again. */
const PATIENCE_MS = 3000;

export function createWelcome({
  directory,
  registry,
  gateway,
}: {
  directory: Directory;
  registry?: Registry;
  gateway?: Gateway;
}) {
  const arrivals = new Map<string, Promise<void> | undefined>();
  let last: Promise<unknown> = Promise.resolve();

  /** One at a time, since two audiences may have one party. */
  function follow(viewer: Viewer): Promise<void> {
    const started = last.then(async () => {
      await directory.follow(viewer.party);
      await registry?.follow(viewer);
      await gateway?.follow(viewer.party);
    });
    last = started.catch(() => {});
    return started;
  }

  async function arrive(viewer: Viewer): Promise<void> {
    await follow(viewer);
    const feeds = [directory, gateway].flatMap((part) => part?.feeds.get(viewer.party) ?? []);
    const patience = new AbortController();
    await Promise.race([
      Promise.all(feeds.map((feed) => feed.primed() || feed.ready())),
      pause(PATIENCE_MS, patience.signal),
    ]);
    patience.abort();
  }

  return {
    follow,
    /** Nothing to wait for, once the caller's party is followed. */
    welcome(viewer: Viewer): Promise<void> | undefined {
      const audience = audienceOf(viewer);
      if (arrivals.has(audience)) return arrivals.get(audience);
      const arrival = arrive(viewer);
      arrivals.set(audience, arrival);
      arrival.then(
        () => arrivals.set(audience, undefined),
        () => arrivals.delete(audience),
      );
      return arrival;
    },
  };
}
