/** The gRPC binding. One port serves every network and agent, so a call names its own. */
import { promisify } from 'node:util';
import { LegacyA2AService, legacyGrpcService } from '@a2a-js/sdk/compat/v0_3/server/grpc';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import {
  Metadata,
  Server,
  ServerCredentials,
  type ServerUnaryCall,
  type ServerWritableStream,
  type sendUnaryData,
  type UntypedServiceImplementation,
} from '@grpc/grpc-js';
import type { Logger } from 'pino';
import { access, type Headers } from '../../access/access.js';
import type { Door } from '../../access/door.js';
import type { Caller } from '../../access/scopes.js';
import { parseAgentKey } from '../../bridge/agent-path.js';
import type { AgentKey } from '../../bridge/directory.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { assertPlainJson } from '../../util/json.js';
import { drained, MAX_BODY_BYTES, untilGone } from '../../util/serve.js';
import { STATUSES, shownError } from '../../util/statuses.js';
import { type Call, minorVersion, userOf } from './call.js';
import type { EdgeOptions } from './http-call.js';

export interface GrpcDestination extends EdgeOptions {
  /** The agent of a call that names none. */
  rootAgent?: AgentKey;
  welcome(caller: Caller): Promise<void> | undefined;
}

type GrpcCall = ServerUnaryCall<unknown, unknown> | ServerWritableStream<unknown, unknown>;
type Method = (call: GrpcCall, callback?: sendUnaryData<unknown>) => unknown;

const KEEPALIVE_MS = 30_000;
/** A party id has `::`, and a network's name cannot. */
const TENANT = /^(?:([\w-]+)\/(?=[^/]*::))?(.*)$/s;

function statusOf(error: unknown, log: Logger) {
  const { code, message, details = {} } = shownError(error, log);
  const metadata = new Metadata();
  const names = { tier: 'tier', limit: 'limit', retryAfterMs: 'grpc-retry-pushback-ms' };
  for (const [field, name] of Object.entries(names)) if (field in details) metadata.set(name, String(details[field]));
  return { code: STATUSES[code].grpc, details: message, metadata };
}

/** It listens at once, so that its port can go on cards, and answers once `serve` is called. */
export async function listenGrpc({ host, port }: { host: string; port: number }) {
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

  function serve(door: Door, destinations: Map<string, GrpcDestination>, log: Logger): void {
    const calls = new WeakMap<GrpcCall, Call>();

    /** Resolves to the call's network. */
    async function open(call: GrpcCall): Promise<string> {
      const headers: Headers = call.metadata.getMap();
      call.metadata.set('a2a-version', minorVersion(headers['a2a-version']));
      const tenant = (call.request as { tenant?: string }).tenant || String(headers['x-a2a-agent'] ?? '');
      const [, network, name] = TENANT.exec(tenant) ?? [];
      await door.enter(headers, {
        network,
        describe: () => ({ action: `gRPC ${call.getPath()}`, address: call.getPeer().replace(/:\d+$/, '') }),
      });
      const caller = access.require(headers);
      const destination = destinations.get(caller.network);
      if (!destination) throw new CantonA2AError('invalid', `The network ${caller.network} has no gateway here.`);
      await destination.welcome(caller);
      // A protobuf number can be NaN, which JSON would turn into null.
      assertPlainJson(call.request);
      const agent = name ? parseAgentKey(name) : destination.rootAgent;
      if (name && !agent) throw new CantonA2AError('invalid', 'An agent is named as OWNER/AGENT_ID.');
      let gone: AbortSignal | undefined;
      const signal = () => (gone ??= untilGone(call, 'cancelled', destination.stopping, caller.ended()));
      const ready = async () => ('write' in call ? drained(call, signal()) : undefined);
      calls.set(call, { transport: 'grpc', caller, agent, headers, signal, drained: ready });
      return caller.network;
    }

    const userBuilder = async (call: GrpcCall) => userOf(calls.get(call) as Call);
    for (const [definition, implement] of [
      [A2AService, grpcService],
      [LegacyA2AService, legacyGrpcService],
    ] as const) {
      const services = new Map(
        [...destinations].map(([name, { handler }]) => [name, implement({ requestHandler: handler, userBuilder })]),
      );
      const methods = Object.keys(definition).map((name): [string, Method] => [
        name,
        (call, callback) =>
          open(call).then(
            (network) => (services.get(network)?.[name] as Method | undefined)?.(call, callback),
            (error) => (callback ? callback(statusOf(error, log)) : call.emit('error', statusOf(error, log))),
          ),
      ]);
      server.addService(definition, Object.fromEntries(methods) as UntypedServiceImplementation);
    }
  }

  return { port: bound, serve, close: () => server.forceShutdown() };
}
