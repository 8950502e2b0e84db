import type { Message, StreamResponse, Task } from '../../bridge/protocol.js';
import type { CallContext } from '../../bridge/upstream.js';
import { callerHeaders, type HeaderMap, headerText } from './headers.js';

export type Binding = 'JSONRPC' | 'HTTP+JSON' | 'GRPC';
export type Version = '0.2' | '0.3' | '1.0';

export interface Dialect {
  binding: Binding;
  version: Version;
  tenant?: string;
}

/** How objects are spelt. Before 1.0, JSON-RPC had a form of its own, and the other bindings used protobuf's. */
export type Form = 'current' | 'legacy-json' | 'legacy-proto';

export const formOf = ({ binding, version }: Dialect): Form =>
  version === '1.0' ? 'current' : binding === 'JSONRPC' ? 'legacy-json' : 'legacy-proto';

/** One A2A interface. Each method is one call, and fails with an `UpstreamError`. */
export interface Transport {
  send(message: Message, blocking: boolean, context: CallContext): Promise<StreamResponse>;
  stream(message: Message, context: CallContext): AsyncIterable<StreamResponse>;
  subscribe(taskId: string, context: CallContext): AsyncIterable<StreamResponse>;
  get(taskId: string, context: CallContext): Promise<Task>;
  cancel(taskId: string, context: CallContext): Promise<Task>;
}

export type Operation = keyof Transport;

/** The spec's "service parameters": HTTP headers, or gRPC metadata. */
export function serviceParameters({ version }: Dialect, context: CallContext, message?: Message): HeaderMap {
  const headers = callerHeaders(context);
  if (version !== '0.2') headers['a2a-version'] = version;
  if (message?.extensions?.length) {
    headers[version === '1.0' ? 'a2a-extensions' : 'x-a2a-extensions'] = message.extensions.map(headerText).join(',');
  }
  return headers;
}
