/** An agent on the stock SDK, on loopback. Its logic is written in the A2A 1.0 JSON of src/bridge/protocol.ts. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { AgentCard, Message, StreamResponse, Task } from '@a2a-js/sdk';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { State } from '../../src/bridge/protocol.js';

/** A string stands for one text part. */
const partsOf = (content) => (typeof content === 'string' ? [{ text: content }] : content);

function turnOf(bus, { taskId, contextId }, before?) {
  let opened = false;
  const publish = (event) => {
    const { $case, value } = StreamResponse.fromJSON(event).payload;
    bus.publish({ kind: $case, data: value });
  };
  const say = (content) => ({ messageId: randomUUID(), role: 'ROLE_AGENT', parts: partsOf(content), contextId });
  // The SDK wants every stream to open with the task.
  const update = (event) => {
    if (!opened && before) publish({ task: before });
    opened = true;
    publish(event);
  };
  const status = (state, content?) => {
    const message = content === undefined ? undefined : { ...say(content), taskId };
    update({ statusUpdate: { taskId, contextId, status: { state, message, timestamp: new Date().toISOString() } } });
  };
  const artifact = (content, { append = false, lastChunk = false, ...fields } = {}) => {
    const artifact = { artifactId: 'result', parts: partsOf(content), ...fields };
    update({ artifactUpdate: { taskId, contextId, artifact, append, lastChunk } });
  };
  return {
    taskId,
    contextId,
    /** Publishes a `StreamResponse` as it is. */
    publish,
    status,
    artifact,
    /** Answers with a plain message and no task. */
    reply: (content) => publish({ message: say(content) }),
    complete(content?) {
      if (content !== undefined) artifact(content);
      status(State.completed);
    },
  };
}

/**
 * `execute(turn)` gets `{ message, text, task, headers, request, taskId, contextId }` (`task` on a further turn) and
 * the methods of `turnOf`. `cancel(turn)` reports CANCELED by default. `card` is merged over the agent's card, and
 * `before` is Express middleware. `calls` lists each message that reached `execute`, `cancels` each task id that
 * reached `cancel`, and `requests` each HTTP request.
 */
export async function startStockAgent({
  execute = (turn) => turn.complete(turn.message.parts),
  cancel = (turn) => turn.status(State.canceled),
  streaming = true,
  binding = 'JSONRPC',
  version = '1.0',
  card = {},
  before = (_request, _response, next) => next(),
  port = 0,
} = {}) {
  const calls = [];
  const cancels = [];
  const requests = [];
  const contexts = new Map();
  const app = express();
  const server = app.listen(port, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const grpc = binding === 'GRPC' ? await startGrpc(version) : undefined;
  const address = grpc?.address ?? `${url}/a2a`;

  const profile = {
    name: 'Stock agent',
    description: 'An agent on the stock SDK',
    version: '1.0.0',
    capabilities: { streaming },
    defaultInputModes: ['text/plain', 'application/json'],
    defaultOutputModes: ['text/plain', 'application/json'],
    skills: [{ id: 'answer', name: 'Answer', description: 'Answers a message', tags: ['test'] }],
  };
  const protocolVersion = version === '1.0' ? '1.0' : '0.3';
  const current = { ...profile, supportedInterfaces: [{ url: address, protocolBinding: binding, protocolVersion }] };
  const legacy = { ...profile, url: address, preferredTransport: binding, protocolVersion: `${version}.0` };

  const requestHandler = new DefaultRequestHandler(
    AgentCard.fromJSON({ ...current, ...card }),
    new InMemoryTaskStore(),
    {
      async execute(context, bus) {
        const { taskId, contextId } = context;
        const message = Message.toJSON(context.userMessage);
        const task = context.task && Task.toJSON(context.task);
        const text = (message.parts ?? []).flatMap((part) => part.text ?? []).join('\n');
        const headers = context.context.user?.headers;
        calls.push(message);
        contexts.set(taskId, contextId);
        const opening = task ?? { id: taskId, contextId, status: { state: State.submitted }, history: [message] };
        await execute({ ...turnOf(bus, context, opening), message, text, task, headers, request: context.request });
      },
      async cancelTask(taskId, bus) {
        cancels.push(taskId);
        await cancel(turnOf(bus, { taskId, contextId: contexts.get(taskId) }));
      },
    },
  );
  const userBuilder = async (call) =>
    Object.assign(await UserBuilder.noAuthentication(), { headers: call.headers ?? call.metadata.getMap() });
  const options = { requestHandler, userBuilder, legacyCompat: { enabled: version !== '1.0' } };

  app.use(express.json({ limit: '64mb', type: ['application/json', 'application/a2a+json'] }));
  app.use((request, response, next) => {
    requests.push({ method: request.method, path: request.path, headers: request.headers, body: request.body });
    before(request, response, next);
  });
  app.get('/.well-known/agent-card.json', (_request, response) => {
    response.json({ ...(version === '1.0' ? current : legacy), ...card });
  });
  if (grpc) grpc.serve(options);
  else app.use('/a2a', binding === 'JSONRPC' ? jsonRpcHandler(options) : restHandler(options));

  async function close() {
    grpc?.close();
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }
  return { url, grpcOrigin: grpc && `http://${grpc.address}`, calls, cancels, requests, close };
}

async function startGrpc(version) {
  const { Server, ServerCredentials } = await import('@grpc/grpc-js');
  const sdk = await (version === '1.0'
    ? import('@a2a-js/sdk/server/grpc')
    : import('@a2a-js/sdk/compat/v0_3/server/grpc'));
  const server = new Server();
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
  return {
    address: `127.0.0.1:${port}`,
    serve: (options) =>
      server.addService(sdk.A2AService ?? sdk.LegacyA2AService, (sdk.grpcService ?? sdk.legacyGrpcService)(options)),
    close: () => server.forceShutdown(),
  };
}
