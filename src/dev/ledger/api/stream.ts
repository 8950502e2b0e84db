import { setImmediate as nextTurn } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { ApiError } from '../errors.js';
import type { Caller } from './auth.js';
import { parseBody } from './body.js';
import type { Participant } from './participant.js';
import { CAUGHT_UP, type Read } from './reads.js';

const NORMAL_CLOSURE = 1000;
/** After this much, a stream waits for its reader and lets other work run. */
const BURST_BYTES = 256 * 1024;

interface StreamOptions {
  participant: Participant;
  read: Read;
  /** A bad token is told of in a frame, once the request has come. */
  caller: Caller | ApiError;
  /** The frame that tells a client of this error. */
  explain(error: unknown): object;
}

/** Answers a websocket's first message. Errors are frames like any other, and the socket then closes normally. */
export function serveStream(socket: WebSocket, { participant, read, caller, explain }: StreamOptions): void {
  const { commits, now } = participant;
  let wake = () => {};
  const rouse = () => wake();

  async function pump(request: string): Promise<void> {
    if (caller instanceof Error) throw caller;
    const { expiresAt = Number.POSITIVE_INFINITY } = caller;
    let burst = 0;
    for (const frame of read(participant, parseBody(request), caller)) {
      if (frame === CAUGHT_UP) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      } else if (now() >= expiresAt) {
        // As on Canton, an idle stream outlives its token.
        throw new ApiError('contention', 'ACCESS_TOKEN_EXPIRED', 'Claims were valid until token expiry');
      } else {
        const text = JSON.stringify(frame);
        burst += text.length;
        if (burst < BURST_BYTES) socket.send(text);
        else {
          burst = 0;
          await new Promise((resolve) => socket.send(text, resolve));
          await nextTurn();
        }
      }
      if (socket.readyState !== socket.OPEN) return;
    }
  }

  commits.on('commit', rouse);
  socket.on('error', () => socket.terminate());
  socket.on('close', () => {
    commits.off('commit', rouse);
    rouse();
  });
  socket.once('message', (data) => {
    pump(String(data))
      .catch((error) => socket.readyState === socket.OPEN && socket.send(JSON.stringify(explain(error))))
      .finally(() => socket.close(NORMAL_CLOSURE));
  });
}
