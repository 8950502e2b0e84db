/**
 * An echo agent on the stock SDK, in a process of its own. Given a file, it keeps its tasks there, durably.
 * A text that begins with "hold" is worked on until a POST to /release, and then comes back a word at a time.
 */
import { execFileSync } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { promisify } from 'node:util';
import { AgentCard, StreamResponse } from '@a2a-js/sdk';
import { DefaultRequestHandler } from '@a2a-js/sdk/server';
import { DatabaseTaskStore } from '@a2a-js/sdk/server/database';
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import Database from 'better-sqlite3';
import express from 'express';
import { Kysely, SqliteDialect } from 'kysely';
import { LRUCache } from 'lru-cache';

function sqliteStore(file) {
  execFileSync('npx', ['--no', 'a2a-db', 'upgrade', '--url', `sqlite:${file}`]);
  const database = new Database(file);
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  return new DatabaseTaskStore(new Kysely({ dialect: new SqliteDialect({ database }) }));
}

/** The SDK's memory store forgets nothing, so it would not last a million tasks. */
function recentStore() {
  const tasks = new LRUCache({ max: 10_000 });
  return { load: async (id) => structuredClone(tasks.get(id)), save: async (task) => void tasks.set(task.id, task) };
}

const holds = new EventEmitter().setMaxListeners(0);

function publishOn(bus, event) {
  const { $case, value } = StreamResponse.fromJSON(event).payload;
  bus.publish({ kind: $case, data: value });
}

const cancelTask = async (taskId, bus) =>
  publishOn(bus, { statusUpdate: { taskId, status: { state: 'TASK_STATE_CANCELED' } } });

async function execute({ taskId, contextId, userMessage }, bus) {
  const publish = (event) => publishOn(bus, event);
  const say = (text, append) =>
    publish({ artifactUpdate: { taskId, contextId, append, artifact: { artifactId: 'echo', parts: [{ text }] } } });
  const become = (state) => publish({ statusUpdate: { taskId, contextId, status: { state } } });

  const text = userMessage.parts[0].content.value;
  publish({ task: { id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } } });
  if (text.startsWith('hold')) {
    const [first, ...others] = text.split(' ');
    become('TASK_STATE_WORKING');
    say(first);
    await new Promise((resolve) => holds.once('release', resolve));
    for (const word of others) say(word, true);
  } else say(text);
  become('TASK_STATE_COMPLETED');
}

const app = express();
const server = app.listen({ port: 0, host: '127.0.0.1', backlog: 4096 });
// With Node's 5 s, an agent that falls behind closes connections that hold an unread call.
server.keepAliveTimeout = 75_000;
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
const card = {
  name: 'Echo',
  description: 'Repeats a message.',
  version: '1.0.0',
  capabilities: { streaming: true },
  supportedInterfaces: ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((protocolBinding) =>
    ['1.0', '0.3'].map((protocolVersion) => ({ url: `${url}/a2a`, protocolBinding, protocolVersion })),
  ),
  skills: [{ id: 'echo', name: 'Echo', description: 'Repeats a message.', tags: [] }],
};

const [file] = process.argv.slice(2);
const store = file ? sqliteStore(file) : recentStore();
const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card), store, { execute, cancelTask });
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat: { enabled: true } };
app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
app.post('/release', (_request, response) => response.json(holds.emit('release')));
app.use('/a2a', express.json({ limit: '2mb' }), jsonRpcHandler(options), restHandler(options));

const grpc = new Server();
grpc.addService(A2AService, grpcService(options));
const port = await promisify(grpc.bindAsync).call(grpc, '127.0.0.1:0', ServerCredentials.createInsecure());

console.log(JSON.stringify({ url, grpcUrl: `127.0.0.1:${port}` }));
process.on('SIGTERM', () => process.exit());
