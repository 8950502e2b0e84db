/** Callers for each binding, and the loop that drives them. */
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { SendMessageRequest, Task } from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { credentials, Metadata, makeGenericClientConstructor } from '@grpc/grpc-js';
import { Pool } from 'undici';

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function startEchoAgent(...args) {
  const child = fork(new URL('echo-agent.mjs', import.meta.url), args, { execArgv: [] });
  const [addresses] = await once(child, 'message');
  return { ...addresses, stop: () => child.disconnect() };
}

/** Calls a second, over `count` calls with `width` in flight. */
export async function rate(count, width, call) {
  let next = 0;
  const began = performance.now();
  await Promise.all(
    Array.from({ length: width }, async (_, lane) => {
      while (next < count) await call(next++, lane);
    }),
  );
  return (count * 1000) / (performance.now() - began);
}

const requestOf = (text, returnImmediately) => ({
  message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] },
  configuration: { returnImmediately },
});

/** By binding: `send(text, returnImmediately)` and `get(id)`, which resolve to a task in its JSON form. */
export function callersOf({ url, path, grpcUrl, tenant = '', key = 'none' }) {
  const pool = new Pool(url);
  async function http(version, route, body) {
    const headers = { authorization: `Bearer ${key}`, 'a2a-version': version, 'content-type': 'application/json' };
    const reply = await pool.request({
      path: path + route,
      method: body ? 'POST' : 'GET',
      headers,
      body: JSON.stringify(body),
    });
    const json = await reply.body.json();
    if (json.error) throw new Error(JSON.stringify(json.error));
    return json;
  }
  const rpc = async (version, method, params) =>
    (await http(version, '', { jsonrpc: '2.0', id: 1, method, params })).result;

  const channel =
    grpcUrl && new (makeGenericClientConstructor(A2AService, 'A2A'))(grpcUrl, credentials.createInsecure());
  const metadata = Metadata.fromHttp2Headers({ authorization: `Bearer ${key}`, 'a2a-version': '1.0' });
  const unary = (method, request) =>
    new Promise((resolve, reject) =>
      channel[method](request, metadata, (error, reply) => (error ? reject(error) : resolve(reply))),
    );

  return {
    'JSON-RPC': {
      send: async (...args) => (await rpc('1.0', 'SendMessage', requestOf(...args))).task,
      get: (id) => rpc('1.0', 'GetTask', { id }),
    },
    'JSON-RPC 0.3': {
      send: (text, isImmediate) =>
        rpc('0.3', 'message/send', {
          message: { kind: 'message', messageId: randomUUID(), role: 'user', parts: [{ kind: 'text', text }] },
          configuration: { blocking: !isImmediate },
        }),
      get: (id) => rpc('0.3', 'tasks/get', { id }),
    },
    'HTTP+JSON': {
      send: async (...args) => (await http('1.0', '/message:send', requestOf(...args))).task,
      get: (id) => http('1.0', `/tasks/${id}`),
    },
    gRPC: {
      send: async (...args) =>
        Task.toJSON(
          (await unary('sendMessage', SendMessageRequest.fromJSON({ ...requestOf(...args), tenant }))).payload.value,
        ),
      get: async (id) => Task.toJSON(await unary('getTask', { id, tenant })),
    },
  };
}
