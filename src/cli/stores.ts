/** Opens a configuration's stores: files in its data folder, or schemas in its database. */
import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { recover } from '../bridge/recovery.js';
import { keptValue } from '../store/epochs.js';
import { lockStore } from '../store/lock.js';
import { openStore } from '../store/sqlite.js';
import type { Db, Store, StoreOptions } from '../store/store.js';
import { CantonA2AError } from '../util/errors.js';
import type { Config } from './config.js';
import { dataFile } from './resources.js';
import { databaseUrlOf, readSecret } from './secrets.js';

export const STORE_NAMES = ['access', 'worker-access', 'gateway', 'worker', 'auditor'] as const;
export type StoreName = (typeof STORE_NAMES)[number];

interface Opening {
  config: Config;
  log?: Logger;
  /** The database has changed under the store, which fails from then on. */
  onLost?(error: CantonA2AError): void;
}

const MAX_SCHEMA_NAME = 63;

export const storeFile = ({ dataDir }: Config, name: StoreName): string => join(dataDir, `${name}.db`);

export function schemaOf(prefix: string, name: StoreName, network?: string): string {
  const schema = [prefix, name.replace('-', '_'), ...(network ? [network] : [])].join('_');
  if (schema.length <= MAX_SCHEMA_NAME) return schema;
  throw new CantonA2AError(
    'invalid',
    `The schema name ${schema} is too long. Shorten database.prefix or the network's name.`,
  );
}

/** A new schema takes over the file that the store had until then, so that turning the database on loses nothing. */
async function openShared({ config, onLost = () => {} }: Opening, name: StoreName, options: StoreOptions) {
  const database = config.database as NonNullable<Config['database']>;
  const { prefix, leaseSeconds } = database;
  const [{ openPostgresStore }, { copyStore }] = await Promise.all([
    import('../store/postgres/postgres.js'),
    import('../store/copy.js'),
  ]);
  const address = { url: databaseUrlOf(database), schema: schemaOf(prefix, name, config.furtherNetwork) };
  const open = (seed?: (db: Db) => Promise<void>) =>
    openPostgresStore({ ...address, ...options, leaseMs: Math.round(leaseSeconds * 1000), seed, onLost });
  const file = storeFile(config, name);
  if (!existsSync(file)) return open();

  const unlock = lockStore(file);
  let isMoved = false;
  try {
    const old = await openStore(file, options);
    async function seed(db: Db): Promise<void> {
      await copyStore(old.db, db);
      isMoved = true;
    }
    const store = await open(seed).finally(() => old.close());
    if (isMoved) renameSync(file, `${file}.moved`);
    if (isMoved) return store;
    await store.close();
    const problem = `${file} and the schema ${address.schema} each hold a store, and only one can be used.`;
    throw new CantonA2AError('conflict', `${problem} Move the file away, or drop the schema to have the file copied.`);
  } finally {
    unlock();
  }
}

/** It takes no lock, so a command may use it beside a server. */
export function openNamedStore(opening: Opening, name: StoreName): Promise<Store> {
  const { config, log } = opening;
  const options = {
    recover(db: Db) {
      log?.warn({ store: name }, 'the store was restored: check held requests, and keys that were revoked since');
      return recover(db);
    },
  };
  if (config.database) return openShared(opening, name, options);
  if (existsSync(`${storeFile(config, name)}.moved`) && !existsSync(storeFile(config, name))) {
    throw new CantonA2AError('conflict', `The stores of ${config.dataDir} were moved to a database. Set database.url.`);
  }
  return openStore(dataFile(config.dataDir, `${name}.db`), options);
}

/** A key that we make ourselves. Replicas must all use the same, so theirs is in the store. */
export async function ownKey({ dataDir }: Config, store: Store, name: string, make: () => string): Promise<string> {
  const file = join(dataDir, name);
  const read = () => readSecret({ file }, name);
  if (store.shared) return store.write(({ db }) => keptValue(db, name, existsSync(file) ? read : make));
  if (!existsSync(file)) writeFileSync(dataFile(dataDir, name), make(), { mode: 0o600, flush: true });
  return read();
}
