/** What `startLedgerThread` runs. It serves until its parent sends a message. */
import { parentPort, workerData } from 'node:worker_threads';
import { CantonA2AError } from '../../util/errors.js';
import { createLog } from '../../util/log.js';
import { startEmbeddedLedger } from './server.js';
import type { Started, ThreadOptions } from './thread.js';

const { file, logLevel }: ThreadOptions = workerData;
const tell = (started: Started) => parentPort?.postMessage(started);

try {
  const { url, close } = await startEmbeddedLedger({ file, log: createLog(logLevel) });
  parentPort?.once('message', close);
  tell({ url });
} catch (error) {
  if (!(error instanceof CantonA2AError)) throw error;
  tell({ code: error.code, message: error.message });
}
