import type { Logger } from 'pino';
import type { Access } from '../../access/access.js';
import type { Routes } from '../../api/app.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import type { Follower } from '../../bridge/follower.js';
import type { Ledger } from '../../ledger/ledger.js';
import { type Leases, openLeases } from '../../store/leases.js';
import { lockStore } from '../../store/lock.js';
import type { Store } from '../../store/store.js';
import type { CantonA2AError } from '../../util/errors.js';
import type { Config } from '../config.js';
import { type Cleanup, dataFile } from '../resources.js';
import { openNamedStore, type StoreName } from '../stores.js';

/** What every role is started with. It adds its own routes and its own cleanup. */
export interface Host {
  config: Config;
  capabilities: Capabilities;
  access: Access;
  ledger: Ledger;
  log: Logger;
  routes: Routes;
  cleanup: Cleanup;
  /** Fires when the server begins to stop. */
  stopping: AbortSignal;
  /** A store no longer fits what this process remembers, so it must stop. */
  onLost?(error: CantonA2AError): void;
  /** Where callers reach this network's routes. */
  url: string;
  grpcUrl?: string;
}

export interface RunningRole {
  feeds(): Follower[];
  /** The one feed of each party that the role writes as. */
  writerFeeds?(): Follower[];
  backlog(): number;
  store?: Store;
  jobs?(): { running: number; waiting: number }[];
}

/** Opens a store for as long as the server runs. */
export async function takeStore(
  host: Pick<Host, 'config' | 'cleanup' | 'log' | 'onLost'>,
  name: StoreName,
): Promise<Store> {
  const { config, cleanup } = host;
  if (!config.database) cleanup.add(lockStore(dataFile(config.dataDir, `${name}.db`)));
  const store = await openNamedStore(host, name);
  cleanup.add(() => store.close());
  return store;
}

export async function takeLeases({ cleanup, log }: Host, store: Store): Promise<Leases> {
  const leases = await openLeases(store, log);
  cleanup.add(leases.close);
  return leases;
}
