/** JSON-RPC and HTTP+JSON. The SDK's transports round numbers and hide whether a failed call was sent. */
import type { Message } from '../../bridge/protocol.js';
import type { CallContext } from '../../bridge/upstream.js';
import { isObject, type JsonObject, parseExactJson } from '../../util/json.js';
import type { Credentials } from './endpoint.js';
import { badReply, faultError, faultOf, readError } from './faults.js';
import { isEventStream, type Link, type Reply, replyEvents, replyText, sendHttp } from './http-client.js';
import { readEvent, readTask } from './read.js';
import type { Redact } from './redact.js';
import { type Dialect, formOf, type Operation, serviceParameters, type Transport } from './transport.js';
import { writeSendRequest } from './write.js';

const OPERATIONS: Record<Operation, { method: string; legacyMethod: string; path: string }> = {
  send: { method: 'SendMessage', legacyMethod: 'message/send', path: '/message:send' },
  stream: { method: 'SendStreamingMessage', legacyMethod: 'message/stream', path: '/message:stream' },
  subscribe: { method: 'SubscribeToTask', legacyMethod: 'tasks/resubscribe', path: '/tasks/{id}:subscribe' },
  get: { method: 'GetTask', legacyMethod: 'tasks/get', path: '/tasks/{id}' },
  cancel: { method: 'CancelTask', legacyMethod: 'tasks/cancel', path: '/tasks/{id}:cancel' },
};

interface Call {
  operation: Operation;
  context: CallContext;
  taskId?: string;
  message?: Message;
  blocking?: boolean;
}

interface Options {
  url: URL;
  dialect: Dialect;
  link: Link;
  credentials?: Credentials;
  redact: Redact;
}

export function createHttpTransport({ url, dialect, link, credentials, redact }: Options): Transport {
  const form = formOf(dialect);
  const current = form === 'current';
  const isRpc = dialect.binding === 'JSONRPC';
  let lastId = 0;

  function rpcRequest({ operation, taskId }: Call, params: JsonObject = { id: taskId }) {
    const method = OPERATIONS[operation][current ? 'method' : 'legacyMethod'];
    const body = { jsonrpc: '2.0', id: ++lastId, method, params: { ...params, tenant: dialect.tenant } };
    return { url, method: 'POST', body: JSON.stringify(body) };
  }

  function restRequest({ operation, taskId = '' }: Call, params: JsonObject = {}) {
    const prefix = !current ? '/v1' : dialect.tenant ? `/${encodeURIComponent(dialect.tenant)}` : '';
    const path = OPERATIONS[operation].path.replace('{id}', () => encodeURIComponent(taskId));
    const target = new URL(url);
    target.pathname = url.pathname.replace(/\/$/, '') + prefix + path;
    if (operation === 'get' || (operation === 'subscribe' && !current)) return { url: target, method: 'GET' };
    return { url: target, method: 'POST', body: JSON.stringify(params) };
  }

  function open(call: Call, accept: string): Promise<Reply> {
    const { message, blocking = true, context } = call;
    const request = (isRpc ? rpcRequest : restRequest)(
      call,
      message && writeSendRequest(form, message, blocking, context),
    );
    const headers = { ...serviceParameters(dialect, context, message), accept, 'content-type': 'application/json' };
    return sendHttp(link, { ...request, headers, credentials, signal: context.signal });
  }

  function resultOf(text: string, status: number, call: Call): unknown {
    const aboutTask = Boolean(call.taskId ?? call.message?.taskId);
    const fail = (body: unknown) => faultError(faultOf(status, body), aboutTask, redact);
    let body: unknown;
    try {
      body = parseExactJson(text, 'quote');
    } catch (error) {
      throw status >= 300 ? fail(undefined) : badReply('it is not JSON, repeats a key or is nested too deeply.', error);
    }
    if (status >= 300 || (isObject(body) && (body.error || typeof body.code === 'number'))) throw fail(body);
    if (!isRpc) return body;
    if (isObject(body) && body.result) return body.result;
    throw badReply('it has no JSON-RPC result.');
  }

  async function once(call: Call): Promise<unknown> {
    const reply = await open(call, isRpc ? 'application/json' : 'application/a2a+json, application/json');
    const text = await replyText(reply).catch((error) => Promise.reject(readError(error, call.context.signal)));
    return resultOf(text, reply.statusCode, call);
  }

  async function* events(call: Call) {
    const reply = await open(call, 'text/event-stream');
    try {
      const read = (text: string) => readEvent(form, resultOf(text, reply.statusCode, call));
      if (!isEventStream(reply) || reply.statusCode >= 300) yield read(await replyText(reply));
      else for await (const { data } of replyEvents(reply)) if (data.trim()) yield read(data);
    } catch (error) {
      throw readError(error, call.context.signal);
    }
  }

  return {
    send: async (message, blocking, context) =>
      readEvent(form, await once({ operation: 'send', message, blocking, context })),
    stream: (message, context) => events({ operation: 'stream', message, context }),
    subscribe: (taskId, context) => events({ operation: 'subscribe', taskId, context }),
    get: async (taskId, context) => readTask(form, await once({ operation: 'get', taskId, context })),
    cancel: async (taskId, context) => readTask(form, await once({ operation: 'cancel', taskId, context })),
  };
}
