/** An agent on loopback that understands one dialect, and complains of any call in another. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const QUESTION = 'What can you do?';
export const ANSWER = 'Only this.';

const METHODS = {
  current: { send: 'SendMessage', stream: 'SendStreamingMessage', get: 'GetTask' },
  older: { send: 'message/send', stream: 'message/stream', get: 'tasks/get' },
};
const ROUTES = { send: 'POST /message:send', stream: 'POST /message:stream', get: 'GET /tasks/task-1' };

function expectedMessage({ binding, version }) {
  if (version === '1.0') return { role: 'ROLE_USER', parts: [{ text: QUESTION }] };
  if (binding === 'HTTP+JSON') return { role: 'ROLE_USER', content: [{ text: QUESTION }] };
  return { kind: 'message', role: 'user', parts: [{ kind: 'text', text: QUESTION }] };
}

/** Throws unless the request is that operation in that dialect. */
function assertDialect({ method, url, headers }, body, operation, dialect) {
  const { binding, version, path } = dialect;
  const same = (what, actual, expected) =>
    assert.deepEqual(
      actual,
      expected,
      `The ${what} must be ${JSON.stringify(expected)}, but is ${JSON.stringify(actual)}.`,
    );
  if (binding === 'JSONRPC') {
    same('route', `${method} ${url}`, `POST ${path}`);
    same('method', [body.jsonrpc, body.method], ['2.0', METHODS[version === '1.0' ? 'current' : 'older'][operation]]);
  } else {
    const base = path.replace(/\/$/, '') + (version === '1.0' ? '' : '/v1');
    same('route', `${method} ${url}`, ROUTES[operation].replace(' ', ` ${base}`));
  }
  same('A2A-Version', headers['a2a-version'], version === '0.2' ? undefined : version);
  const params = binding === 'JSONRPC' ? body.params : body;
  if (operation !== 'get') {
    const { messageId: _id, metadata: _metadata, ...message } = params.message;
    same('message', message, expectedMessage(dialect));
  } else if (binding === 'JSONRPC') same('task', params.id, 'task-1');
}

function resultOf(operation, { binding, version }) {
  const hasKinds = binding === 'JSONRPC' && version !== '1.0';
  const kind = (name) => hasKinds && { kind: name };
  const state = operation === 'send' ? 'working' : 'completed';
  const task = {
    ...kind('task'),
    id: 'task-1',
    contextId: 'context-1',
    status: { state: hasKinds ? state : `TASK_STATE_${state.toUpperCase()}` },
    artifacts: state === 'working' ? [] : [{ artifactId: 'answer', parts: [{ ...kind('text'), text: ANSWER }] }],
  };
  return hasKinds || operation === 'get' ? task : { task };
}

export async function startMock() {
  const complaints = [];
  let agent;
  let messages = 0;

  async function answer(request, response) {
    const { card, dialect, header } = agent;
    const json = (value) => response.setHeader('content-type', 'application/json').end(JSON.stringify(value));
    if (request.url.startsWith('/.well-known/')) {
      // The file was renamed in 0.3.
      const name = dialect?.version === '0.2' ? 'agent.json' : 'agent-card.json';
      return request.url === `/.well-known/${name}` ? json(card) : response.writeHead(404).end();
    }
    assert(dialect, 'A card with no usable interface was called.');
    const body = JSON.parse((await text(request)) || '{}');
    const operation = messages > 0 ? 'get' : dialect.streaming ? 'stream' : 'send';
    assertDialect(request, body, operation, dialect);
    if (header) assert.equal(request.headers[header[0]], header[1], `The ${header[0]} header is missing or wrong.`);
    if (operation !== 'get') messages++;
    const result = resultOf(operation, dialect);
    const reply = dialect.binding === 'JSONRPC' ? { jsonrpc: '2.0', id: body.id, result } : result;
    if (operation !== 'stream') return json(reply);
    response.setHeader('content-type', 'text/event-stream').end(`data: ${JSON.stringify(reply)}\n\n`);
  }

  const server = createServer((request, response) =>
    answer(request, response).catch((error) => {
      complaints.push(error.message);
      response.writeHead(400).end();
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    complaints,
    messages: () => messages,
    serve(given) {
      agent = given;
    },
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}
