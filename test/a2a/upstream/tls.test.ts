import { describe, expect, test } from 'vitest';
import { createGuard } from '../../../src/a2a/outbound/guard.js';
import { describeUpstream } from '../../../src/a2a/upstream/index.js';
import { reachOf } from '../../../src/cli/secrets.js';
import { messageOf } from '../../../src/util/errors.js';
import { makeCertificates, tlsFront } from '../../support/tls.js';
import { cardAt, collect, context, failureOf, message, resultOf, serve, stockAgent, upstreamAt } from './support.js';

const { ca, otherCa, server, expired, misnamed, client, stranger } = makeCertificates();
const MUTUAL = { ...server, ca, requestCert: true };

const endpointOf = (agent) => ({ ...reachOf('nav', agent), url: agent.url });
const send = (agent, options?) => upstreamAt(agent.url, endpointOf(agent), options).send(message('hello'), context());
/** As the worker's log shows it. */
const causesOf = (error) => (error ? `${messageOf(error)} ${causesOf(error.cause)}` : '');

/** The card has a front of its own, so that a fault can be on the interface alone. */
async function agentBehind(binding, interfaceTls, { cardTls = server, host = '127.0.0.1', fields = {} } = {}) {
  const agent = await stockAgent({ binding });
  const isGrpc = binding === 'GRPC';
  const front = await tlsFront(agent.grpcOrigin ?? agent.url, {
    ...interfaceTls,
    ...(isGrpc && { ALPNProtocols: ['h2'] }),
  });
  const origin = front.url.replace('127.0.0.1', host);
  const cards = await serve(() => cardAt(isGrpc ? origin : `${origin}/a2a`, fields, binding));
  return { calls: agent.calls, front, url: (await tlsFront(cards.url, cardTls)).url, origins: [origin] };
}

const FAULTS = [
  ['an unknown authority', stranger, /not trusted .* to worker\.agents\.nav\.tls\.ca/],
  ['an expired server', expired, /has expired\. Renew it/],
  ['another host', misnamed, /for another host .* Use a name from it/],
  ['no client certificate', MUTUAL, /set worker\.agents\.nav\.tls\.cert and worker\.agents\.nav\.tls\.key/],
  ['none under TLS 1.2', { ...MUTUAL, maxVersion: 'TLSv1.2' }, /set worker\.agents\.nav\.tls\.cert/],
];

describe.each(['JSONRPC', 'HTTP+JSON', 'GRPC'])('%s', (binding) => {
  test('a call passes mutual TLS under a private authority', async () => {
    const { url, origins, front } = await agentBehind(binding, MUTUAL, { cardTls: MUTUAL });
    expect(resultOf(await collect(send({ url, origins, tls: { ca, ...client } })))).toEqual([{ text: 'hello' }]);
    expect(new Set(front.callers)).toEqual(new Set(['client']));
  });

  test.each(FAULTS)('%s is undelivered, with the fix in the cause alone', async (_case, serverTls, advice) => {
    const { url, origins, calls } = await agentBehind(binding, serverTls);
    const error = await failureOf(send({ url, origins, tls: { ca } }));
    expect(error).toMatchObject({ kind: 'undelivered', message: 'The agent could not be reached.' });
    expect(causesOf(error)).toMatch(advice);
    expect(calls).toEqual([]);
  });

  test('another port of the host is verified, but gets no client certificate', async () => {
    const { url, front } = await agentBehind(binding, { ...MUTUAL, rejectUnauthorized: false });
    expect(resultOf(await collect(send({ url, tls: { ca, ...client } })))).toEqual([{ text: 'hello' }]);
    expect(new Set(front.callers)).toEqual(new Set([undefined]));
  });

  test('the private authority does not vouch for a host that only the card names', async () => {
    const { url, calls } = await agentBehind(binding, misnamed, { host: 'elsewhere.test' });
    const guard = createGuard({ allow: ['127.0.0.1'], resolve: async () => ['127.0.0.1'] });
    const error = await failureOf(send({ url, tls: { ca, ...client } }, { guard }));
    expect([error.kind, calls]).toEqual(['undelivered', []]);
    expect(causesOf(error)).toMatch(/not trusted .* NODE_EXTRA_CA_CERTS/);
  });
});

test('an agent that prefers HTTP/2 is called over HTTP/1.1, where no request is sent again unasked', async () => {
  const { url, origins } = await agentBehind('JSONRPC', { ...server, ALPNProtocols: ['h2', 'http/1.1'] });
  expect(resultOf(await collect(send({ url, origins, tls: { ca } })))).toEqual([{ text: 'hello' }]);
});

test('a server that drops a client certificate without a word is undelivered at the card', async () => {
  const { url, origins } = await agentBehind('JSONRPC', MUTUAL, { cardTls: MUTUAL });
  const error = await failureOf(send({ url, origins, tls: { ca, ...stranger } }));
  expect(error.kind).toBe('undelivered');
  expect(causesOf(error)).toMatch(/trusts the issuer of worker\.agents\.nav\.tls\.cert/);
});

test('a card that requires mutual TLS is served once there is a client certificate', async () => {
  const fields = { securitySchemes: { m: { mtlsSecurityScheme: {} } }, securityRequirements: [{ schemes: { m: {} } }] };
  const { url, origins } = await agentBehind('JSONRPC', MUTUAL, { fields });
  const describeWith = (agent) => describeUpstream(endpointOf({ url, ...agent }));
  await expect(describeWith({ origins, tls: { ca } })).rejects.toThrow(/requires mutual TLS.* tls\.cert and tls\.key/);
  await expect(describeWith({ tls: { ca, ...client } })).rejects.toThrow(/Add that to the agent's origins/);
  expect(await describeWith({ origins, tls: { ca, ...client } })).toMatchObject({ protocol: 'a2a' });
});

describe('MCP', () => {
  const results = {
    initialize: { protocolVersion: '2025-06-18', capabilities: {}, serverInfo: { name: 'Tools', version: '1' } },
    'tools/list': { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'pong' }] },
  };
  async function mcpBehind(serverTls) {
    const plain = await serve(({ body }, response) =>
      body?.id === undefined
        ? response.writeHead(body ? 202 : 404).end()
        : { jsonrpc: '2.0', id: body.id, result: results[body.method] },
    );
    return tlsFront(plain.url, serverTls);
  }
  const ping = (url, tls) =>
    upstreamAt(url, { ...endpointOf({ url, tls }), protocol: 'mcp' }).send(message([{ data: {} }]), context());

  test('a call passes mutual TLS under a private authority', async () => {
    const { url } = await mcpBehind(MUTUAL);
    expect(resultOf(await collect(ping(url, { ca, ...client })))).toEqual([{ text: 'pong' }]);
  });

  test.each(FAULTS)('%s is undelivered', async (_case, serverTls, advice) => {
    const error = await failureOf(ping((await mcpBehind(serverTls)).url, { ca }));
    expect(error.kind).toBe('undelivered');
    expect(causesOf(error)).toMatch(advice);
  });
});

test("the agent's token endpoint gets its TLS settings", async () => {
  const tokens = await tlsFront((await serve(() => ({ access_token: 'granted' }))).url, MUTUAL);
  const agent = await stockAgent();
  const oauth = { tokenUrl: tokens.url, clientId: 'worker', clientSecret: 'secret' };
  await collect(send({ url: agent.url, oauth, tls: { ca: otherCa + ca, ...client } }));
  expect(agent.requests.at(-1).headers.authorization).toBe('Bearer granted');
});
