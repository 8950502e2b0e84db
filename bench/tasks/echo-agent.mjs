/** An echo agent on the stock SDK, in a process of its own. Given a file, it keeps its tasks there, durably. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { AgentCard, StreamResponse } from '@a2a-js/sdk';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { DatabaseTaskStore } from '@a2a-js/sdk/server/database';
import { jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import Database from 'better-sqlite3';
import express from 'express';
import { Kysely, SqliteDialect } from 'kysely';

function sqliteStore(file) {
  execFileSync('npx', ['--no', 'a2a-db', 'upgrade', '--url', `sqlite:${file}`]);
  const database = new Database(file);
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  return new DatabaseTaskStore(new Kysely({ dialect: new SqliteDialect({ database }) }));
}

const app = express();
const server = app.listen(0, '127.0.0.1');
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
const requestHandler = new DefaultRequestHandler(
  AgentCard.fromJSON(card),
  file ? sqliteStore(file) : new InMemoryTaskStore(),
  {
    async execute({ taskId, contextId, userMessage }, bus) {
      const artifact = { artifactId: 'echo', parts: [{ text: userMessage.parts[0].content.value }] };
      for (const event of [
        { task: { id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } } },
        { artifactUpdate: { taskId, contextId, artifact } },
        { statusUpdate: { taskId, contextId, status: { state: 'TASK_STATE_COMPLETED' } } },
      ]) {
        const { $case, value } = StreamResponse.fromJSON(event).payload;
        bus.publish({ kind: $case, data: value });
      }
    },
  },
);
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat: { enabled: true } };
app.get('/.well-known/agent-card.json', (_request, response) => response.json(card));
app.use('/a2a', express.json({ limit: '2mb' }), jsonRpcHandler(options), restHandler(options));

const grpc = new Server();
grpc.addService(A2AService, grpcService(options));
const port = await promisify(grpc.bindAsync).call(grpc, '127.0.0.1:0', ServerCredentials.createInsecure());

process.send({ url, grpcUrl: `127.0.0.1:${port}` });
process.on('disconnect', () => process.exit());
