/** Two loopback servers that speak the JSON Ledger API: one relays and takes notes, the other replays them. */
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { buffer } from 'node:stream/consumers';
import WebSocket, { WebSocketServer } from 'ws';

/** Headers are left out, so no token is ever noted. */
export interface Exchange {
  route: string;
  request?: unknown;
  /** The HTTP status, or the code that a websocket closed with. */
  status?: number;
  reply?: unknown;
  frames?: unknown[];
}

function parse(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return text || undefined;
  }
}

function respond(response, { status, reply }: Exchange) {
  const isText = typeof reply === 'string';
  response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json' });
  response.end(isText ? reply : JSON.stringify(reply));
}

async function listen(onRequest: RequestListener, onStream: (socket: WebSocket, request, text: string) => void) {
  const server = createServer(onRequest);
  const sockets = new WebSocketServer({ server, handleProtocols: () => 'daml.ws.auth' });
  sockets.on('connection', (socket, request) => socket.once('message', (data) => onStream(socket, request, `${data}`)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async close() {
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}

export async function startWiretap(target: string) {
  const noted: Promise<Exchange>[] = [];

  async function relay(request): Promise<Exchange> {
    const { method, url } = request;
    const body = await buffer(request);
    const { authorization, 'content-type': type } = request.headers;
    const headers = { ...(authorization && { authorization }), ...(type && { 'content-type': type }) };
    const answer = await fetch(target + url, { method, headers, body: body.length > 0 ? body : undefined });
    const route = `${method} ${decodeURIComponent(url)}`;
    return { route, request: parse(`${body}`), status: answer.status, reply: parse(await answer.text()) };
  }

  async function relayStream(socket: WebSocket, request, text: string): Promise<Exchange> {
    const protocols = request.headers['sec-websocket-protocol'].split(/, */);
    const upstream = new WebSocket(target.replace('http', 'ws') + request.url, protocols);
    const frames = [];
    upstream.on('open', () => upstream.send(text));
    upstream.on('message', (data) => {
      frames.push(parse(`${data}`));
      socket.send(`${data}`);
    });
    const [status] = await once(upstream, 'close');
    socket.close(status === 1000 ? status : 1011);
    return { route: `WS ${request.url}`, request: parse(text), status, frames };
  }

  const server = await listen(
    async (request, response) => {
      const exchange = relay(request);
      noted.push(exchange);
      respond(response, await exchange);
    },
    (socket, request, text) => noted.push(relayStream(socket, request, text)),
  );
  /** What has passed since the last call. */
  return { ...server, take: () => Promise.all(noted.splice(0)) };
}

/** Gives the recorded answers in order, whatever it is asked. */
export function startPlayback(exchanges: Exchange[]) {
  const queue = [...exchanges];
  const next = () => queue.shift() ?? { status: 1011, frames: [] };
  return listen(
    async (request, response) => {
      await buffer(request);
      respond(response, next());
    },
    (socket) => {
      const { frames = [], status } = next();
      for (const frame of frames) socket.send(JSON.stringify(frame));
      socket.close(status === 1000 ? status : 1011);
    },
  );
}
