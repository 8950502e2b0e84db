/** Whatever an agent answers, over real connections. Every address in a card is resolved by a stub. */
import { promisify } from 'node:util';
import { StreamResponse } from '@a2a-js/sdk';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { createGuard } from '../../src/a2a/outbound/guard.js';
import { currentCodec, legacyCodec } from '../../src/a2a/upstream/grpc/codec.js';
import { assertNoSecret, describeUpstream } from '../../src/a2a/upstream/index.js';
import { withoutHosts } from '../../src/a2a/upstream/redact.js';
import { UpstreamError } from '../../src/bridge/upstream.js';
import { cardAt, collect, context, message, rpc, rpcError, serve, upstreamAt } from '../a2a/upstream/support.js';
import { fuzz, mangled, mangledBytes, mutated, pumped, valueOrRefusal } from './support.js';

const parts = [{ text: 'a' }, { data: { n: [1.5, null] } }, { raw: 'YQ==', mediaType: 'a/b' }, { url: 'u' }];
const said = { messageId: 'm', role: 'ROLE_AGENT', parts, metadata: { k: 1 }, extensions: ['e'] };
const status = { state: 'TASK_STATE_COMPLETED', message: said, timestamp: '2030-01-31T09:30:00Z' };
const artifact = { artifactId: 'a', parts };
const EVENTS = [
  { task: { id: 't', contextId: 'c', status, artifacts: [artifact], history: [said] } },
  { message: said },
  { statusUpdate: { taskId: 't', status } },
  { artifactUpdate: { taskId: 't', artifact, append: true } },
];
const legacyParts = [
  { kind: 'file', file: { bytes: 'YQ==', name: 'f' } },
  { kind: 'data', data: { data: { value: 1 } } },
];
const LEGACY = {
  kind: 'task',
  id: 't',
  status: { state: 'failed', message: { parts: legacyParts, content: legacyParts } },
};
const ERRORS = [rpcError(-32602), { error: { code: 400, message: 'no', details: [{ reason: 'TASK_NOT_FOUND' }] } }];

/** Later events would come from polling, which has its own pace. */
async function firstEvent(upstream) {
  for await (const event of upstream.send(message([{ data: {} }]), context())) return event;
}

const interfaceAt = (url, protocolBinding, protocolVersion, streaming = false) =>
  cardAt(url, { supportedInterfaces: [{ url, protocolBinding, protocolVersion }], capabilities: { streaming } });

test.each([
  ['JSONRPC', '1.0', false, EVENTS.map(rpc)],
  ['JSONRPC', '0.3', true, [rpc(LEGACY)]],
  ['HTTP+JSON', '1.0', true, EVENTS],
  ['HTTP+JSON', '0.3', false, [{ task: LEGACY }]],
])('a reply on %s %s, streamed: %s', async (binding, version, streaming, samples) => {
  let reply = [200, JSON.stringify(samples[0])];
  const { url } = await serve((request, response, own) => {
    if (request.method === 'GET') return interfaceAt(own, binding, version, streaming);
    const [code, text] = reply;
    const isStream = streaming && code === 200;
    response.writeHead(code, { 'content-type': isStream ? 'text/event-stream' : 'application/json' });
    response.end(isStream ? `data: ${text}\n\n` : text);
  });
  const upstream = upstreamAt(url);
  expect(await firstEvent(upstream)).toHaveProperty('task');
  const all = [...samples, ...ERRORS];
  const texts = fc.oneof(
    mutated(all).map((value) => JSON.stringify(value)),
    mangled(all.map((each) => JSON.stringify(each))),
  );
  await fuzz(100, fc.tuple(fc.constantFrom(200, 200, 200, 400, 500), texts), async (given) => {
    reply = given;
    const event = await valueOrRefusal(() => firstEvent(upstream), UpstreamError);
    if (event) expect(Object.keys(event)).toHaveLength(1);
  });
});

test.each(['1.0', '0.3'])('the bytes of a gRPC %s reply', async (version) => {
  const { stream } = (version === '1.0' ? currentCodec() : legacyCodec()).methods;
  const content = [{ part: { $case: 'text', value: 'a' } }, { part: { $case: 'data', value: { data: { n: [1.5] } } } }];
  const update = { messageId: 'm', contextId: '', taskId: '', role: 2, content, extensions: [] };
  const task = { id: 't', contextId: 'c', status: { state: 3, update }, artifacts: [], history: [update] };
  const replies =
    version === '1.0' ? EVENTS.map(StreamResponse.fromJSON) : [{ payload: { $case: 'task', value: task } }];
  const samples = replies.map(stream.responseSerialize);
  let reply = samples[0];
  const server = new Server();
  onTestFinished(() => server.forceShutdown());
  server.register(
    stream.path,
    (call) => call.write(reply, () => call.end()),
    (bytes) => bytes,
    (bytes) => bytes,
    'serverStream',
  );
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
  const upstream = upstreamAt((await serve(() => interfaceAt(`127.0.0.1:${port}`, 'GRPC', version, true))).url);
  expect(await firstEvent(upstream)).toHaveProperty('task');
  await fuzz(100, mangledBytes(samples), (bytes) => {
    reply = bytes;
    return valueOrRefusal(() => firstEvent(upstream), UpstreamError);
  });
});

test("an MCP tool's result", async () => {
  const content = [
    { type: 'text', text: '{"a":1}' },
    { type: 'resource', resource: { uri: 'u', blob: 'YQ==' } },
  ];
  const results = {
    initialize: { protocolVersion: '2025-06-18', capabilities: {}, serverInfo: { name: 'Tools', version: '1' } },
    'tools/list': { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] },
  };
  const samples = [{ result: { content, structuredContent: { a: 1 } } }, { error: { code: -32602, message: 'no' } }];
  let reply = samples[0];
  const { url } = await serve(({ body }, response) => {
    if (body?.id === undefined) return response.writeHead(202).end();
    return { jsonrpc: '2.0', id: body.id, ...(body.method in results ? { result: results[body.method] } : reply) };
  });
  const upstream = upstreamAt(url, { protocol: 'mcp' });
  const call = () => collect(upstream.send(message([{ data: {} }]), context()));
  expect(JSON.stringify(await call())).toContain('TASK_STATE_COMPLETED');
  await fuzz(100, mutated(samples), (given) => {
    reply = given;
    return valueOrRefusal(call, UpstreamError);
  });
});

async function describer() {
  const guard = createGuard({ resolve: async () => ['192.0.2.1'], allow: ['192.0.2.1'] });
  onTestFinished(guard.close);
  let served: unknown;
  const { url } = await serve((_request, response) => response.end(JSON.stringify(served)));
  return (card) => {
    served = card;
    return describeUpstream(
      { url: `${url}/card.json`, protocol: 'a2a', credentials: { apiKey: () => 'key' } },
      undefined,
      guard,
    );
  };
}

const CARD = cardAt('/a2a', {
  description: 'At https://agent.test/a2a',
  url: 'https://agent.test/a2a',
  additionalInterfaces: [{ url: 'dns:///agent.test:443', transport: 'GRPC' }],
  skills: [{ id: 's', name: 'S', tags: ['t'], examples: ['e'], inputSchema: { type: 'object' } }],
  securitySchemes: {
    key: { type: 'apiKey', in: 'header', name: 'X-Key' },
    inner: { scheme: { $case: 'httpAuthSecurityScheme', value: { scheme: 'bearer' } } },
  },
  securityRequirements: [{ schemes: { key: {} } }, { inner: [] }],
});

test('a card gives a profile that the ledger can hold', async () => {
  const describeCard = await describer();
  expect((await describeCard(CARD)).profile.description).toBe('At [address]');
  await fuzz(200, mutated([CARD]), async (card) => {
    const found = await valueOrRefusal(() => describeCard(card));
    expect(JSON.stringify(found?.profile ?? {})).not.toMatch(/(?<!\\)\\u(0000|d[89a-f])/);
  });
});

test.each([
  [
    'very many hosts',
    { additionalInterfaces: Array.from({ length: 50_000 }, (_, index) => ({ url: `http://h${index}.test` })) },
  ],
  ['a very long host', { url: `http://${'a.'.repeat(500_000)}test` }],
  [
    'a very deep schema',
    { skills: [{ id: 's', inputSchema: JSON.parse(`${'{"a":'.repeat(3000)}1${'}'.repeat(3000)}`) }] },
  ],
])('a card with %s', async (_case, fields) => {
  const describeCard = await describer();
  await expect(describeCard({ ...CARD, ...fields })).rejects.toMatchObject({ name: 'CantonA2AError' });
});

const ADDRESSES = [
  'https://agent.test:8443/a2a?key=abc#part',
  'localhost:9999',
  '[::1]:80/x',
  'see http://agent.test/a b',
];

test("an agent's address", () => fuzz(1000, mangled(ADDRESSES), (url) => valueOrRefusal(() => assertNoSecret(url))));

test('long words of an agent are redacted in the end', () =>
  fuzz(20, pumped(ADDRESSES), (text) =>
    expect(withoutHosts(`${text} agent.test`, ['agent.test', 'fx'])).toMatch(/\[address\]$/),
  ));
