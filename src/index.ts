/** The package's API. The server's code is loaded only by the two functions that start one. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import type { FunctionAgent } from './a2a/upstream/function-agent.js';
import { clientOver } from './client/client.js';
import { createHttp } from './client/http.js';
import type { Client, ClientOptions } from './client/types.js';
import type { CantonA2AError } from './util/errors.js';

export {
  type CallInfo,
  type CapabilityFunction,
  DeclineError,
  type FunctionAgent,
} from './a2a/upstream/function-agent.js';
export { State } from './bridge/protocol.js';
export { InDoubtError, TaskError } from './client/errors.js';
export { factsOf } from './client/task.js';
export type * from './client/types.js';
export { CantonA2AError, type ErrorCode } from './util/errors.js';

export interface ServiceOptions {
  /** A configuration file's path, or its content, whose paths are then relative to the working folder. */
  config: string | object;
  /** Agents that are functions of this program, by id. */
  agents?: Record<string, FunctionAgent> | undefined;
  /** By default, JSON lines go to standard error. */
  log?: Logger | undefined;
  /** The service is stopping itself, as its database was lost or restored under it. Start a new one. */
  onLost?(error: CantonA2AError): void;
}

export interface Service {
  /** Where callers reach it. */
  url: string;
  /** Answers the calls that wait, lets running work end, and closes everything. It may be called twice. */
  stop(): Promise<void>;
}

export interface Middleware extends Service {
  (request: IncomingMessage, response: ServerResponse, next: () => void): void;
}

export const createClient = (options: ClientOptions): Client => clientOver(createHttp(options));

async function start(options: ServiceOptions, isMounted: boolean) {
  const node = await (await import('./cli/embedding.js')).startEmbedded(options, isMounted);
  node.lost.then(options.onLost);
  return node;
}

/** Runs the configured roles on a server of their own, as `canton-a2a serve` does. */
export async function serve(options: ServiceOptions): Promise<Service> {
  const { url, stop } = await start(options, false);
  return { url, stop };
}

/** Runs the configured roles for `app.use`. A request for any route but theirs goes on untouched. */
export async function createMiddleware(options: ServiceOptions): Promise<Middleware> {
  const { url, stop, middleware } = await start(options, true);
  return Object.assign(middleware, { url, stop });
}
