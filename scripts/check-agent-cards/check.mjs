/** Holds the client to what one card declares. The card is read here again, so that the client is not its own judge. */
import assert from 'node:assert/strict';
import { pino } from 'pino';
import { ANSWER, QUESTION, startMock } from './mock.mjs';

const TIMEOUT_MS = 20_000;
const BINDINGS = { JSONRPC: 'JSONRPC', 'HTTP+JSON': 'HTTP+JSON', REST: 'HTTP+JSON', GRPC: 'GRPC' };

/** The cards name real hosts. Should one outlast the rewriting, it is neither looked up nor called. */
const leftTheMock = () => new Error('The client tried to leave the mock.');
const guard = { check: () => Promise.reject(leftTheMock()), connect: (_target, done) => done(leftTheMock(), null) };

/** Points every URL at the mock, and keeps its path. */
function rewrite(text, origin) {
  return JSON.parse(text.replace(/^\uFEFF/, ''), (key, value) => {
    if (typeof value !== 'string') return value;
    const isAddress = key === 'url' && (URL.canParse(value) || /:\d+\s*$/.test(value));
    if (isAddress) return origin + (URL.parse(value)?.pathname.replace(/^[^/].*/, '') ?? '');
    return value.replace(/\b[a-z]+:\/\/[^\s/"')]+/gi, origin);
  });
}

/** The card's preferred interface among those that can be called. */
function dialectOf(card) {
  const older = [{ url: card.url, transport: card.preferredTransport }, ...(card.additionalInterfaces ?? [])];
  return [
    ...(card.supportedInterfaces ?? []).map((entry) => [entry, entry.protocolBinding, entry.protocolVersion]),
    ...older.map((entry) => [entry, entry.transport, card.protocolVersion ?? '0.2']),
  ]
    .map(([{ url }, binding = 'JSONRPC', version = '1.0']) => ({
      path: URL.parse(url)?.pathname,
      binding: BINDINGS[binding.toUpperCase()],
      version: version.split('.').slice(0, 2).join('.'),
      streaming: String(card.capabilities?.streaming).toLowerCase() === 'true',
    }))
    .find(({ path, binding, version }) => path && binding && ['0.2', '0.3', '1.0'].includes(version));
}

/** What an operator would configure for the card's first requirement, and the header that it must lead to. */
function accessTo(card) {
  const [required] = card.securityRequirements ?? card.security ?? [];
  if (!required) return {};
  const scheme = card.securitySchemes?.[Object.keys(required.schemes ?? required)[0]] ?? {};
  const keyName = scheme.apiKeySecurityScheme?.name ?? (scheme.type === 'apiKey' && scheme.name);
  if (keyName) return { credentials: { apiKey: () => 'mock-key' }, header: [keyName.toLowerCase(), 'mock-key'] };
  const bearer = { get: async () => 'mock-token', discard() {} };
  return { credentials: { bearer }, header: ['authorization', 'Bearer mock-token'] };
}

async function call(client, endpoint, signal) {
  const upstream = client.createUpstream({ endpoint, guard, log: pino({ level: 'silent' }) });
  const message = { messageId: 'question', role: 'ROLE_USER', parts: [{ text: QUESTION }] };
  let last;
  try {
    for await (last of upstream.send(message, { consumer: 'checker', traceId: 'trace', signal }));
  } finally {
    await upstream.close();
  }
  assert.equal(last?.task?.status.state, 'TASK_STATE_COMPLETED');
  assert.deepEqual(last.task.artifacts[0].parts, [{ text: ANSWER }]);
}

async function exercise(text, client, mock) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const card = rewrite(text, mock.origin);
  const dialect = dialectOf(card);
  const { credentials, header } = accessTo(card);
  assert.notEqual(dialect?.binding, 'GRPC', 'The mock does not serve gRPC, which this card prefers.');
  mock.serve({ card, dialect, header });

  let found;
  try {
    found = await client.describeUpstream({ url: mock.origin, credentials }, signal, guard);
  } catch (error) {
    assert(!dialect, `It declares a usable interface, but was refused: ${error.message}`);
    assert.match(error.message, /no usable interface: \w/);
    return { outcome: 'refused', detail: error.message };
  }
  assert(dialect, 'It declares no usable interface, but was exposed.');
  const ids = (skills = []) => [...new Set(skills.map(({ id, name }) => id ?? name))];
  assert.deepEqual(ids(found.profile.skills), ids(card.skills));
  await call(client, { url: found.url, protocol: found.protocol, credentials }, signal);
  assert.equal(mock.messages(), 1, 'The agent must get the message once.');
  const how = `${dialect.streaming ? 'streamed' : 'polled'}${header ? `, with ${header[0]}` : ''}`;
  return { outcome: 'called', detail: `${dialect.binding} ${dialect.version}, ${how}` };
}

/** `client` has `describeUpstream` and `createUpstream`. The outcome is 'called', 'refused' or 'FAILED'. */
export async function checkCard(text, client) {
  const mock = await startMock();
  const result = await exercise(text, client, mock).catch((error) => ({ outcome: 'FAILED', detail: error.message }));
  await mock.close();
  return mock.complaints.length > 0 ? { outcome: 'FAILED', detail: mock.complaints[0] } : result;
}
