import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import {
  CallToolRequestSchema,
  EmptyResultSchema,
  ListToolsRequestSchema,
  McpError,
} from '@modelcontextprotocol/sdk/types.js';
import express from 'express';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { describeUpstream } from '../../../src/a2a/upstream/index.js';
import { EXTENSION_URI, State } from '../../../src/bridge/protocol.js';
import {
  collect,
  context,
  emit,
  failureOf,
  gate,
  message,
  resultOf,
  statesOf,
  statusOf,
  TRACE_ID,
  upstreamAt,
} from './support.js';

const inputSchema = { type: 'object', properties: { amount: { type: 'string' } }, required: ['amount'] };
const PAY = { name: 'pay', title: 'Pay', description: 'Pays', inputSchema };
const PING = { name: 'ping', inputSchema: { type: 'object' } };
const said = (text) => ({ content: [{ type: 'text', text }] });
const pay = (content = [{ data: { amount: '1.10' } }], fields = {}) =>
  message(content, { metadata: { skillId: 'pay' }, ...fields });

/** A server on the official SDK that lists one tool a page. `before` is Express middleware. */
async function mcpServer({
  tool = () => said('paid'),
  tools = [PAY, PING],
  stateful = true,
  json = false,
  before,
} = {}) {
  const calls = [];
  const sessions = new Map();
  async function connect() {
    const server = new Server({ name: 'Payments', version: '2.0' }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
      const page = Number(params?.cursor ?? 0);
      return { tools: tools.slice(page, page + 1), nextCursor: page + 1 < tools.length ? `${page + 1}` : undefined };
    });
    server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => {
      calls.push({ ...params, headers: extra.requestInfo.headers, session: extra.sessionId });
      const { progressToken } = params._meta;
      const progress = (message) =>
        extra.sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1, message } });
      return tool({ ...extra, progress });
    });
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: stateful ? randomUUID : undefined,
      enableJsonResponse: json,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
    });
    await server.connect(transport);
    return transport;
  }
  const app = express().use(express.json(), before ?? []);
  app.all('/mcp', async (request, response) => {
    const id = request.headers['mcp-session-id'];
    const transport = id ? sessions.get(id) : await connect();
    if (transport) await transport.handleRequest(request, response, request.body);
    else response.status(404).json({ jsonrpc: '2.0', id: null, error: { code: -32001, message: 'Session not found' } });
  });
  const listener = app.listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const close = () => new Promise((resolve) => listener.close(resolve).closeAllConnections());
  onTestFinished(close);
  const url = `http://127.0.0.1:${listener.address().port}`;
  const upstream = upstreamAt(url, { credentials: { apiKey: () => 'opensesame' } });
  return {
    url,
    calls,
    sessions,
    close,
    upstream,
    send: (sent = pay(), fields?) => upstream.send(sent, context(fields)),
  };
}

/** Answers each tool call by hand, and each attempt to resume one. */
async function handMadeMcp(answer, resume?) {
  const posts = [];
  const server = await mcpServer({
    before(request, response, next) {
      if (request.headers['last-event-id']) return resume(response, posts[0].id);
      if (request.body?.method !== 'tools/call') return next();
      posts.push(request.body);
      answer(response, request.body.id);
    },
  });
  return { ...server, posts };
}

describe.each([true, false].flatMap((stateful) => [true, false].map((json) => ({ stateful, json }))))(
  'a server with sessions $stateful and JSON replies $json',
  (mode) => {
    test.each(['', '/mcp', '/mcp/'])('is found from "%s", with a skill for each tool', async (path) => {
      const { url, sessions } = await mcpServer(mode);
      const { protocol, profile } = await describeUpstream({ url: url + path });
      expect(protocol).toBe('mcp');
      expect(profile).toMatchObject({
        name: 'Payments',
        version: '2.0',
        skills: [{ id: 'pay', name: 'Pay' }, { id: 'ping' }],
      });
      expect(JSON.parse(profile.skills[0].inputSchema)).toEqual(inputSchema);
      expect(sessions.size).toBe(0);
    });

    test('gets the arguments, the caller and its credentials', async () => {
      const { send, calls } = await mcpServer(mode);
      const options = { metadata: { desk: 7 }, acceptedOutputModes: ['text/plain'] };
      const events = await collect(send(pay(' {"amount": "1.10"}', { contextId: 'ctx' }), options));
      expect(events.at(-1).task).toMatchObject({ contextId: 'ctx', status: { state: State.completed } });
      expect(resultOf(events)).toEqual([{ text: 'paid' }]);
      expect(calls).toMatchObject([
        {
          name: 'pay',
          arguments: { amount: '1.10' },
          _meta: { [EXTENSION_URI]: { consumer: 'alice::1220ab', traceId: TRACE_ID, ...options } },
          headers: {
            'x-canton-party': 'alice::1220ab',
            traceparent: expect.stringContaining(TRACE_ID),
            'x-api-key': 'opensesame',
          },
        },
      ]);
    });

    test("fails the task with a tool's error, less the key and the address", async () => {
      const server = await mcpServer({
        ...mode,
        tool: () => ({ ...said(`opensesame at ${server.url}`), isError: true }),
      });
      expect(statusOf((await collect(server.send())).at(-1))).toMatchObject({
        state: State.failed,
        message: { parts: [{ text: '[secret] at [address]' }] },
      });
    });

    test('leaves the outcome unknown if it dies during a call', async () => {
      const server = await mcpServer({ ...mode, tool: () => server.close().then(() => said('paid')) });
      expect((await failureOf(server.send())).kind).toBe('unknown');
      expect((await failureOf(server.send())).kind).toBe('undelivered');
      expect(server.calls).toHaveLength(1);
    });
  },
);

test('every kind of content becomes a part, and structured content is not repeated', async () => {
  const content = [
    { type: 'text', text: '{ "a": 1 }' },
    { type: 'image', data: 'AAEC', mimeType: 'image/png' },
    { type: 'resource_link', uri: 'urn:a', name: 'a.csv' },
    { type: 'resource', resource: { uri: 'urn:b', text: 'b', mimeType: 'text/csv' } },
  ];
  const { send } = await mcpServer({ tool: () => ({ content, structuredContent: { a: 1 } }) });
  expect(resultOf(await collect(send()))).toEqual([
    { data: { a: 1 } },
    { raw: 'AAEC', mediaType: 'image/png' },
    { url: 'urn:a', filename: 'a.csv' },
    { text: 'b', mediaType: 'text/csv' },
  ]);
});

test.each(['json', 'stream'])('a long number in a %s reply keeps its digits', async (kind) => {
  const { send } = await handMadeMcp((response, id) => {
    const reply = `{"jsonrpc":"2.0","id":"${id}","result":{"content":[],"structuredContent":{"n":9007199254740993}}}`;
    return kind === 'json' ? response.type('json').send(reply) : emit(response, reply).end();
  });
  expect(resultOf(await collect(send()))).toEqual([{ data: { n: '9007199254740993' } }]);
});

test.each([
  [message('{}'), /Name a skill.*pay, ping/],
  [pay('{}', { metadata: { skillId: 'steal' } }), /no skill "steal"/],
  [pay('five euros'), /takes one JSON object/],
  [pay('{"amount": 12345678901.0123456789}'), /would be rounded/],
  [pay([{ data: [] }]), /takes one JSON object/],
  [pay([{ data: {} }, { raw: 'AA==' }]), /takes one JSON object/],
])('message %# is refused with %s, and no tool runs', async (sent, reason) => {
  const { send, calls } = await mcpServer();
  expect(await failureOf(send(sent))).toMatchObject({ kind: 'refused', message: expect.stringMatching(reason) });
  expect(calls).toEqual([]);
});

test('the only tool needs no name, and one that is added later is found', async () => {
  const tools = [PING];
  const { send, calls } = await mcpServer({ tools });
  await collect(send(message('hello')));
  tools.push(PAY);
  await collect(send());
  expect(calls.map(({ name }) => name)).toEqual(['ping', 'pay']);
});

test('a server without tools is refused', async () => {
  await expect(describeUpstream({ url: (await mcpServer({ tools: [] })).url })).rejects.toThrow('has no tool');
});

test('consumers never share a session, and one that expired is opened again', async () => {
  const { send, calls, sessions, upstream } = await mcpServer();
  for (const consumer of ['alice', 'bob', 'alice']) await collect(send(pay(), { consumer }));
  sessions.clear();
  await collect(send(pay(), { consumer: 'alice' }));
  const ids = calls.map(({ session }) => session);
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 1, 0, 3]);
  await upstream.close();
  expect(sessions.size).toBe(0);
});

describe('a call that lasts', () => {
  /** Hangs up after the first progress, as the worker does when a cancel or a turn arrives. */
  async function start() {
    const work = gate();
    let signal: AbortSignal;
    const server = await mcpServer({
      async tool(call) {
        signal = call.signal;
        await call.progress('checking');
        await work.opened;
        return said('paid');
      },
    });
    const listener = new AbortController();
    const events = [];
    const hear = (event) => events.push(event) === 2 && listener.abort();
    await expect(collect(server.send(pay(), { signal: listener.signal }), hear)).rejects.toMatchObject({
      kind: 'unknown',
    });
    expect(statusOf(events[1])).toMatchObject({ state: State.working, message: { parts: [{ text: 'checking' }] } });
    return { ...server, id: events[0].task.id, finish: work.open, signal };
  }

  test('goes on without a listener, takes no turn, and can be followed', async () => {
    const { upstream, send, id, finish, calls, url } = await start();
    expect((await failureOf(send(pay('{}', { taskId: id })))).kind).toBe('refused');
    const events = await collect(upstream.follow(id, context()), finish);
    expect(statesOf(events)).toEqual([State.working, State.completed]);
    expect(await collect(upstream.follow(id, context()))).toEqual([events[1]]);
    expect(await upstream.cancel(id, context())).toEqual(events[1].task);
    expect((await failureOf(upstreamAt(url).follow(id, context()))).kind).toBe('lost');
    expect(calls).toHaveLength(1);
  });

  test('is cancelled at the server', async () => {
    const { upstream, id, signal } = await start();
    expect(signal.aborted).toBe(false);
    expect((await upstream.cancel(id, context())).status.state).toBe(State.canceled);
    await vi.waitUntil(() => signal.aborted, { timeout: 30_000 });
    expect(statesOf(await collect(upstream.follow(id, context())))).toEqual([State.canceled]);
  });
});

test('a ping during a call is answered', async () => {
  const { send } = await mcpServer({
    tool: ({ sendRequest }) => sendRequest({ method: 'ping' }, EmptyResultSchema).then(() => said('paid')),
  });
  expect(resultOf(await collect(send()))).toEqual([{ text: 'paid' }]);
});

test('bad parameters reject the task, unless the tool had begun', async () => {
  const failing = (code, hasBegun) =>
    mcpServer({
      async tool({ progress }) {
        if (hasBegun) await progress('paying');
        throw new McpError(code, 'No such account');
      },
    });
  expect(statesOf(await collect((await failing(-32602, false)).send())).at(-1)).toBe(State.rejected);
  expect((await failureOf((await failing(-32602, true)).send())).kind).toBe('unknown');
  expect((await failureOf((await failing(-32002, false)).send())).kind).toBe('unknown');
});

test.each([
  ['429', 'undelivered', (response) => response.sendStatus(429)],
  ['502', 'unknown', (response) => response.sendStatus(502)],
  ['202', 'unknown', (response) => response.status(202).end()],
  ['an empty stream', 'unknown', (response) => emit(response).end()],
  ["another call's result", 'unknown', (response) => response.json({ jsonrpc: '2.0', id: 1, result: said('x') })],
  ['nonsense', 'unknown', (response, id) => response.json({ jsonrpc: '2.0', id, result: { content: 7 } })],
])('a call that gets %s is %s, and is not repeated', async (_, kind, answer) => {
  const { send, posts } = await handMadeMcp(answer);
  expect(await failureOf(send())).toMatchObject({ name: 'UpstreamError', kind });
  expect(posts).toHaveLength(1);
});

describe('a stream that can be resumed', () => {
  const breakOff = (response) => emit(response).end('id: 1\nretry: 5\ndata: \n\n');

  test('gives its result after a short outage', async () => {
    let tries = 0;
    const { send, posts } = await handMadeMcp(breakOff, (response, id) =>
      ++tries < 3 ? response.sendStatus(503) : emit(response, { jsonrpc: '2.0', id, result: said('paid') }).end(),
    );
    expect(resultOf(await collect(send()))).toEqual([{ text: 'paid' }]);
    expect(posts).toHaveLength(1);
  });

  test('is not sent again if the server has forgotten the session', async () => {
    const { send, posts } = await handMadeMcp(breakOff, (response) => response.sendStatus(404));
    expect((await failureOf(send())).kind).toBe('unknown');
    expect(posts).toHaveLength(1);
  });
});
