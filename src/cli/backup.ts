/** Copies a data folder while its server runs, and tells stores that they were restored. */
import { copyFileSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { sql } from 'kysely';
import { markRestored } from '../store/epochs.js';
import { lockStore } from '../store/lock.js';
import { openStore } from '../store/sqlite.js';
import type { Store } from '../store/store.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { type Config, networkConfigs } from './config.js';
import { openNamedStore, STORE_NAMES, type StoreName, storeFile } from './stores.js';

const mark = (store: Store) => store.write(({ db }) => markRestored(db)).finally(() => store.close());

/** The copy says that it is one, so that a server which opens it takes nothing in it for the latest word. */
async function copyStore(from: string, to: string): Promise<void> {
  const store = await openStore(from);
  await sql`vacuum into ${to}`.execute(store.db).finally(() => store.close());
  await mark(await openStore(to));
}

/** Resolves to the files that it wrote. The folder appears only once it is whole. */
export async function backUp(config: Config, folder: string): Promise<string[]> {
  if (config.database) throw new CantonA2AError('invalid', 'The stores are in PostgreSQL. Back them up with pg_dump.');
  if (existsSync(folder)) throw new CantonA2AError('conflict', `${folder} exists already. Name a new folder.`);
  const files = networkConfigs(config).flatMap((network) => {
    const names = existsSync(network.dataDir) ? readdirSync(network.dataDir) : [];
    const keys = names.filter((name) => name.endsWith('.pem')).map((name) => join(network.dataDir, name));
    return [...STORE_NAMES.map((name) => storeFile(network, name)).filter(existsSync), ...keys];
  });
  if (files.length === 0) throw new CantonA2AError('not-found', `${config.dataDir} holds no store.`);

  const partial = `${folder}.partial-${process.pid}`;
  try {
    for (const file of files) {
      const copy = join(partial, relative(config.dataDir, file));
      mkdirSync(join(copy, '..'), { recursive: true, mode: 0o700 });
      await (file.endsWith('.db') ? copyStore(file, copy) : copyFileSync(file, copy));
    }
    renameSync(partial, folder);
  } catch (error) {
    rmSync(partial, { recursive: true, force: true });
    throw new CantonA2AError('unavailable', `Cannot write the backup to ${folder}: ${messageOf(error)}`);
  }
  return files.map((file) => join(folder, relative(config.dataDir, file)));
}

/** For a store that went back in time in a way that it cannot see. Resolves to the stores that were told. */
export async function declareRestored(whole: Config): Promise<{ network: string; store: StoreName }[]> {
  const told = [];
  for (const config of networkConfigs(whole)) {
    const runs = { gateway: config.gateway ?? config.registry, worker: config.worker };
    for (const store of (['gateway', 'worker'] as const).filter((name) => runs[name])) {
      if (!config.database && !existsSync(storeFile(config, store))) continue;
      const unlock = config.database ? undefined : lockStore(storeFile(config, store));
      try {
        await mark(await openNamedStore({ config }, store));
        // Opening it does the recovery, and so stops any replica that still runs.
        await (await openNamedStore({ config }, store)).close();
      } finally {
        unlock?.();
      }
      told.push({ network: config.ledger.network, store });
    }
  }
  if (told.length === 0)
    throw new CantonA2AError('not-found', `${whole.dataDir} holds no store of a gateway or worker.`);
  return told;
}
