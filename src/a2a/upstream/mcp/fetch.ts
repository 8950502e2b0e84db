/** The MCP SDK's way to the network. Its own would round numbers, read without limit and hide whether a call left. */
import type { FetchLike } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { UpstreamError } from '../../../bridge/upstream.js';
import { backoffMs, pause } from '../../../util/backoff.js';
import { CantonA2AError } from '../../../util/errors.js';
import { isObject, parseExactJson } from '../../../util/json.js';
import type { Credentials } from '../endpoint.js';
import { badReply, brokenOff, type Fault, faultError, faultOf, readError } from '../faults.js';
import type { HeaderMap } from '../headers.js';
import { drain, isEventStream, type Link, type Reply, replyEvents, replyText, sendHttp } from '../http-client.js';
import type { Redact } from '../redact.js';

export interface McpServer {
  url: URL;
  link: Link;
  credentials?: Credentials;
  redact: Redact;
}

/** Outside JSON-RPC's own range, MCP's error codes mean other things than A2A's. */
export const mcpFault = (fault: Fault, { redact }: McpServer): UpstreamError =>
  faultError({ ...fault, code: (fault.code ?? 0) <= -32600 ? fault.code : undefined }, false, redact);

const MAX_RESUME_TRIES = 6;

export interface FetchOptions {
  headers?: HeaderMap;
  signal: AbortSignal;
  /** A stream ended with no answer and cannot be resumed. The SDK would wait for ever. */
  onLost(error: UpstreamError): void;
}

export function createFetch(server: McpServer, { headers, signal, onLost }: FetchOptions): FetchLike {
  async function* exactEvents(reply: Reply, lastId?: string) {
    // The SDK forgets its place when a resumed stream brings nothing new.
    if (lastId) yield Buffer.from(`id: ${lastId}\ndata: \n\n`);
    let problem = badReply('the stream ended before the result.');
    try {
      for await (const { id, retry, data } of replyEvents(reply)) {
        const message = data.trim() ? parseExactJson(data, 'quote') : undefined;
        lastId = id ?? lastId;
        const fields = (id ? `id: ${id}\n` : '') + (retry ? `retry: ${retry}\n` : '');
        yield Buffer.from(`${fields}data: ${JSON.stringify(message) ?? ''}\n\n`);
        if (isObject(message) && !message.method) return;
      }
    } catch (error) {
      problem = readError(error, signal);
      if (error instanceof CantonA2AError) lastId = undefined;
    }
    if (!lastId) onLost(problem);
  }

  async function exchange(method: string, given: HeaderMap, body?: string): Promise<Response> {
    const reply = await sendHttp(server.link, {
      ...server,
      method,
      headers: { ...given, ...headers },
      body,
      signal,
    });
    const status = reply.statusCode;
    const session = reply.headers['mcp-session-id'];
    const respond = (content: ConstructorParameters<typeof Response>[0], type: string) =>
      new Response(content, {
        status: content === null ? 202 : 200,
        headers: { 'content-type': type, ...(typeof session === 'string' && { 'mcp-session-id': session }) },
      });
    if (status === 200 && isEventStream(reply)) {
      return respond(exactEvents(reply, given['last-event-id']), 'text/event-stream');
    }
    const wantsAnswer = method === 'GET' || (body !== undefined && isRequest(JSON.parse(body)));
    if (status < 300 && !wantsAnswer) {
      drain(reply);
      return respond(null, 'text/plain');
    }
    let message: unknown;
    try {
      message = parseExactJson(await replyText(reply), 'quote');
    } catch (error) {
      if (status < 300) throw readError(error, signal);
    }
    if (status >= 300 || method === 'GET') throw mcpFault(faultOf(status, message), server);
    if (!isObject(message) || message.method) throw badReply('it has no JSON-RPC result.');
    return respond(JSON.stringify(message), 'application/json');
  }

  /** The server has the request by now, so no failure here may pass for a call that did not arrive. */
  async function resume(given: HeaderMap): Promise<Response> {
    for (let tries = 1; ; tries++) {
      try {
        return await exchange('GET', given);
      } catch (error) {
        if (tries === MAX_RESUME_TRIES || signal.aborted) throw brokenOff(error, signal);
        await pause(backoffMs(tries - 1), signal);
      }
    }
  }

  return async (_url, { method = 'GET', ...init } = {}) => {
    const given = Object.fromEntries(new Headers(init.headers));
    if (method !== 'GET') return exchange(method, given, init.body as string | undefined);
    // We have no use for messages outside a call, so no stream is held open for them.
    return given['last-event-id'] ? resume(given) : new Response(null, { status: 405 });
  };
}

const isRequest = (message: unknown) => isObject(message) && 'method' in message && 'id' in message;
