import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { createUpstream } from '../../../src/a2a/upstream/index.js';
import { startStockAgent } from '../../support/stock-agent.js';

export const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';

export const context = (fields = {}) => ({
  consumer: 'alice::1220ab',
  traceId: TRACE_ID,
  signal: new AbortController().signal,
  ...fields,
});

export const message = (content = 'hello', fields = {}) => ({
  messageId: randomUUID(),
  role: 'ROLE_USER',
  parts: typeof content === 'string' ? [{ text: content }] : content,
  ...fields,
});

export function upstreamAt(url, fields = {}, options = {}) {
  const upstream = createUpstream({ endpoint: { url, ...fields }, log: pino({ level: 'silent' }), ...options });
  onTestFinished(() => upstream.close());
  return upstream;
}

export async function stockAgent(options?) {
  const agent = await startStockAgent(options);
  onTestFinished(agent.close);
  return agent;
}

export async function collect(events, onEvent = (_event) => {}) {
  const all = [];
  for await (const event of events) {
    all.push(event);
    await onEvent(event);
  }
  return all;
}

/** The error that ends the events. Fails if there is none. */
export const failureOf = (events) =>
  collect(events).then(
    (all) => Promise.reject(new Error(`Expected a failure, but got ${JSON.stringify(all)}`)),
    (error) => error,
  );

export const statusOf = (event) => (event.task ?? event.statusUpdate)?.status;
export const statesOf = (events) => events.flatMap((event) => statusOf(event)?.state ?? []);
export const taskIdOf = ([event]) => event.task?.id ?? event.statusUpdate.taskId;

/** The parts of the last artifact, however they arrived. */
export const resultOf = (events) =>
  events.reduce((parts, { task, artifactUpdate: update }) => {
    if (update) return update.append ? parts.concat(update.artifact.parts) : update.artifact.parts;
    return task?.artifacts?.at(-1).parts ?? parts;
  }, []);

export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A hand-made server. `handle` gets each request with its parsed body, and may return JSON to send. */
export async function serve(handle) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming);
    const { method, url: path, headers, socket } = incoming;
    const request = {
      method,
      path,
      headers,
      socket,
      text: body,
      body: body.startsWith('{') ? JSON.parse(body) : undefined,
    };
    requests.push(request);
    const json = await handle(request, response, url);
    if (json && json !== response) response.setHeader('content-type', 'application/json').end(JSON.stringify(json));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(close);
  return { url, requests, close };
}

export const cardAt = (url, fields = {}, protocolBinding = 'JSONRPC') => ({
  name: 'Hand-made',
  capabilities: {},
  skills: [],
  supportedInterfaces: [{ url, protocolBinding, protocolVersion: '1.0' }],
  ...fields,
});

/** A hand-made JSON-RPC agent. `posts` lists what it was sent. */
export async function handMade(answer, card = {}) {
  const posts = [];
  const server = await serve((request, response, url) => {
    if (request.method === 'GET') return cardAt(url, typeof card === 'function' ? card(url) : card);
    posts.push(request);
    return answer(request, response);
  });
  return { ...server, posts };
}

export const taskIn = (state, fields = {}) => ({ id: 't', contextId: 'c', status: { state }, ...fields });
export const rpc = (result) => ({ jsonrpc: '2.0', id: 1, result });
export const rpcError = (code, message = 'no') => ({ jsonrpc: '2.0', id: 1, error: { code, message } });

/** Starts or continues an event stream. A string is sent as it is. */
export function emit(response, ...events) {
  if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) response.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  return response;
}

export const STREAMING = { capabilities: { streaming: true } };
