import type { Readable } from 'node:stream';
import type { buildConnector } from 'undici';
import { CantonA2AError } from '../../util/errors.js';
import { connectionProblem, type Tls, tlsConnector } from '../../util/tls.js';

export const CONNECT_TIMEOUT_MS = 10_000;

/** No connection was made, so no byte of the request left this process. */
export class ConnectError extends Error {
  override readonly name = 'ConnectError';

  constructor(cause: unknown, tls?: Tls) {
    super(connectionProblem(cause, tls), { cause });
  }
}

/** An undici connector whose every failure (name, socket, TLS) is a `ConnectError`. */
export function createConnector(options: buildConnector.BuildOptions = {}, tls?: Tls): buildConnector.connector {
  const connect = tlsConnector(tls, { timeout: CONNECT_TIMEOUT_MS, ...options });
  return (target, done) =>
    connect(target, (error, socket) => (error ? done(new ConnectError(error, tls), null) : done(null, socket)));
}

export const replyTooLarge = (maxBytes: number) =>
  new CantonA2AError('too-large', `The reply is larger than the limit of ${maxBytes} bytes.`);

/** Reads a body as UTF-8 without its BOM, and stops as soon as it is too large. */
export async function readText(body: Readable, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw replyTooLarge(maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, bytes)
    .toString()
    .replace(/^\uFEFF/, '');
}
