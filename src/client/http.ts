/** Calls a canton-a2a server. It is on `node:http`, as loading undici would take longer than most commands do. */
import { request as http, type IncomingMessage } from 'node:http';
import { request as https } from 'node:https';
import { buffer, json } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { backoffMs, pause } from '../util/backoff.js';
import { CantonA2AError, type ErrorCode, messageOf } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { STATUSES } from '../util/statuses.js';
import { toJsonText } from '../util/to-json.js';
import type { ClientOptions } from './types.js';

export type Query = Record<string, string | number | boolean | string[] | undefined>;

export interface Call {
  /** By default POST where there is a body, and otherwise GET. */
  method?: string;
  query?: Query;
  /** Bytes go as they are, and anything else as JSON. */
  body?: unknown;
  idempotencyKey?: string;
  /** Making it twice does no harm, so it is made again while the server is away. */
  isRepeatable?: boolean;
  /** Told of each try that may have been acted on, though it failed. */
  onDoubt?(): void;
  signal?: AbortSignal;
}

export type Http = ReturnType<typeof createHttp>;

/** A participant may take minutes over a DAR. */
const SILENCE_MS = 300_000;
const MAX_RATE_WAIT_MS = 60_000;

class RateError extends CantonA2AError {
  constructor(
    message: string,
    override readonly details: { retryAfterMs: number },
  ) {
    super('rate-limited', message);
  }
}

function checked({ url, key = '' }: ClientOptions): string {
  // Neither is quoted, as either may hold a secret.
  if (!/^https?:\/\/[^?#]+$/i.test(url) || !URL.canParse(url))
    throw new CantonA2AError('invalid', "The server's URL must be like http://localhost:8080, with no query.");
  if (!/^[!-~]*$/.test(key)) throw new CantonA2AError('invalid', 'The key must be ASCII, with no space or line end.');
  return url.replace(/\/+$/, '');
}

/** With `failFast`, a server that has not answered once is not waited for: its address is probably wrong. */
export function createHttp(options: ClientOptions & { failFast?: boolean }) {
  const { key, network, as, retrySeconds = 30, onRetry, failFast } = options;
  const url = checked(options);
  const { origin, pathname } = new URL(url);
  const shown = origin + pathname.replace(/\/$/, '');
  let isKnown = !failFast;
  const unavailable = (message: string, cause?: unknown) => new CantonA2AError('unavailable', message, { cause });
  const stranger = (status?: number) => `${shown} answered HTTP ${status}, and not as canton-a2a does.`;
  const cutShort = (cause: unknown) => unavailable(`The answer of ${shown} was cut short: ${messageOf(cause)}`, cause);

  function transmit(path: string, call: Call): Promise<IncomingMessage> {
    const { body, query = {}, signal, method = body === undefined ? 'GET' : 'POST' } = call;
    const pairs = Object.entries(query).flatMap(([name, values = []]) =>
      [values].flat().map((value): [string, string] => [name, String(value)]),
    );
    const isBytes = body instanceof Uint8Array;
    const payload = isBytes ? body : toJsonText(body);
    const headers = Object.entries({
      'a2a-version': '1.0',
      authorization: key && `Bearer ${key}`,
      'content-type': isBytes ? 'application/octet-stream' : 'application/json',
      'idempotency-key': call.idempotencyKey,
      'x-canton-network': network,
      'x-canton-as': as,
    }).filter(([, value]) => value);
    const unfit = headers.find(([, value]) => /[^ -~]/.test(String(value)));
    if (unfit) throw new CantonA2AError('invalid', `The header ${unfit[0]} takes only ASCII text.`);
    const target = new URL(`${url}${path}?${new URLSearchParams(pairs)}`);
    const settings = { method, headers: Object.fromEntries(headers), signal, timeout: SILENCE_MS };
    return new Promise((resolve, reject) => {
      const request = (target.protocol === 'https:' ? https : http)(target, settings, resolve);
      request.on('timeout', () => request.destroy(new Error(`nothing came for ${SILENCE_MS / 1000} s`)));
      request.on('error', (error: NodeJS.ErrnoException) =>
        reject(unavailable(`Cannot reach ${shown}: ${error.message || error.code}. Is it running?`, error)),
      );
      request.end(payload);
    });
  }

  async function open(path: string, call: Call): Promise<IncomingMessage> {
    const response = await transmit(path, call);
    const { statusCode: status = 0, headers } = response;
    isKnown = true;
    if (status < 300) return response;
    const reply = (await json(response).catch(() => undefined)) as { error?: { message?: unknown } } | undefined;
    const said = reply?.error?.message;
    const message = excerpt(typeof said === 'string' ? said : stranger(status), 3000);
    if (status === 429) throw new RateError(message, { retryAfterMs: Number(headers['retry-after'] ?? 1) * 1000 });
    const code = Object.entries(STATUSES).find(([name, { http }]) => http === status && name !== 'internal')?.[0];
    throw new CantonA2AError((code as ErrorCode | undefined) ?? 'unavailable', message);
  }

  /** Makes `attempt` until it ends well or may not be made again. It calls `renew` when it has got somewhere. */
  async function retrying<T>(call: Call, attempt: (renew: () => void) => Promise<T>): Promise<T> {
    const { isRepeatable, onDoubt, signal } = call;
    let outage: { since: number; failures: number } | undefined;
    for (;;) {
      signal?.throwIfAborted();
      try {
        return await attempt(() => (outage = undefined));
      } catch (error) {
        const isAway = error instanceof CantonA2AError && error.code === 'unavailable';
        if (isAway) onDoubt?.();
        signal?.throwIfAborted();
        outage ??= { since: Date.now(), failures: 0 };
        const isPatient = Date.now() - outage.since < retrySeconds * 1000;
        // A call that is over the rate did nothing, so any is safe to make again.
        const isOverRate = error instanceof RateError && error.details.retryAfterMs <= MAX_RATE_WAIT_MS;
        if (!isPatient || !(isOverRate || (isAway && isRepeatable && isKnown))) throw error;
        const ms = isOverRate ? error.details.retryAfterMs : backoffMs(outage.failures++, { most: 2000 });
        onRetry?.(error);
        await pause(ms, signal);
      }
    }
  }

  async function read(path: string, call: Call): Promise<Buffer> {
    return buffer(await open(path, call)).catch((error) => Promise.reject(cutShort(error)));
  }

  function parsed<Reply>(text: string): Reply {
    try {
      return JSON.parse(text);
    } catch {
      throw unavailable(stranger(200));
    }
  }

  const call = <Reply>(path: string, given: Call = {}): Promise<Reply> =>
    retrying(given, async () => parsed<Reply>((await read(path, given)).toString()));

  async function* eventsOf<Event>(response: IncomingMessage): AsyncGenerator<Event> {
    const texts: string[] = [];
    const parser = createParser({ onEvent: ({ data }) => texts.push(data) });
    try {
      for await (const chunk of response.setEncoding('utf8')) {
        parser.feed(chunk);
        yield* texts.splice(0).map(parsed<Event>);
      }
    } catch (error) {
      throw cutShort(error);
    }
  }

  /** Every page's items, up to `limit`. */
  async function collect<Item>(path: string, field: string, given: Call = {}, limit = Number.POSITIVE_INFINITY) {
    const items: Item[] = [];
    let pageToken: string | undefined;
    do {
      const query = { ...given.query, pageToken };
      const page = await call<{ nextPageToken?: string } & Record<string, Item[]>>(path, { ...given, query });
      items.push(...(page[field] ?? []));
      pageToken = page.nextPageToken;
    } while (pageToken && items.length < limit);
    return items.slice(0, limit);
  }

  return {
    url: shown,
    call,
    collect,
    bytes: (path: string, given: Call) => retrying(given, () => read(path, given)),
    /** One connection's server-sent events. */
    stream: async <Event>(path: string, given: Call) => eventsOf<Event>(await retrying(given, () => open(path, given))),
    /** Resolves to the first event that `isLast`, over as many connections as that takes. */
    until: <Event>(path: string, given: Call, isLast: (event: Event) => boolean) =>
      retrying(given, async (renew) => {
        for await (const event of eventsOf<Event>(await open(path, given))) {
          if (isLast(event)) return event;
          renew();
        }
        throw cutShort('the stream closed.');
      }),
  };
}
