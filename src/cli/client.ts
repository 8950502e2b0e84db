/** Calls a running canton-a2a over HTTP, for the commands that need no ledger access. */
import { type Dispatcher, request } from 'undici';
import { pause } from '../util/backoff.js';
import { CantonA2AError, type ErrorCode, messageOf } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { STATUSES } from '../util/statuses.js';
import { type ServerOptions, wholeConfigOf } from './options.js';
import { plain } from './output.js';

interface CallOptions {
  /** By default POST where there is a body, and otherwise GET. */
  method?: Dispatcher.HttpMethod;
  query?: Record<string, string | string[] | undefined>;
  /** Bytes go as they are, and anything else as JSON. */
  body?: unknown;
  idempotencyKey?: string;
  signal?: AbortSignal;
}

export interface Client {
  url: string;
  /** Resolves to the body of a successful reply. */
  open(path: string, options?: CallOptions): Promise<Dispatcher.ResponseData['body']>;
  call<Reply>(path: string, options?: CallOptions): Promise<Reply>;
}

async function addressOf(options: ServerOptions, as: 'caller' | 'admin'): Promise<{ url: string; key?: string }> {
  const key = as === 'admin' ? options.adminToken : options.key;
  // A configuration's keys go only to its own server.
  if (options.url) return { url: options.url, key };
  const { server, apiKeys, adminToken, ledger } = await wholeConfigOf(options);
  const { readSecret } = await import('./secrets.js');
  const { network = ledger.network } = options;
  const fitting = apiKeys.find(({ networks = [ledger.network] }) => networks.includes(network));
  const secret = as === 'admin' ? adminToken : (fitting ?? apiKeys[0])?.key;
  const url = server.publicUrl ?? `http://localhost:${server.port}`;
  return { url, key: key ?? (secret && readSecret(secret, as === 'admin' ? 'adminToken' : 'The API key')) };
}

export async function connect(options: ServerOptions, as: 'caller' | 'admin' = 'caller'): Promise<Client> {
  const { url: given, key } = await addressOf(options, as);
  const url = given.replace(/\/+$/, '');
  const common = {
    'a2a-version': '1.0',
    authorization: key && `Bearer ${key}`,
    'x-canton-network': options.network,
    'x-canton-as': options.as,
  };
  const stranger = (status: number) => `${url} answered HTTP ${status}, and not as canton-a2a does.`;

  async function open(path: string, call: CallOptions = {}): ReturnType<Client['open']> {
    const { body, query = {}, signal, method = body === undefined ? 'GET' : 'POST' } = call;
    const pairs = Object.entries(query).flatMap(([name, values]) =>
      [values || []].flat().map((value) => [name, value] as [string, string]),
    );
    const isBytes = body instanceof Uint8Array;
    const type = isBytes ? 'application/octet-stream' : 'application/json';
    const headers = { ...common, 'content-type': type, 'idempotency-key': call.idempotencyKey };
    const target = `${url}${path}?${new URLSearchParams(pairs)}`;
    const response = await request(target, {
      method,
      headers,
      signal,
      body: isBytes ? body : JSON.stringify(body),
    }).catch((error) => {
      throw new CantonA2AError('unavailable', `Cannot reach ${url}: ${messageOf(error) || error.code}. Is it running?`);
    });
    const status = response.statusCode;
    if (status < 300) return response.body;
    const reply = (await response.body.json().catch(() => undefined)) as { error?: { message?: string } } | undefined;
    const message = excerpt(reply?.error?.message ?? stranger(status), 3000);
    const seconds = Number(response.headers['retry-after']);
    // A call that is over the rate did nothing, so it is safe to make again.
    if (status === 429 && seconds <= 60) {
      process.stderr.write(`${plain(message)}\n`);
      return pause(seconds * 1000, signal).then(() => open(path, call));
    }
    const code = Object.entries(STATUSES).find(([name, { http }]) => http === status && name !== 'internal')?.[0];
    throw new CantonA2AError((code as ErrorCode | undefined) ?? 'unavailable', message);
  }

  async function call<Reply>(path: string, given?: CallOptions): Promise<Reply> {
    const body = await open(path, given);
    return (await body.json().catch(() => Promise.reject(new CantonA2AError('unavailable', stranger(200))))) as Reply;
  }
  return { url, open, call };
}

/** Every page's items, up to `limit`. */
export async function collect<Item>(
  client: Client,
  path: string,
  field: string,
  query: CallOptions['query'] = {},
  limit = Number.POSITIVE_INFINITY,
): Promise<Item[]> {
  const items: Item[] = [];
  let pageToken: string | undefined;
  do {
    const page = await client.call<{ nextPageToken?: string } & Record<string, Item[]>>(path, {
      query: { ...query, pageToken },
    });
    items.push(...(page[field] ?? []));
    pageToken = page.nextPageToken;
  } while (pageToken && items.length < limit);
  return items.slice(0, limit);
}
