/** Calls and streams of the JSON Ledger API v2, each with its token. Every failure is a `LedgerError`. */
import { request } from 'undici';
import { createDispatcher, type Tls, tlsConnector } from '../../util/tls.js';
import type { TokenSource } from '../../util/tokens.js';
import { traceHeaders } from '../../util/traceparent.js';
import { failureOf, toLedgerError } from '../errors.js';
import { streamFrames } from './stream.js';

export interface JsonApiOptions {
  url: string;
  /** Absent only where the participant has no authentication. */
  tokens?: TokenSource;
  /** For allocating parties and uploading DARs, where `tokens` belongs to a user who may not. */
  adminTokens?: TokenSource;
  tls?: Tls;
}

/** Longer than the 20 s after which Canton gives up on a request by itself. */
const REPLY_TIMEOUT_MS = 60_000;

interface CallOptions {
  method?: 'PATCH' | 'DELETE';
  body?: object;
  signal?: AbortSignal;
  admin?: boolean;
  traceId?: string;
}

export function createClient({ url, tokens, adminTokens = tokens, tls }: JsonApiOptions) {
  const base = url.replace(/\/+$/, '');
  const dispatcher = createDispatcher(tlsConnector(tls), {
    headersTimeout: REPLY_TIMEOUT_MS,
    bodyTimeout: REPLY_TIMEOUT_MS,
  });

  async function call<Reply>(path: string, options: CallOptions = {}): Promise<Reply> {
    const { method, body, signal, admin, traceId } = options;
    const source = admin ? adminTokens : tokens;
    const binary = body instanceof Uint8Array;
    try {
      const response = await request(base + path, {
        dispatcher,
        signal,
        method: method ?? (body ? 'POST' : 'GET'),
        headers: {
          ...traceHeaders(traceId),
          ...(body && { 'content-type': binary ? 'application/octet-stream' : 'application/json' }),
          ...(source && { authorization: `Bearer ${await source.get()}` }),
        },
        body: binary ? body : body && JSON.stringify(body),
      });
      const isJson = response.headers['content-type']?.includes('json');
      const reply = await (isJson ? response.body.json() : response.body.text());
      if (response.statusCode !== 200 || !isJson) throw toLedgerError(reply, response.statusCode);
      return reply as Reply;
    } catch (error) {
      throw failureOf(error, source, tls);
    }
  }

  async function* stream<Frame>(path: string, body: object, signal?: AbortSignal): AsyncGenerator<Frame[]> {
    try {
      const token = await tokens?.get();
      yield* streamFrames<Frame>({ url: base.replace(/^http/, 'ws') + path, token, tls, request: body, signal });
    } catch (error) {
      throw failureOf(error, tokens, tls);
    }
  }

  return { call, stream, close: () => dispatcher.destroy() };
}
