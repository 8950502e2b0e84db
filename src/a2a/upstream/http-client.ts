import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { buildConnector, Dispatcher } from 'undici';
import { unlessAborted } from '../../util/backoff.js';
import { connectionProblem, createDispatcher, isHandshakeRefusal, type Tls } from '../../util/tls.js';
import { ConnectError, createConnector, readText, replyTooLarge } from '../outbound/http.js';
import type { Credentials } from './endpoint.js';
import { assertNotStopped, brokenOff, unreachable } from './faults.js';
import { credentialHeaders, discardToken, type HeaderMap } from './headers.js';

export const MAX_REPLY_BYTES = 64 * 2 ** 20;
const DRAIN_MS = 1000;

export type Reply = Dispatcher.ResponseData;

export interface HttpCall {
  url: URL;
  method: string;
  headers: HeaderMap;
  body?: string;
  credentials?: Credentials;
  signal: AbortSignal;
}

/** The connections that share one set of certificates. */
export interface Link {
  dispatcher: Dispatcher;
  tls: Tls;
}

export const createLink = (tls: Tls, connect: buildConnector.connector = createConnector({}, tls)): Link => ({
  tls,
  dispatcher: createDispatcher(connect, {
    headersTimeout: 0,
    bodyTimeout: 0,
    // A call on a socket that the server is just closing has an unknown outcome, so we close first.
    // Gunicorn's 2 s is the shortest common limit. A server's Keep-Alive header overrides this.
    keepAliveTimeout: 1000,
    // A busy server runs its idle timer before it reads what has arrived, so its stated limit needs a wide margin.
    keepAliveTimeoutThreshold: 4000,
  }),
});

/** Follows no redirect, and repeats nothing but a call that got a 401. */
export async function sendHttp(link: Link, call: HttpCall): Promise<Reply> {
  const reply = await attempt(link, call);
  if (reply.statusCode !== 401 || !discardToken(call.credentials)) return reply;
  drain(reply);
  return attempt(link, call);
}

async function attempt({ dispatcher, tls }: Link, call: HttpCall): Promise<Reply> {
  const { url, method, body, credentials, signal } = call;
  const headers = { ...call.headers, ...(await credentialHeaders(credentials)) };
  assertNotStopped(signal);
  const path = url.pathname + url.search;
  try {
    // undici heeds a signal only once it has connected.
    return await unlessAborted(dispatcher.request({ origin: url.origin, path, method, headers, body, signal }), signal);
  } catch (error) {
    if (error instanceof ConnectError) throw unreachable(error);
    if (isHandshakeRefusal(error)) throw unreachable(new ConnectError(error, tls));
    throw brokenOff(new Error(connectionProblem(error, tls)), signal);
  }
}

/** Lets a body end by itself, which keeps its socket for the next call. */
export function drain({ body }: Reply): void {
  if (body.readableEnded || body.destroyed) return;
  const timer = setTimeout(() => body.destroy(), DRAIN_MS).unref();
  body
    .on('error', () => {})
    .on('close', () => clearTimeout(timer))
    .resume();
}

export const isEventStream = (reply: Reply): boolean => /^text\/event-stream/i.test(`${reply.headers['content-type']}`);

export const replyText = (reply: Reply): Promise<string> => readText(reply.body, MAX_REPLY_BYTES);

type ServerSentEvent = EventSourceMessage & { retry?: number };

export async function* replyEvents(reply: Reply): AsyncGenerator<ServerSentEvent> {
  const ready: ServerSentEvent[] = [];
  const parser = createParser({
    onEvent: (event) => ready.push(event),
    onRetry: (retry) => ready.push({ data: '', retry }),
  });
  const decoder = new StringDecoder();
  let bytes = 0;
  try {
    for await (const chunk of reply.body.iterator({ destroyOnReturn: false })) {
      bytes += chunk.length;
      if (bytes > MAX_REPLY_BYTES) {
        reply.body.destroy();
        throw replyTooLarge(MAX_REPLY_BYTES);
      }
      parser.feed(decoder.write(chunk));
      yield* ready.splice(0);
    }
  } finally {
    drain(reply);
  }
}
