/** An agent on the stock SDK, on all three bindings, that does what the conformance kit asks for by message id. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { AgentCard, StreamResponse } from '@a2a-js/sdk';
import {
  DefaultPushNotificationSender,
  DefaultRequestHandler,
  InMemoryPushNotificationStore,
  InMemoryTaskStore,
} from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import express from 'express';

const FILE = { filename: 'output.txt', mediaType: 'text/plain' };
const INLINE_FILE = { raw: Buffer.from('A small file').toString('base64'), ...FILE };

const status = (state, text?) => ({ state: `TASK_STATE_${state}`, text });
const artifact = (part, flags = {}) => ({ part, flags });
const [working, completed] = [status('WORKING'), status('COMPLETED')];
const streamed = (...steps) => [working, ...steps, completed];

/** By the start of the message id. The longest match wins. */
const SCRIPTS = {
  '': [status('COMPLETED', 'Done')],
  'tck-complete-task': [status('COMPLETED', 'Hello from TCK')],
  'tck-artifact-text': [artifact({ text: 'Generated text content' }), completed],
  'tck-artifact-file': [artifact(INLINE_FILE), completed],
  'tck-artifact-file-url': [artifact({ url: 'https://example.com/output.txt', ...FILE }), completed],
  'tck-artifact-data': [artifact({ data: { key: 'value', count: 42 } }), completed],
  'tck-message-response': [{ reply: 'Direct message response' }],
  'tck-input-required': [status('INPUT_REQUIRED')],
  'tck-reject-task': [status('REJECTED', 'rejected')],
  'tck-stream-001': streamed(artifact({ text: 'Stream hello from TCK' })),
  'tck-stream-002': [completed],
  'tck-stream-003': streamed(artifact({ text: 'Stream task lifecycle' })),
  'tck-stream-ordering-001': streamed(artifact({ text: 'Ordered output' })),
  'tck-stream-artifact-text': streamed(artifact({ text: 'Streamed text content' })),
  'tck-stream-artifact-file': streamed(artifact(INLINE_FILE)),
  'tck-stream-artifact-chunked': streamed(
    artifact({ text: 'chunk-1 ' }),
    artifact({ text: 'chunk-2' }, { append: true, lastChunk: true }),
  ),
  'test-resubscribe-message-id': streamed({ waitMs: 4000 }),
};

function scriptFor(messageId) {
  const matches = Object.keys(SCRIPTS).filter((prefix) => messageId.startsWith(prefix));
  return SCRIPTS[matches.sort((one, other) => other.length - one.length)[0]];
}

async function play(steps, bus, ids) {
  const say = (text) => ({ messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }], ...ids });
  for (const { state, text, part, flags, reply, waitMs } of steps) {
    if (waitMs) {
      await sleep(waitMs);
      continue;
    }
    const status = { state, message: text && say(text), timestamp: new Date().toISOString() };
    const { $case, value } = StreamResponse.fromJSON({
      message: reply && { ...say(reply), taskId: undefined },
      statusUpdate: state && { ...ids, status },
      artifactUpdate: part && { ...ids, artifact: { artifactId: 'result', parts: [part] }, ...flags },
    }).payload;
    bus.publish({ kind: $case, data: value });
  }
}

function createExecutor() {
  const contexts = new Map();
  return {
    async execute({ taskId, contextId, task, userMessage }, bus) {
      const steps = scriptFor(userMessage.messageId);
      contexts.set(taskId, contextId);
      const fresh = StreamResponse.fromJSON({ task: { id: taskId, contextId, status: status('SUBMITTED') } });
      if (!steps[0].reply)
        bus.publish({ kind: 'task', data: task ?? { ...fresh.payload.value, history: [userMessage] } });
      await play(steps, bus, { taskId, contextId });
    },
    cancelTask: (taskId, bus) => play([status('CANCELED')], bus, { taskId, contextId: contexts.get(taskId) }),
  };
}

/** The kit registers webhooks on public hosts. They are stored and listed, but only those on loopback are called. */
function loopbackSender(store) {
  const isLocal = ({ url }) => ['localhost', '127.0.0.1'].includes(URL.parse(url)?.hostname);
  return new DefaultPushNotificationSender({ load: async (...key) => (await store.load(...key)).filter(isLocal) });
}

export async function startScriptedAgent() {
  const app = express();
  const http = app.listen(0, '127.0.0.1');
  await once(http, 'listening');
  const url = `http://127.0.0.1:${http.address().port}`;
  const grpc = new Server();
  const grpcPort = await promisify(grpc.bindAsync).call(grpc, '127.0.0.1:0', ServerCredentials.createInsecure());

  const addresses = { JSONRPC: `${url}/rpc`, 'HTTP+JSON': `${url}/rest`, GRPC: `127.0.0.1:${grpcPort}` };
  const card = AgentCard.fromJSON({
    name: 'Scripted agent',
    description: 'Does what the start of the message id asks for',
    version: '1.0.0',
    supportedInterfaces: Object.entries(addresses).map(([protocolBinding, url]) => ({
      url,
      protocolBinding,
      protocolVersion: '1.0',
    })),
    capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
    defaultInputModes: ['text/plain', 'application/json'],
    defaultOutputModes: ['text/plain', 'application/json'],
    skills: [{ id: 'script', name: 'Script', description: 'Plays a script', tags: ['test'] }],
  });
  const webhooks = new InMemoryPushNotificationStore();
  const requestHandler = new DefaultRequestHandler(
    card,
    new InMemoryTaskStore(),
    createExecutor(),
    undefined,
    webhooks,
    loopbackSender(webhooks),
    async () => card,
  );
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
  app.use('/rpc', jsonRpcHandler(options));
  app.use('/rest', restHandler(options));
  grpc.addService(A2AService, grpcService(options));

  function close() {
    grpc.forceShutdown();
    http.close();
    http.closeAllConnections();
  }
  return { url, close };
}
