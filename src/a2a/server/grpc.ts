/** The gRPC binding. One port serves every agent, so a call names its own. */
import { promisify } from 'node:util';
import { LegacyA2AService, legacyGrpcService } from '@a2a-js/sdk/compat/v0_3/server/grpc';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials, type ServerUnaryCall, type ServerWritableStream } from '@grpc/grpc-js';
import { parseAgentKey } from '../../bridge/agent-path.js';
import type { AgentKey } from '../../bridge/directory.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { assertPlainJson } from '../../util/json.js';
import { drained, MAX_BODY_BYTES, untilGone } from '../../util/serve.js';
import { minorVersion, userOf } from './call.js';
import { toA2aError } from './errors.js';
import type { EdgeOptions } from './http-call.js';

export interface GrpcOptions {
  host: string;
  port: number;
  /** The agent of a call that names none. */
  rootAgent?: AgentKey;
}

type GrpcCall = ServerUnaryCall<unknown, unknown> | ServerWritableStream<unknown, unknown>;

const KEEPALIVE_MS = 30_000;

/** It listens at once, so that its port can go on cards, and answers once `serve` is called. */
export async function listenGrpc({ host, port, rootAgent }: GrpcOptions) {
  const server = new Server({
    'grpc.max_receive_message_length': MAX_BODY_BYTES,
    'grpc.keepalive_time_ms': KEEPALIVE_MS,
  });
  const address = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  const bound = await promisify(server.bindAsync.bind(server))(address, ServerCredentials.createInsecure()).catch(
    (error) => {
      throw new CantonA2AError('conflict', `Cannot serve gRPC on ${address}: ${messageOf(error)}`);
    },
  );

  function serve({ handler, access, log, stopping }: EdgeOptions): void {
    async function userBuilder(call: GrpcCall) {
      const headers = call.metadata.getMap();
      call.metadata.set('a2a-version', minorVersion(headers['a2a-version']));
      try {
        const consumer = access.require(headers).party;
        // A protobuf number can be NaN, which JSON would turn into null.
        assertPlainJson(call.request);
        const name = (call.request as { tenant?: string }).tenant || headers['x-a2a-agent'];
        const agent = name ? parseAgentKey(String(name)) : rootAgent;
        if (name && !agent) throw new CantonA2AError('invalid', 'An agent is named as OWNER/AGENT_ID.');
        let gone: AbortSignal | undefined;
        const signal = () => (gone ??= untilGone(call, 'cancelled', stopping));
        const ready = async () => ('write' in call ? drained(call, signal()) : undefined);
        return userOf({ transport: 'grpc', consumer, agent, headers, signal, drained: ready });
      } catch (error) {
        throw toA2aError(error, { transport: 'grpc' }, log);
      }
    }
    server.addService(A2AService, grpcService({ requestHandler: handler, userBuilder }));
    server.addService(LegacyA2AService, legacyGrpcService({ requestHandler: handler, userBuilder }));
  }

  return { port: bound, serve, close: () => server.forceShutdown() };
}
