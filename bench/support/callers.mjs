/** A caller for each binding, and the checks on what the echo agent answers. */
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageRequest, Task } from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { credentials, Metadata, makeGenericClientConstructor } from '@grpc/grpc-js';
import { createParser } from 'eventsource-parser';
import { Pool } from 'undici';

const POLL_MS = 20;

/** The result gives the text of each numbered message. */
export function textsOf(bytes = 100) {
  const filler = randomBytes(bytes * 0.75).toString('base64');
  return (number) => number + filler;
}

export function assertEcho(task, text) {
  if (!/completed/i.test(task.status.state)) assert.fail(`Task ${task.id} ended as ${JSON.stringify(task.status)}`);
  assert.ok(task.artifacts[0].parts[0].text === text, `Task ${task.id} has another text than was sent.`);
  return task;
}

/** A blocking send, checked. */
export const echoed = async (caller, text) => assertEcho(await caller.send(text, false), text);

/** Waits for each task in turn. They are given as the text that each id was sent. */
export async function awaitEchoes(caller, texts) {
  for (const [id, text] of texts) {
    let task = await caller.get(id);
    for (; /submitted|working/i.test(task.status.state); task = await caller.get(id)) await sleep(POLL_MS);
    assertEcho(task, text);
  }
}

const requestOf = (text, returnImmediately) => ({
  message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] },
  configuration: { returnImmediately },
});

/** By binding: `send(text, returnImmediately)` and `get(id)`, which resolve to a task in its JSON form. */
export function callersOf({ url, path, grpcUrl, tenant = '', key = 'none' }) {
  const pool = new Pool(url);
  function request(version, route, body) {
    const headers = { authorization: `Bearer ${key}`, 'a2a-version': version, 'content-type': 'application/json' };
    return pool.request({ path: path + route, method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) });
  }
  function checked(json) {
    if (json.error) throw new Error(JSON.stringify(json.error));
    return json;
  }
  const http = async (...args) => checked(await (await request(...args)).body.json());
  const envelope = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });
  const rpc = async (version, method, params) => (await http(version, '', envelope(method, params))).result;

  async function stream(text, onEvent) {
    const { body } = await request('1.0', '', envelope('SendStreamingMessage', requestOf(text)));
    const parser = createParser({ onEvent: ({ data }) => onEvent(checked(JSON.parse(data)).result) });
    for await (const chunk of body) parser.feed(String(chunk));
  }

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
      list: (filter) => rpc('1.0', 'ListTasks', filter),
      stream,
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
