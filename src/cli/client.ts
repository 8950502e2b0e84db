/** Calls a running canton-a2a over HTTP, for the commands that need no ledger access. */
import { request } from 'undici';
import { CantonA2AError, type ErrorCode, messageOf } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { STATUSES } from '../util/statuses.js';
import { configOf, type ServerOptions } from './options.js';

export interface Client {
  url: string;
  call<Reply>(
    path: string,
    options?: { query?: Record<string, string | undefined>; body?: unknown; idempotencyKey?: string },
  ): Promise<Reply>;
}

async function addressOf(options: ServerOptions, as: 'caller' | 'admin'): Promise<{ url: string; key?: string }> {
  const key = as === 'admin' ? options.adminToken : options.key;
  // A configuration's keys go only to its own server.
  if (options.url) return { url: options.url, key };
  const { server, apiKeys, adminToken } = await configOf(options);
  const { readSecret } = await import('./secrets.js');
  const secret = as === 'admin' ? adminToken : apiKeys[0]?.key;
  const url = server.publicUrl ?? `http://localhost:${server.port}`;
  return { url, key: key ?? (secret && readSecret(secret, as === 'admin' ? 'adminToken' : 'apiKeys.0.key')) };
}

export async function connect(options: ServerOptions, as: 'caller' | 'admin' = 'caller'): Promise<Client> {
  const { url: given, key } = await addressOf(options, as);
  const url = given.replace(/\/+$/, '');
  const headers = {
    'a2a-version': '1.0',
    'content-type': 'application/json',
    ...(key && { authorization: `Bearer ${key}` }),
  };

  async function call<Reply>(
    path: string,
    { query = {}, body, idempotencyKey }: Parameters<Client['call']>[1] = {},
  ): Promise<Reply> {
    const search = new URLSearchParams(
      Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1])),
    );
    const method = body === undefined ? 'GET' : 'POST';
    const response = await request(`${url}${path}?${search}`, {
      method,
      headers: { ...headers, 'idempotency-key': idempotencyKey },
      body: JSON.stringify(body),
    }).catch((error) => {
      throw new CantonA2AError('unavailable', `Cannot reach ${url}: ${messageOf(error) || error.code}. Is it running?`);
    });
    const reply = (await response.body.json().catch(() => undefined)) as { error?: { message?: string } } | undefined;
    const status = response.statusCode;
    if (status < 300 && reply) return reply as Reply;
    const code = Object.entries(STATUSES).find(([name, { http }]) => http === status && name !== 'internal')?.[0];
    const message = reply?.error?.message ?? `${url} answered HTTP ${status}, and not as canton-a2a does.`;
    throw new CantonA2AError((code as ErrorCode | undefined) ?? 'unavailable', excerpt(message, 3000));
  }
  return { url, call };
}

/** Every page's items, up to `limit`. */
export async function collect<Item>(
  client: Client,
  path: string,
  field: string,
  query: Record<string, string | undefined> = {},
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
