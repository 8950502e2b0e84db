import { randomUUID } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ErrorCode, type Implementation, type JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { UpstreamError } from '../../../bridge/upstream.js';
import type { JsonObject } from '../../../util/json.js';
import { packageVersion } from '../../../util/package.js';
import { badReply, brokenOff } from '../faults.js';
import type { HeaderMap } from '../headers.js';
import { createFetch, type FetchOptions, type McpServer, mcpFault } from './fetch.js';

const GOODBYE_MS = 2000;

/** The first two mean that the server has the request. The last is a result or an error. */
export type Step = { accepted: true } | { progress: JsonObject } | { result: JsonObject } | { error: UpstreamError };

export interface Session {
  about: Partial<Implementation> & { instructions?: string };
  /** The server keeps state for this session, and so it can also forget it. */
  isStateful: boolean;
  /** If the signal fires, the server is asked to stop. */
  request(method: string, params: JsonObject, signal: AbortSignal, headers?: HeaderMap): AsyncGenerator<Step>;
  end(): Promise<void>;
}

export async function openSession(server: McpServer, signal: AbortSignal, headers?: HeaderMap): Promise<Session> {
  const client = new Client({ name: 'canton-a2a', version: packageVersion() });
  const onLost = () => void client.close();
  const first = new StreamableHTTPClientTransport(server.url, {
    fetch: createFetch(server, { headers, signal, onLost }),
  });
  await client.connect(first);
  const { sessionId, protocolVersion } = first;
  const about = { ...client.getServerVersion(), instructions: client.getInstructions() };
  await client.close();

  /** One for each request, so that each has its caller's headers and its own end. */
  async function openTransport(options: FetchOptions) {
    const transport = new StreamableHTTPClientTransport(server.url, { sessionId, fetch: createFetch(server, options) });
    if (protocolVersion) transport.setProtocolVersion(protocolVersion);
    await transport.start();
    return transport;
  }

  /** For messages whose loss changes nothing for us. */
  const tell = (say: (transport: StreamableHTTPClientTransport) => Promise<void>) =>
    openTransport({ headers, signal: AbortSignal.timeout(GOODBYE_MS), onLost() {} })
      .then((transport) => say(transport).finally(() => transport.close()))
      .catch(() => {});

  async function* request(method: string, params: JsonObject, signal: AbortSignal, headers?: HeaderMap) {
    // Not a counter: servers that share one transport among clients cross the answers to equal ids.
    const id = randomUUID();
    const inbox = new EventEmitter();
    const steps = on(inbox, 'step');
    const post = (step: Step) => inbox.emit('step', step);
    const fail = (error: unknown) => post({ error: asUpstreamError(error) });
    const transport = await openTransport({ headers, signal, onLost: fail });
    let accepted = false;
    const abort = () => {
      tell((other) => other.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: id } }));
      // Until then it is the failed POST that knows whether the request left.
      if (accepted) fail(brokenOff(signal.reason, signal));
    };
    transport.onerror = fail;
    transport.onmessage = (message) => {
      if ('method' in message && 'id' in message) tell((other) => other.send(answerTo(message)));
      else if ('method' in message) {
        if (message.params?.progressToken === id) post({ progress: message.params });
      } else if (message.id !== id) fail(badReply('it answers another request.'));
      else post('result' in message ? { result: message.result } : { error: mcpFault(message.error, server) });
    };
    signal.addEventListener('abort', abort);
    const _meta = { ...(params._meta as JsonObject), progressToken: id };
    transport.send({ jsonrpc: '2.0', id, method, params: { ...params, _meta } }).then(() => {
      accepted = true;
      post(signal.aborted ? { error: brokenOff(signal.reason, signal) } : { accepted });
    }, fail);
    try {
      for await (const [step] of steps as AsyncIterable<[Step]>) {
        yield step;
        if ('result' in step || 'error' in step) return;
      }
    } finally {
      signal.removeEventListener('abort', abort);
      await transport.close();
    }
  }

  return {
    about,
    isStateful: sessionId !== undefined,
    request,
    end: () => tell((transport) => transport.terminateSession()),
  };
}

/** We declare no capability, so a ping is all that a server may ask of us. */
const answerTo = ({ id, method }: { id: string | number; method: string }): JSONRPCMessage =>
  method === 'ping'
    ? { jsonrpc: '2.0', id, result: {} }
    : { jsonrpc: '2.0', id, error: { code: ErrorCode.MethodNotFound, message: 'Method not found' } };

const asUpstreamError = (error: unknown) =>
  error instanceof UpstreamError ? error : badReply('it is not an MCP message, or its stream was lost.', error);
