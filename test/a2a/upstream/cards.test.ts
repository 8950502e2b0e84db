import { expect, test } from 'vitest';
import { chooseInterface } from '../../../src/a2a/upstream/card.js';
import { describeUpstream } from '../../../src/a2a/upstream/index.js';
import { State } from '../../../src/bridge/protocol.js';
import { cardAt, collect, context, message, rpc, serve, taskIn, upstreamAt } from './support.js';

const CARD = '/.well-known/agent-card.json';

/** Each page is JSON, or a function that answers. */
const site = (pages) =>
  serve(({ path }, response) => {
    const page = pages[path] ?? (() => response.writeHead(404).end());
    return typeof page === 'function' ? page(response) : page;
  });

test.each([
  [CARD, ['', '/', '/a2a', '/a2a/v1/', '/.well-known', CARD, `${CARD}/`, '/.well-known/agent.json', '#top']],
  ['/.well-known/agent.json', ['', '/rpc', CARD]],
  [`/agents/x${CARD}`, ['/agents/x', '/agents/x/']],
  ['/agents/x/.well-known/agent.json', ['/agents/x']],
  ['/cards/x.json', ['/cards/x.json']],
  ['/v1/card', ['/v1/card']],
  [`${CARD}?agent=7`, ['?agent=7']],
])('a card at %s is found from %j', async (place, paths) => {
  const { url } = await site({ [place]: cardAt('/rpc') });
  for (const given of [...paths.map((path) => url + path), ` ${url.replace('http://', '')}${paths[0]}\n`]) {
    expect(await describeUpstream({ url: given })).toMatchObject({ url: url + place, protocol: 'a2a' });
  }
});

test("an agent under a path is never taken for the origin's", async () => {
  const { url } = await site({
    [CARD]: cardAt('/rpc'),
    [`/x${CARD}`]: cardAt('/x', { name: 'X' }),
    [`/down${CARD}`]: (response) => response.writeHead(503).end(),
  });
  expect((await describeUpstream({ url: `${url}/x` })).profile.name).toBe('X');
  await expect(describeUpstream({ url: `${url}/down` })).rejects.toMatchObject({ code: 'unavailable' });
  await expect(describeUpstream({ url: `${url}/gone${CARD}` })).rejects.toMatchObject({ code: 'not-found' });
});

test('a card is read behind a redirect, with a BOM, CRLF and any content type', async () => {
  const text = `\uFEFF${JSON.stringify(cardAt('/rpc'), null, 2).replaceAll('\n', '\r\n')}`;
  const { url } = await site({
    [CARD]: (response) => response.writeHead(301, { location: '/card' }).end(),
    '/card': (response) => response.end(text),
  });
  expect((await describeUpstream({ url })).url).toBe(`${url}/card`);
});

test.each([
  [{}, /not a card/],
  [(response) => response.end('<html>'), /not JSON.*Found no MCP server/],
  [(response) => response.writeHead(401).end(), /check the agent's credentials/],
  [(response) => response.writeHead(302, { location: CARD }).end(), /too many redirects/],
  [(response) => response.end(' '.repeat(5 << 20)), /larger than the limit/],
  [{ name: 'a', skills: [] }, /neither "supportedInterfaces" nor "url"/],
  [{ name: 'a', skills: [], url: 'TODO' }, /must be an http or https URL/],
  [{ name: 'a', skills: [], url: '/', protocolVersion: '0.1.0' }, /must be 0.2, 0.3 or 1.0, but is "0.1.0"/],
  [cardAt('/', {}, 'WEBSOCKET'), /but is "WEBSOCKET"/],
  [cardAt('/', { description: 'x'.repeat(600_000) }), /a role contract holds/],
])('card %# is refused with %s', async (card, reason) => {
  const { url } = await site({ [CARD]: card });
  await expect(describeUpstream({ url })).rejects.toThrow(reason);
});

test('a server that is down, or a URL that is none, is named as the cause', async () => {
  const { url, close } = await site({});
  await close();
  await expect(describeUpstream({ url })).rejects.toThrow(/No answer from .*ECONNREFUSED/);
  await expect(describeUpstream({ url: 'ftp://a.test' })).rejects.toThrow('http or https');
});

test("the profile has each skill once, and not the agent's address", async () => {
  const skills = [{ id: 'pay', examples: ['a\0b', 7] }, { id: 'pay', name: 'Again' }, { name: 'Quote' }, null];
  const { url } = await serve((_request, _response, url) =>
    cardAt(url, { description: `POST ${url}/rpc now`, skills }),
  );
  expect((await describeUpstream({ url })).profile).toMatchObject({
    description: 'POST [address] now',
    inputModes: ['text/plain'],
    skills: [{ id: 'pay', name: 'pay', examples: ['ab'] }, { id: 'Quote' }],
  });
});

test.each([
  ['JSONRPC', { path: '/a2a', body: { params: { tenant: 'a b' } } }],
  ['HTTP+JSON', { path: '/a2a/a%20b/message:send' }],
])('a %s call names the tenant', async (protocolBinding, expected) => {
  const supportedInterfaces = [{ url: '/a2a', protocolBinding, protocolVersion: '1.0', tenant: 'a b' }];
  const result = { task: taskIn(State.completed) };
  const { url, requests } = await serve(({ method }) =>
    method === 'GET' ? cardAt('', { supportedInterfaces }) : { ...result, ...rpc(result) },
  );
  await collect(upstreamAt(url).send(message(), context()));
  expect(requests.at(-1)).toMatchObject(expected);
});

// These only read the card: nothing is called.
const choose = (declared, binding?, origins = []) =>
  chooseInterface(cardAt(declared, {}, binding), new URL('https://bank.test/agent'), origins);

test.each([
  ['http://0.0.0.0:8000/rpc', 'JSONRPC', 'https://bank.test/rpc', 'own'],
  ['http://localhost:8000/rpc', 'JSONRPC', 'https://bank.test/rpc', 'own'],
  ['http://bank.test/rpc', 'JSONRPC', 'https://bank.test/rpc', 'own'],
  ['https://bank.test:8443/', 'JSONRPC', 'https://bank.test:8443/', 'near'],
  ['https://bank.test.other.test/', 'JSONRPC', 'https://bank.test.other.test/', 'foreign'],
  ['bank.test:443', 'GRPC', 'https://bank.test/', 'own'],
  ['[::]:50051', 'GRPC', 'https://bank.test:50051/', 'near'],
  ['dns:///other.test:50051', 'GRPC', 'https://other.test:50051/', 'foreign'],
])('the interface %s (%s) of https://bank.test is %s, and %s', (declared, binding, href, trust) => {
  expect(choose(declared, binding)).toMatchObject({ url: new URL(href), trust });
});

test('a card cannot lead from TLS to plain text, unless the operator agrees', () => {
  expect(() => choose('http://other.test')).toThrow('came over TLS');
  expect(choose('http://other.test', 'JSONRPC', ['http://other.test']).trust).toBe('own');
});
