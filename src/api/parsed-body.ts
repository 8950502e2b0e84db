/** Takes back a body that a host's parser has read, without passing on any number that it may have rounded. */
import type { IncomingMessage } from 'node:http';
import { CantonA2AError } from '../util/errors.js';
import { assertPlainJson, excerpt } from '../util/json.js';
import { MAX_BODY_BYTES } from '../util/serve.js';

/** `rawBody` is where a parser's `verify` option commonly keeps the bytes. */
export type ParsedRequest = IncomingMessage & { body?: unknown; rawBody?: unknown };

/** The protocol's own counters, which no agent and no ledger ever sees. */
const COUNTER = /^body\.(id|(params\.)?(configuration\.)?(historyLength|pageSize))$/;
const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;
const REMEDY = 'Its operator can mount canton-a2a ahead of that parser.';

/** Even a small integer may have been written as 1.00000000000000001, so no number can be trusted. */
function assertNoNumber(value: unknown, path: string): void {
  if (typeof value === 'number' && !(COUNTER.test(path) && Number.isSafeInteger(value))) {
    const problem = `This server's body parser may have rounded ${excerpt(path, 200)}. Send it as a string.`;
    throw new CantonA2AError('invalid', `${problem} ${REMEDY}`);
  }
  if (typeof value !== 'object' || value === null) return;
  for (const [key, child] of Object.entries(value)) assertNoNumber(child, `${path}.${key}`);
}

function textOf({ body, rawBody, headers }: ParsedRequest): string {
  const isJson = JSON_TYPE.test(headers['content-type'] ?? '');
  const raw = [rawBody, body].find((each) => typeof each === 'string' || Buffer.isBuffer(each));
  if (raw !== undefined) return String(raw);
  if (headers['content-length'] === '0') return '';
  if (!isJson || body === undefined)
    throw new CantonA2AError('invalid', `This server's body parser left no JSON of the body. ${REMEDY}`);
  assertPlainJson(body);
  assertNoNumber(body, 'body');
  return JSON.stringify(body);
}

/** Leaves the body as our own readers would have: bytes for an upload, and otherwise text. */
export function restoreBody(request: ParsedRequest): void {
  const isUpload = Buffer.isBuffer(request.body) && request.headers['content-type'] === 'application/octet-stream';
  if (!request.readableEnded || isUpload || ['GET', 'HEAD'].includes(request.method ?? '')) return;
  const text = textOf(request);
  if (Buffer.byteLength(text) > MAX_BODY_BYTES)
    throw new CantonA2AError('too-large', `A body may have ${MAX_BODY_BYTES} bytes. Send a large file by URL.`);
  request.body = text;
}
