import type { ServerCallContext, User } from '@a2a-js/sdk/server';
import type { Caller, Headers } from '../../access/access.js';
import type { AgentKey } from '../../bridge/directory.js';

/** One authenticated call, whichever binding carries it. */
export interface Call {
  transport: 'jsonrpc' | 'rest' | 'grpc';
  caller: Caller;
  /** Absent only on gRPC, where a call about a task need not name its agent. */
  agent?: AgentKey;
  headers: Headers;
  /** The message as it was sent, before the SDK coerced its fields. */
  wireMessage?: unknown;
  /** Fires when the caller has gone, its key has lapsed, or the server is stopping. Made on first use, as most calls never wait. */
  signal(): AbortSignal;
  /** Resolves when the connection can take another event. */
  drained(): Promise<void>;
  /** For a fault that A2A has no error for. */
  setStatus?(status: number): void;
}

/** The SDK hands the request handler nothing of a call but its user. */
export const userOf = (call: Call): User & { call: Call } => ({
  isAuthenticated: true,
  userName: call.caller.id,
  call,
});

export const callOf = (context: ServerCallContext): Call => (context.user as ReturnType<typeof userOf>).call;

/** The spec says to ignore patch numbers, and the SDK refuses them. No version means 0.3. */
export const minorVersion = (header: unknown): string =>
  String(header ?? '')
    .trim()
    .replace(/^(\d+\.\d+)\.\d+$/, '$1') || '0.3';
