/** One trace id, from the caller through both participants to the agent, and on to the caller's webhook. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { traceIdIn } from '../../src/util/traceparent.js';
import { serve } from '../a2a/upstream/support.js';
import { collect, factsOf } from '../support/client.js';
import { onCanton } from '../support/ledger.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const DIALECTS = ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((binding) => [
  [binding, '1.0'],
  [binding, '0.3'],
]);
const taps = {};
const heard = [];
let world;
let agent;

/** Passes a side's ledger traffic on, and keeps what the side sent. */
async function tap({ ledger }) {
  const port = Number(new URL(ledger.url).port);
  const server = createServer((socket) => {
    socket.on('data', (chunk) => {
      server.sent += chunk;
    });
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  ledger.url = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(server, { sent: '' });
}

function execute(turn) {
  heard.push(traceIdIn(turn.headers.traceparent));
  return turn.text === 'ask' ? turn.status(State.inputRequired, 'Which?') : turn.complete('done');
}

function traced() {
  const traceId = randomBytes(16).toString('hex');
  return { traceId, headers: { traceparent: `00-${traceId}-00f067aa0ba902b7-01` } };
}

beforeAll(async () => {
  world = await startWorld({
    async configure(configs) {
      configs.gateway.server.grpcPort = 0;
      configs.gateway.gateway = { allowWebhooks: ['127.0.0.1'] };
      for (const side of ['gateway', 'worker']) taps[side] = await tap(configs[side]);
    },
  });
  agent = await world.host('mine', { execute });
});
afterAll(async () => {
  await world?.close();
  for (const server of Object.values(taps)) server.close();
});

test.each(DIALECTS)('from a %s %s caller to an agent of the same kind', async (binding, version) => {
  const own = await world.host(`${binding.slice(0, 4)}${version[0]}`, { execute, binding, version });
  for (const call of [(client) => client.send('hello'), (client) => collect(client.stream('hello'))]) {
    const { traceId, headers } = traced();
    await call(await own.client({ binding, version, headers: { ...headers, 'A2A-Version': version } }));
    expect(heard.at(-1)).toBe(traceId);
    for (const { sent } of Object.values(taps)) expect(sent).toContain(`traceparent: 00-${traceId}-`);
  }
});

test('to an MCP server', async () => {
  const results = {
    initialize: { protocolVersion: '2025-06-18', capabilities: {}, serverInfo: { name: 'Tools', version: '1' } },
    'tools/list': { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'pong' }] },
  };
  const server = await serve(({ body }, response) =>
    body?.id === undefined
      ? response.writeHead(202).end()
      : { jsonrpc: '2.0', id: body.id, result: results[body.method] },
  );
  const { traceId, headers } = traced();
  await (await (await world.expose('tools', server.url, { protocol: 'mcp' })).client({ headers })).send({});
  expect(traceIdIn(server.requests.find(({ body }) => body?.method === 'tools/call').headers.traceparent)).toBe(
    traceId,
  );
});

test("a further turn stays in the task's trace", async () => {
  const { traceId, headers } = traced();
  const { id, contextId } = await (await agent.client({ headers })).send('ask');
  const task = await (await agent.client({ headers: traced().headers })).send('this', { taskId: id, contextId });
  expect([factsOf(task).traceId, ...heard.slice(-2)]).toEqual([traceId, traceId, traceId]);
});

test('a call with a bad header starts a trace, which the agent and the webhook get', async () => {
  const hook = await serve(() => ({}));
  const client = await agent.client({ headers: { traceparent: `00-${'0'.repeat(32)}-00f067aa0ba902b7-01` } });
  const { traceId } = factsOf(
    await client.send('hello', { configuration: { taskPushNotificationConfig: { url: hook.url } } }),
  );
  expect(traceId).toMatch(/^(?!0+$)[\da-f]{32}$/);
  await eventually(() => hook.requests.length > 0);
  expect([heard.at(-1), traceIdIn(hook.requests[0].headers.traceparent)]).toEqual([traceId, traceId]);
});

test.runIf(onCanton)("Canton puts it on the record's transaction", async () => {
  const { traceId, headers } = traced();
  const { updateId } = factsOf(await (await agent.client({ headers })).send('hello'));
  const { provider } = world.ledgers;
  const eventFormat = { filtersByParty: { [world.owner.party]: {} } };
  const includeTransactions = { eventFormat, transactionShape: 'TRANSACTION_SHAPE_ACS_DELTA' };
  const lookUp = async () =>
    fetch(`${provider.url}/v2/updates/update-by-id`, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${await provider.token(world.owner.userId)}`,
        'content-type': 'application/json',
      },
      body: JSON.stringify({ updateId, updateFormat: { includeTransactions } }),
    });
  const { update } = await (await eventually(lookUp, (response) => response.ok)).json();
  expect(traceIdIn(update.Transaction.value.traceContext.traceparent)).toBe(traceId);
});
