import { inspect } from 'node:util';
import { pino } from 'pino';
import { describe, expect, test } from 'vitest';
import { createGuard } from '../../../src/a2a/outbound/guard.js';
import { assertNoSecret, describeUpstream } from '../../../src/a2a/upstream/index.js';
import { State } from '../../../src/bridge/protocol.js';
import { oauthToken, staticToken } from '../../../src/util/tokens.js';
import { cardAt, collect, context, failureOf, handMade, message, rpc, serve, taskIn, upstreamAt } from './support.js';

const done = () => rpc({ task: taskIn(State.completed) });
const send = (url, fields?, options?) => upstreamAt(url, fields, options).send(message(), context());
const bearer = () => ({ bearer: staticToken(() => 'opensesame\r\n') });
const apiKey = (header?) => ({ apiKey: () => 'opensesame', header });
const needing = (scheme) => ({ securitySchemes: { a: scheme }, security: [{ a: [] }] });
const KEY_IN_HEADER = { type: 'apiKey', in: 'header', name: 'Bank-Key' };

test.each([
  [bearer(), {}, { authorization: 'Bearer opensesame' }],
  [apiKey(), {}, { 'x-api-key': 'opensesame' }],
  [apiKey(), needing(KEY_IN_HEADER), { 'bank-key': 'opensesame' }],
  [apiKey(), needing({ apiKeySecurityScheme: { location: 'header', name: 'Key' } }), { key: 'opensesame' }],
  [apiKey('Mine'), needing(KEY_IN_HEADER), { mine: 'opensesame' }],
])('credentials %# travel in their header', async (credentials, card, headers) => {
  const agent = await handMade(done, card);
  await collect(send(agent.url, { credentials }));
  expect(agent.posts).toMatchObject([{ headers }]);
});

test('an OAuth token is reused, and renewed once the agent refuses it', async () => {
  let issued = 0;
  let valid = 'Bearer token-1';
  const issuer = await serve(() => ({ access_token: `token-${++issued}`, expires_in: 3600 }));
  const agent = await handMade(({ headers }, response) =>
    headers.authorization === valid ? done() : response.writeHead(401).end(),
  );
  const source = oauthToken({ tokenUrl: issuer.url, clientId: 'worker', clientSecret: () => 'opensesame' });
  const upstream = upstreamAt(agent.url, { credentials: { bearer: source } });
  await collect(upstream.send(message(), context()));
  valid = 'Bearer token-2';
  await collect(upstream.send(message(), context()));
  expect(agent.posts.map(({ headers }) => headers.authorization.at(-1))).toEqual(['1', '1', '2']);
  expect(inspect(agent.requests.map(({ headers, text }) => [headers, text]))).not.toContain('opensesame');
});

test.each(['open\nsesame', ''])('the credential %j is neither sent nor quoted', async (key) => {
  const agent = await handMade(done);
  const error = await failureOf(send(agent.url, { credentials: { apiKey: () => key } }));
  expect(error.kind).toBe('undelivered');
  expect(inspect(error, { depth: 9 })).not.toContain('sesame');
  expect(agent.requests).toEqual([]);
});

test('a party cannot add a header', async () => {
  const agent = await handMade(done);
  await collect(upstreamAt(agent.url).send(message(), context({ consumer: 'a\r\nb: é', traceId: 'order 7' })));
  expect(agent.posts[0].headers['x-canton-party']).toBe('a%0D%0Ab:%20%C3%A9');
  expect(agent.posts[0].headers).not.toHaveProperty('traceparent');
});

describe('an interface on another origin', () => {
  async function split(card = {}, host = '127.0.0.1') {
    const other = await serve(done);
    const origin = other.url.replace('127.0.0.1', host);
    const { url } = await serve(() => cardAt(origin, card));
    return { url, origin, requests: other.requests };
  }

  test('gets credentials only if it is configured too, and the log says so', async () => {
    const { url, origin, requests } = await split();
    const warnings = [];
    const log = pino({ level: 'warn' }, { write: (line) => warnings.push(JSON.parse(line)) });
    await collect(send(url, { credentials: bearer() }, { log }));
    await collect(send(url, { credentials: bearer(), origins: [`${origin}/`] }, { log }));
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([undefined, 'Bearer opensesame']);
    expect(warnings).toMatchObject([{ origin }]);
  });

  test('is refused at once if it needs credentials that it may not have', async () => {
    const { url, origin } = await split(needing({ type: 'http', scheme: 'Bearer' }));
    await expect(describeUpstream({ url, credentials: bearer() })).rejects.toThrow(`its interface is at ${origin}.`);
    expect((await describeUpstream({ url, credentials: bearer(), origins: [origin] })).protocol).toBe('a2a');
  });

  test('passes the guard if it is on another host', async () => {
    const { url, requests } = await split({}, 'elsewhere.test');
    const guard = (allow) => createGuard({ allow, resolve: async () => ['127.0.0.1'] });
    await expect(describeUpstream({ url }, undefined, guard([]))).rejects.toThrow('must have a public address');
    expect((await failureOf(send(url, {}, { guard: guard([]) }))).kind).toBe('undelivered');
    expect(requests).toEqual([]);
    await collect(send(url, { credentials: bearer() }, { guard: guard(['127.0.0.1']) }));
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test('is not reached by a redirect, of the card or of a call', async () => {
    const other = await serve(done);
    const away = (_, response) => response.writeHead(307, { location: other.url }).end();
    const { url } = await serve(away);
    await expect(describeUpstream({ url, credentials: bearer() })).rejects.toThrow(`redirects to ${other.url}`);
    await failureOf(send((await handMade(away)).url, { credentials: bearer() }));
    expect(other.requests).toEqual([]);
  });
});

test.each([
  [KEY_IN_HEADER, undefined, /requires an API key\. Configure/],
  [{ type: 'oauth2' }, apiKey(), /requires a bearer token\. Configure/],
  [{ ...KEY_IN_HEADER, in: 'query' }, apiKey(), /an API key in the query/],
  [{ type: 'http', scheme: 'basic' }, bearer(), /HTTP basic/],
  [{ mtlsSecurityScheme: {} }, bearer(), /mutual TLS/],
])('a card that requires %j is refused with the reason', async (scheme, credentials, reason) => {
  const { url } = await handMade(done, needing(scheme));
  await expect(describeUpstream({ url, credentials })).rejects.toThrow(reason);
});

test.each([
  'https://me:hush@a.test',
  'a.test?api_key=hush',
  'https://a.test/?t=hush0123456789abcdefgh',
  'https://a.test/#token=hush',
])('%s is refused without being quoted', (url) =>
  expect(() => assertNoSecret(url)).toThrow(/^(?!.*hush).*configure it as the agent's credentials/),
);

test.each(['localhost:9999', 'https://a.test/agents/7d444840-9dc0-11d1-b245-5ffdce74fad2?api-version=2025-01-01'])(
  '%s holds no secret',
  (url) => expect(() => assertNoSecret(url)).not.toThrow(),
);
