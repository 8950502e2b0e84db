/** Puts the embedded ledger on a thread of its own, so that, like a real one, it works while its clients do. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { CantonA2AError, type ErrorCode } from '../../util/errors.js';
import type { EmbeddedLedger } from './server.js';

export interface ThreadOptions {
  file: string;
  logLevel: string;
}

/** The thread's one message. An error would lose its class on the way. */
export type Started = { url: string } | { code: ErrorCode; message: string };

export async function startLedgerThread(options: ThreadOptions): Promise<Pick<EmbeddedLedger, 'url' | 'close'>> {
  const thread = new Worker(new URL('thread-main.js', import.meta.url), { workerData: options });
  const [started] = (await once(thread, 'message')) as [Started];
  if ('code' in started) throw new CantonA2AError(started.code, started.message);
  return {
    url: started.url,
    async close() {
      thread.postMessage('close');
      await once(thread, 'exit');
    },
  };
}
