/** What every HTTP route needs: bodies in, JSON and events out. */
import { type EventEmitter, once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import express from 'express';
import { CantonA2AError, messageOf } from './errors.js';

/** Twice what a task may carry, which leaves room for escapes and the envelope. */
export const MAX_BODY_BYTES = 2 * 1024 * 1024;

const HEARTBEAT_MS = 15_000;
/** A client that takes nothing for this long is cut off. It can subscribe again. */
const STALL_MS = 60_000;

/** Every waiting call ends with an abort, which would otherwise make an error and its stack trace each time. */
const CLOSED = new DOMException('The connection has closed.', 'AbortError');

const parseText = express.text({ type: () => true, limit: MAX_BODY_BYTES });

export const readBody = (request: IncomingMessage & { body?: unknown }, response: ServerResponse): Promise<string> =>
  new Promise((resolve, reject) =>
    parseText(request, response, (error?: Error & { status?: number }) => {
      if (!error) resolve(typeof request.body === 'string' ? request.body : '');
      else if (error.status !== 413)
        reject(new CantonA2AError('invalid', `The body is unreadable: ${messageOf(error)}`));
      else
        reject(new CantonA2AError('too-large', `A body may have ${MAX_BODY_BYTES} bytes. Send a large file by URL.`));
    }),
  );

/** It is too late for a stream that has begun, whose error is an event. */
export function setStatus(response: ServerResponse, status: number): void {
  if (response.headersSent) return;
  response.statusCode = status;
  if (status === 401) response.setHeader('www-authenticate', 'Bearer');
  if (status === 503) response.setHeader('retry-after', '1');
}

export function sendJson(response: ServerResponse, body: unknown, type = 'application/json'): void {
  response.setHeader('content-type', type).setHeader('cache-control', 'no-store');
  response.end(JSON.stringify(body));
}

/** Fires when `connection` emits `event`, or with the reason of the first of `stops` to fire. */
export function untilGone(
  connection: EventEmitter & { destroyed?: boolean; cancelled?: boolean },
  event: string,
  ...stops: AbortSignal[]
): AbortSignal {
  const gone = new AbortController();
  const leave = () => {
    for (const stop of stops) stop.removeEventListener('abort', leave);
    gone.abort(stops.find((stop) => stop.aborted)?.reason ?? CLOSED);
  };
  for (const stop of stops) stop.addEventListener('abort', leave);
  connection.once(event, leave);
  if (stops.some((stop) => stop.aborted) || connection.destroyed || connection.cancelled) leave();
  return gone.signal;
}

export async function drained(
  stream: EventEmitter & { writableNeedDrain: boolean; destroy(): unknown },
  gone: AbortSignal,
): Promise<void> {
  if (!stream.writableNeedDrain) return;
  const stall = setTimeout(() => stream.destroy(), STALL_MS);
  await once(stream, 'drain', { signal: gone }).catch(() => {});
  clearTimeout(stall);
}

/** Once the response is an event stream, comments keep proxies from closing it. */
export function keepAlive(response: ServerResponse, everyMs = HEARTBEAT_MS): void {
  const timer = setInterval(() => {
    const isStream = response.headersSent && response.getHeader('content-type') === 'text/event-stream';
    if (isStream && !response.writableEnded && !response.writableNeedDrain) response.write(': heartbeat\n\n');
  }, everyMs);
  response.once('close', () => clearInterval(timer));
}

export function sendEvent(response: ServerResponse, data: unknown): void {
  if (!response.headersSent) {
    response.setHeader('content-type', 'text/event-stream');
    response.setHeader('cache-control', 'no-store').setHeader('x-accel-buffering', 'no');
  }
  response.write(`data: ${JSON.stringify(data)}\n\n`);
}
