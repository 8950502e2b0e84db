/** Looks at a network's stores. Opening one as the server does would create or migrate it. */
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import type { Tables } from '../../store/tables.js';
import { messageOf } from '../../util/errors.js';
import type { Config } from '../config.js';
import { fail, ok, type Verdict } from './findings.js';

export interface Stores {
  verdict: Verdict;
  exposures?: Tables['exposures'][];
}

export function checkFolder(config: Config): Stores {
  const { dataDir } = config;
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const file = join(dataDir, 'worker.db');
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is a file.`);
    accessSync(nearest, constants.R_OK | constants.W_OK | constants.X_OK);
    const verdict = ok(`${dataDir} can be ${nearest === dataDir ? 'written' : 'made'}.`);
    if (!config.worker || !existsSync(file)) return { verdict, exposures: [] };
    // A connection that is read-only would leave journal files behind.
    const database = new Database(file, { fileMustExist: true });
    try {
      return { verdict, exposures: database.prepare<[], Tables['exposures']>('select * from exposures').all() };
    } finally {
      database.close();
    }
  } catch (error) {
    const fix =
      "Run this as the server's user, and set dataDir to a folder that it may write. Restore a damaged store.";
    return { verdict: fail(`Cannot use ${dataDir}: ${messageOf(error)}`, fix) };
  }
}
