import { promisify } from 'node:util';
import { StreamResponse } from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { createGuard } from '../../../src/a2a/outbound/guard.js';
import { State } from '../../../src/bridge/protocol.js';
import { staticToken } from '../../../src/util/tokens.js';
import {
  cardAt,
  collect,
  context,
  failureOf,
  message,
  resultOf,
  serve,
  statesOf,
  taskIn,
  upstreamAt,
} from './support.js';

const finished = (fields?) => StreamResponse.fromJSON({ task: taskIn(State.completed, fields) });

async function grpcAgent(answer, host = '127.0.0.1') {
  const calls = [];
  const server = new Server();
  server.addService(A2AService, {
    sendMessage(call, done) {
      calls.push(call);
      answer(done, call, server);
    },
  });
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
  onTestFinished(() => server.forceShutdown());
  const { url } = await serve(() => cardAt(`${host}:${port}`, {}, 'GRPC'));
  const send = (fields?, options?) => upstreamAt(url, fields, options).send(message(), context());
  return { url, calls, send, origins: [`${host}:${port}`] };
}

test.each([
  ['UNAUTHENTICATED', 'undelivered'],
  ['PERMISSION_DENIED', 'undelivered'],
  ['INVALID_ARGUMENT', 'refused'],
  ['UNAVAILABLE', 'unknown'],
  ['RESOURCE_EXHAUSTED', 'unknown'],
  ['DEADLINE_EXCEEDED', 'unknown'],
  ['NOT_FOUND', 'unknown'],
  ['INTERNAL', 'unknown'],
])('%s is %s, and the call is not repeated', async (name, kind) => {
  const agent = await grpcAgent((done) => done({ code: status[name], details: 'at 127.0.0.1' }));
  const error = await failureOf(agent.send());
  expect(error).toMatchObject({ name: 'UpstreamError', kind });
  expect(error.message).not.toContain('127.0.0.1');
  expect(agent.calls).toHaveLength(1);
});

test('a server that dies during the call leaves it unknown', async () => {
  const agent = await grpcAgent((_done, _call, server) => server.forceShutdown());
  expect((await failureOf(agent.send())).kind).toBe('unknown');
});

test('a call that is stopped is unknown', async () => {
  const stop = new AbortController();
  const { url } = await grpcAgent(() => stop.abort());
  expect((await failureOf(upstreamAt(url).send(message(), context({ signal: stop.signal })))).kind).toBe('unknown');
});

test('its port gets a token only if it is configured, and a new one when that is refused', async () => {
  const agent = await grpcAgent((done, { metadata }) =>
    metadata.get('authorization')[0] === 'Bearer new' ? done(null, finished()) : done({ code: status.UNAUTHENTICATED }),
  );
  const credentials = (tokens = ['old', 'new']) => ({ bearer: staticToken(() => tokens.shift()) });
  expect((await failureOf(agent.send({ credentials: credentials() }))).kind).toBe('undelivered');
  await collect(agent.send({ credentials: credentials(), origins: agent.origins }));
  expect(agent.calls.map(({ metadata }) => metadata.get('authorization'))).toEqual([
    [],
    ['Bearer old'],
    ['Bearer new'],
  ]);
});

test('another host is called only through the guard', async () => {
  const agent = await grpcAgent((done) => done(null, finished()), 'elsewhere.test');
  const through = (allow) => agent.send({}, { guard: createGuard({ allow, resolve: async () => ['127.0.0.1'] }) });
  expect((await failureOf(through([]))).kind).toBe('undelivered');
  expect(agent.calls).toEqual([]);
  expect(statesOf(await collect(through(['127.0.0.1'])))).toEqual([State.completed]);
  expect(agent.calls[0].getHost()).toMatch(/^elsewhere\.test:/);
});

test('a number that JSON lacks does not become null', async () => {
  const parts = [{ data: { rate: Number.NaN, cap: Number.POSITIVE_INFINITY } }];
  const agent = await grpcAgent((done) => done(null, finished({ artifacts: [{ artifactId: 'a', parts }] })));
  expect(resultOf(await collect(agent.send()))).toEqual([{ data: { rate: 'NaN', cap: 'Infinity' } }]);
});
