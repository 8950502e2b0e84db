import type { Logger } from 'pino';
import type { Access } from '../../access/access.js';
import type { Routes } from '../../api/app.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import type { Follower } from '../../bridge/follower.js';
import type { Ledger } from '../../ledger/ledger.js';
import { lockStore } from '../../store/lock.js';
import { openStore, type Store } from '../../store/store.js';
import type { Config } from '../config.js';
import { type Cleanup, dataFile } from '../resources.js';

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
  /** Where callers reach this network's routes. */
  url: string;
  grpcUrl?: string;
}

export interface RunningRole {
  feeds(): Follower[];
  backlog(): number;
  jobs?(): { running: number; waiting: number }[];
}

export const WORKER_STORE = 'worker.db';
export const GATEWAY_STORE = 'gateway.db';

export async function takeStore({ config, cleanup }: Pick<Host, 'config' | 'cleanup'>, name: string): Promise<Store> {
  const file = dataFile(config.dataDir, name);
  cleanup.add(lockStore(file));
  const store = await openStore(file);
  cleanup.add(() => store.close());
  return store;
}
