/** A development stand-in for a Canton participant. It runs a TypeScript mirror of `daml/`, and no DARs. */
import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import { unescape as unescapePath } from 'node:querystring';
import type { Logger } from 'pino';
import { WebSocketServer } from 'ws';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { packageVersion } from '../../util/package.js';
import { createAuthenticator } from './api/auth.js';
import { parseBody } from './api/body.js';
import { READS } from './api/reads.js';
import { routes } from './api/routes.js';
import { serveStream } from './api/stream.js';
import { openDatabase } from './database.js';
import { createDirectory } from './directory.js';
import { ApiError, HttpError, invalidArgument, redacted, unsupported } from './errors.js';
import { createHistory } from './history.js';

export interface EmbeddedLedgerOptions {
  /** The SQLite file, or `:memory:`. */
  file: string;
  /** By default a free one. */
  port?: number;
  log: Logger;
  /** The key of HS256 tokens. The first user is `participant_admin`. Without a key there is no authentication. */
  authSecret?: string;
  now?: () => number;
}

export interface EmbeddedLedger {
  url: string;
  /** Forgets the history up to and including this offset. */
  prune(upTo: number): Promise<void>;
  close(): Promise<void>;
}

/** The default of Canton's HTTP server. */
const MAX_REQUEST_BYTES = 8 * 1024 * 1024;
const NOT_SERVED = 'The embedded ledger is a stand-in for Canton, and does not serve this.';
const FOREIGN = 'The embedded ledger serves neither browsers nor other hosts.';
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;
const ROUTE_WITH_ID = /^(\w+ \/v2\/(?:parties|users)\/)([^/]+)(.*)$/;
const TOKEN_PROTOCOL = /(?:^|[ ,])jwt\.token\.([^ ,]+)/;

async function readBody(request: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  request.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= MAX_REQUEST_BYTES) chunks.push(chunk);
  });
  await once(request, 'end');
  if (bytes > MAX_REQUEST_BYTES) throw new HttpError(413, `A request may have ${MAX_REQUEST_BYTES} bytes at most.`);
  return Buffer.concat(chunks).toString();
}

function findRoute(name: string) {
  const [, before, id = '', after] = ROUTE_WITH_ID.exec(name) ?? [];
  const handler = routes[name] ?? routes[`${before}*${after}`];
  if (/^\w+ \/v2\/dars$/.test(name)) throw unsupported('DARs');
  if (/^\w+ \/v2\/idps(\/|$)/.test(name)) throw unsupported('identity providers');
  if (!handler) throw new HttpError(404, NOT_SERVED);
  return { handler, id: unescapePath(id) };
}

export async function startEmbeddedLedger(options: EmbeddedLedgerOptions): Promise<EmbeddedLedger> {
  const { file, port = 0, log, authSecret, now = Date.now } = options;
  const database = openDatabase(file);
  const history = createHistory(database);
  const commits = new EventEmitter().setMaxListeners(0);
  const participant = { database, history, directory: createDirectory(database), commits, now };
  const authenticate = createAuthenticator(participant, authSecret);
  const version = { version: `canton-a2a ${packageVersion()} embedded ledger (a stand-in, not Canton)`, features: {} };

  /** Without authentication, a web page could otherwise act as any party. */
  const isForeign = ({ headers }: IncomingMessage) =>
    authSecret === undefined && (headers.origin !== undefined || !LOOPBACK_HOST.test(headers.host ?? ''));

  function expected(error: unknown): ApiError | HttpError {
    if (error instanceof ApiError || error instanceof HttpError) return error;
    log.error({ err: error }, 'the embedded ledger failed');
    return redacted('internal');
  }

  async function answer(request: IncomingMessage): Promise<object> {
    if (isForeign(request)) throw new HttpError(403, FOREIGN);
    const [path, search] = (request.url ?? '').split('?');
    const name = `${request.method} ${path}`;
    if (name === 'GET /v2/version') return version;
    const text = await readBody(request);
    const { handler, id } = findRoute(name);
    const body = request.method === 'GET' ? {} : parseBody(text);
    const caller = await authenticate(/^Bearer (.+)/i.exec(request.headers.authorization ?? '')?.[1]);
    return handler({ ...participant, caller, body, id, query: new URLSearchParams(search) });
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const reply = await answer(request).catch(expected);
    const isText = reply instanceof HttpError;
    response.statusCode = isText || reply instanceof ApiError ? reply.status : 200;
    response.setHeader('content-type', isText ? 'text/plain; charset=UTF-8' : 'application/json');
    response.end(isText ? reply.message : JSON.stringify(reply));
  });

  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_REQUEST_BYTES,
    handleProtocols: (offered) => offered.has('daml.ws.auth') && 'daml.ws.auth',
  });
  function explain(cause: unknown): ApiError {
    const error = expected(cause);
    return error instanceof HttpError ? invalidArgument(error.message) : error;
  }
  server.on('upgrade', async (request, connection, head) => {
    connection.on('error', () => connection.destroy());
    function refuse(status: number, body: object | string): void {
      const reply = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n${JSON.stringify(body)}`;
      connection.end(reply, () => connection.destroy());
    }
    const read = Object.hasOwn(READS, request.url ?? '') && READS[request.url ?? ''];
    if (isForeign(request)) return refuse(403, FOREIGN);
    if (!read) return refuse(404, NOT_SERVED);
    const token = TOKEN_PROTOCOL.exec(request.headers['sec-websocket-protocol'] ?? '')?.[1];
    const caller = await authenticate(token).catch(explain);
    // As on Canton, only a good token of an unknown user is refused this early.
    if (caller instanceof ApiError && caller.status === 403) return refuse(403, caller);
    sockets.handleUpgrade(request, connection, head, (socket) =>
      serveStream(socket, { participant, read, explain, caller }),
    );
  });

  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    database.close();
    throw new CantonA2AError('unavailable', `The embedded ledger cannot listen on port ${port}: ${messageOf(error)}`);
  }

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    prune: (upTo) => database.write(() => history.prune(Math.min(upTo, history.end()))),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      sockets.close();
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      await closed;
      database.close();
    },
  };
}
