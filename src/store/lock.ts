import Database from 'better-sqlite3';
import { CantonA2AError } from '../util/errors.js';

/**
 * Keeps a second server off a store, where it would take the first one's running work for a crash.
 * The lock is the operating system's, so it ends with the process. Returns its release.
 */
export function lockStore(file: string): () => void {
  const lock = new Database(`${file}.lock`, { timeout: 0 });
  try {
    lock.exec('begin exclusive');
  } catch (cause) {
    lock.close();
    throw new CantonA2AError('conflict', `Another canton-a2a is using ${file}. Stop it, or use another data folder.`, {
      cause,
    });
  }
  return () => lock.close();
}
