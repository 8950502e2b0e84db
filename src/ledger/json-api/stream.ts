import { json } from 'node:stream/consumers';
import WebSocket from 'ws';
import { type Tls, tlsOptions } from '../../util/tls.js';
import { isCantonError, LedgerError, toLedgerError, unreachable } from '../errors.js';

const NORMAL_CLOSURE = 1000;
const HANDSHAKE_TIMEOUT_MS = 10_000;
const PING_INTERVAL_MS = 30_000;
/** The socket is paused while this much waits for the reader. */
const BUFFER_BYTES = 4 * 1024 * 1024;

interface StreamOptions {
  url: string;
  token: string | undefined;
  tls?: Tls;
  request: unknown;
  signal?: AbortSignal;
}

/** Sends one request over a websocket, and yields the replies in runs. Only a clean close ends it without an error. */
export async function* streamFrames<Frame>(options: StreamOptions): AsyncGenerator<Frame[]> {
  const { url, token, tls, request, signal } = options;
  signal?.throwIfAborted();
  const protocols = token ? [`jwt.token.${token}`, 'daml.ws.auth'] : ['daml.ws.auth'];
  const socket = new WebSocket(url, protocols, {
    ...tlsOptions(tls),
    handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
    perMessageDeflate: false,
  });
  let frames: Frame[] = [];
  let bytes = 0;
  let ending: { error?: unknown } | undefined;
  let wake = () => {};
  let heard = true;

  /** Lets go of everything at once, since the reader may never come back for the frames that wait. */
  const end = (error?: unknown) => {
    ending ??= { error };
    clearInterval(watchdog);
    signal?.removeEventListener('abort', abort);
    socket.terminate();
    wake();
  };
  /** An error that escaped a socket's listener would end the process. */
  function refuse(body: unknown, status?: number): void {
    try {
      end(toLedgerError(body, status));
    } catch (error) {
      end(error);
    }
  }
  const abort = () => end(signal?.reason);
  const watchdog = setInterval(() => {
    if (!heard && !socket.isPaused) return end(unreachable('the stream went silent'));
    heard = false;
    if (socket.readyState === WebSocket.OPEN) socket.ping();
  }, PING_INTERVAL_MS);

  signal?.addEventListener('abort', abort);
  socket.on('open', () => socket.send(JSON.stringify(request)));
  socket.on('pong', () => {
    heard = true;
  });
  socket.on('unexpected-response', async (_request, response) => {
    const body = await json(response).catch(() => 'no websocket was opened');
    refuse(body, response.statusCode);
  });
  socket.on('error', end);
  socket.on('close', (code) =>
    end(code === NORMAL_CLOSURE ? undefined : unreachable(`the stream closed with ${code}`)),
  );
  socket.on('message', (data: Buffer) => {
    if (ending) return;
    heard = true;
    let frame: Frame;
    try {
      frame = JSON.parse(data.toString());
    } catch {
      return end(new LedgerError('transient', 'The ledger sent a frame that is not JSON.'));
    }
    if (isCantonError(frame)) return refuse(frame);
    frames.push(frame);
    bytes += data.length;
    if (bytes > BUFFER_BYTES) socket.pause();
    wake();
  });

  try {
    while (frames.length > 0 || !ending) {
      if (frames.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
        continue;
      }
      const run = frames;
      frames = [];
      bytes = 0;
      if (socket.isPaused) socket.resume();
      yield run;
    }
    if (ending.error) throw ending.error;
  } finally {
    end();
  }
}
