import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { State } from '../../../src/bridge/protocol.js';
import {
  cardAt,
  collect,
  context,
  emit,
  failureOf,
  handMade,
  message,
  rpc,
  rpcError,
  STREAMING,
  serve,
  statesOf,
  taskIn,
  upstreamAt,
} from './support.js';

const sendTo = ({ url }, fields?) => upstreamAt(url, fields).send(message(), context());
const withStatus =
  (status, body = '<html>') =>
  (_, response) =>
    response.writeHead(status).end(body);

describe.each([{}, STREAMING])('a send to an agent with %j', (card) => {
  test.each([
    ['401', 'undelivered', withStatus(401)],
    ['403', 'undelivered', withStatus(403)],
    ['404', 'undelivered', withStatus(404)],
    ['429', 'undelivered', withStatus(429)],
    ['400', 'refused', withStatus(400)],
    ['413', 'refused', withStatus(413)],
    ['invalid params', 'refused', () => rpcError(-32602)],
    ['an unknown method', 'refused', () => rpcError(-32601)],
    ['500', 'unknown', withStatus(500)],
    ['502', 'unknown', withStatus(502)],
    ['503', 'unknown', withStatus(503)],
    ['504', 'unknown', withStatus(504)],
    ['a redirect', 'unknown', (_, response) => response.writeHead(307, { location: '/other' }).end()],
    ['an internal error', 'unknown', () => rpcError(-32603)],
    ['an internal error under a 400', 'unknown', withStatus(400, JSON.stringify(rpcError(-32603)))],
    ['a code of its own', 'unknown', () => rpcError(429)],
    ['a 429 after its 200', 'unknown', () => ({ error: { code: 429, message: 'The model is busy' } })],
    ['HTML', 'unknown', withStatus(200)],
    ['an empty result', 'unknown', () => rpc({})],
    ['a state that A2A lacks', 'unknown', () => rpc({ task: taskIn('DONE') })],
    ['an empty stream', 'unknown', (_, response) => emit(response).end()],
    ['a cut connection', 'unknown', ({ socket }) => void socket.destroy()],
    ['half a reply', 'unknown', ({ socket }, response) => void response.write('{"json', () => socket.destroy())],
  ])('that answers with %s is %s, and is not repeated', async (_, kind, answer) => {
    const agent = await handMade(answer, card);
    const error = await failureOf(sendTo(agent));
    expect(error).toMatchObject({ name: 'UpstreamError', kind });
    expect(error.message).not.toContain('127.0.0.1');
    expect(agent.posts).toHaveLength(1);
  });

  test('is undelivered if it is stopped before it leaves, and unknown afterwards', async () => {
    const stop = new AbortController();
    const agent = await handMade(() => stop.abort(), card);
    const upstream = upstreamAt(agent.url);
    const send = () => failureOf(upstream.send(message(), context({ signal: stop.signal })));
    expect((await send()).kind).toBe('unknown');
    expect((await send()).kind).toBe('undelivered');
    expect(agent.posts).toHaveLength(1);
  });

  test.each([
    ['429', withStatus(429)],
    ['invalid params', () => rpcError(-32602)],
  ])('that takes the task and then answers with %s is unknown', async (_, later) => {
    const agent = await handMade(
      (request, response) =>
        request.body.params.message ? rpc({ task: taskIn(State.working) }) : later(request, response),
      card,
    );
    expect((await failureOf(sendTo(agent))).kind).toBe('unknown');
    expect(agent.posts.filter(({ body }) => body.params.message)).toHaveLength(1);
  });
});

test.each(['JSONRPC', 'HTTP+JSON', 'GRPC'])('a %s port that is closed means undelivered', async (binding) => {
  const closed = await serve(() => {});
  const host = await serve(() => cardAt(closed.url, {}, binding));
  await closed.close();
  expect(await failureOf(sendTo(host))).toMatchObject({
    kind: 'undelivered',
    message: 'The agent could not be reached.',
  });
});

test.each([
  [503, false],
  [429, false],
  [500, true],
])('status %i when following a task has isFinal %s', async (status, isFinal) => {
  const { url } = await handMade(withStatus(status));
  expect((await failureOf(upstreamAt(url).follow('t', context()))).isFinal).toBe(isFinal);
});

test('a stream that breaks is carried on by polling, through a short outage', async () => {
  const polls = [withStatus(503), () => rpc(taskIn(State.working)), () => rpc(taskIn(State.completed))];
  const agent = await handMade((request, response) => {
    if (request.body.method === 'GetTask') return polls.shift()(request, response);
    if (request.body.method === 'SubscribeToTask') return rpcError(-32004);
    emit(response, rpc({ task: taskIn(State.working) })).write(':\n', () => request.socket.end());
  }, STREAMING);
  expect(statesOf(await collect(sendTo(agent)))).toEqual([State.working, State.completed]);
});

test("another task's events are never passed on", async () => {
  const { url } = await handMade(() => rpc(taskIn(State.completed, { id: 'other' })));
  expect((await failureOf(upstreamAt(url).follow('t', context()))).message).toMatch('another task');
});

test('a turn is undelivered if the task cannot be read first', async () => {
  const agent = await handMade(withStatus(502), STREAMING);
  const error = await failureOf(upstreamAt(agent.url).send(message('yes', { taskId: 't' }), context()));
  expect(error.kind).toBe('undelivered');
  expect(agent.posts.map(({ body }) => body.method)).toEqual(['GetTask']);
});

test('an agent that moves is found again', async () => {
  let path = '/old';
  const server = await serve((request, response, url) => {
    if (request.method === 'GET') return cardAt(url + path);
    return request.path === path ? rpc({ task: taskIn(State.completed) }) : response.writeHead(404).end();
  });
  const upstream = upstreamAt(server.url);
  const send = () => upstream.send(message(), context());
  await collect(send());
  path = '/new';
  expect((await failureOf(send())).kind).toBe('undelivered');
  expect(statesOf(await collect(send()))).toEqual([State.completed]);
});

describe("an agent's words", () => {
  const credentials = { apiKey: () => 'opensesame' };

  test('are quoted in a refusal, without addresses or the key', async () => {
    const agent = await handMade(() => rpcError(-32602, 'No IBAN; opensesame, see http://wiki.test/a or db:5432'));
    expect((await failureOf(sendTo(agent, { credentials }))).message).toBe(
      'The agent refused the call (INVALID_PARAMS): No IBAN; [secret], see [removed] or [removed]',
    );
  });

  test.each([0, 495, 995, 1995])('leave no part of a key that starts at %i in the error or its cause', async (at) => {
    const agent = await handMade(() => rpcError(-32602, `${'.'.repeat(at)}opensesame`));
    expect(inspect(await failureOf(sendTo(agent, { credentials })), { depth: 9 })).not.toContain('opens');
  });

  test('are kept for the log alone in any other error', async () => {
    const error = await failureOf(sendTo(await handMade(() => rpcError(-32603, 'table payments is locked'))));
    expect(error.message).toBe('The agent answered with an error (INTERNAL_ERROR).');
    expect(error.cause.message).toBe('table payments is locked');
  });
});
