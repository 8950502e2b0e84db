/** The JSON-RPC binding. It needs nothing of Express, which would cost more than a read does. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Extensions } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import { A2A_ERROR_CODE, toJsonRpcError } from '@a2a-js/sdk/errors';
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from '@a2a-js/sdk/server';
import { CantonA2AError } from '../../util/errors.js';
import { isObject, type JsonObject, parseExactJson } from '../../util/json.js';
import { sendEvent, sendJson, setStatus } from '../../util/serve.js';
import { minorVersion, userOf } from './call.js';
import { toA2aError } from './errors.js';
import { agentAt, type EdgeOptions, openCall, readJsonText } from './http-call.js';

/** JSON-RPC's general code for an error that the server defines. */
const SERVER_ERROR = -32000;
const ENDPOINT = /^\/agents\/([^/?]+)\/([^/?]+)\/?(?:\?(.*))?$/;

/** A refusal of a number in the body should still name the request. */
function idIn(text: string): unknown {
  try {
    const { id } = JSON.parse(text);
    return typeof id === 'string' || Number.isInteger(id) ? id : null;
  } catch {
    return null;
  }
}

/** The result answers a POST to an agent's own address, and returns false for any other request. */
export function createJsonRpc(options: EdgeOptions) {
  const { handler, log } = options;
  const current = new JsonRpcTransportHandler(handler);
  const legacy = new LegacyJsonRpcTransportHandler(handler);

  async function answer(
    request: IncomingMessage,
    response: ServerResponse,
    [, owner = '', agentId = '', query]: string[],
  ) {
    const { headers } = request;
    const requestedVersion = minorVersion(
      headers['a2a-version'] ?? (query && new URLSearchParams(query).get('A2A-Version')),
    );
    const isLegacy = requestedVersion === '0.3';
    let text = '';
    try {
      const call = openCall('jsonrpc', agentAt(owner, agentId), response, options);
      text = await readJsonText(request, response);
      const body = parseExactJson(text);
      validateVersion(requestedVersion, await handler.getAgentCard(), 'JSONRPC');
      const rpc: JsonObject = isObject(body) ? body : {};
      const { message, configuration } = isObject(rpc.params) ? rpc.params : ({} as JsonObject);
      if (!isLegacy) call.wireMessage = message;
      // Servers of 0.3 wait unless told not to, and the SDK's translation would not.
      else if (isObject(configuration)) configuration.blocking ??= true;

      const extensions = headers['a2a-extensions'] ?? headers['x-a2a-extensions'];
      const requestedExtensions = extensions ? Extensions.parseServiceParameter(String(extensions)) : undefined;
      const context = new ServerCallContext({ user: userOf(call), requestedVersion, requestedExtensions });
      const nameExtensions = () => {
        if (!context.activatedExtensions || response.headersSent) return;
        response.setHeader(isLegacy ? 'x-a2a-extensions' : 'a2a-extensions', context.activatedExtensions);
      };
      const reply = await (isLegacy ? legacy : current).handle(rpc, context);
      nameExtensions();
      if (!(Symbol.asyncIterator in reply)) return sendReply(response, withVersionHint(reply, rpc, isLegacy));
      for await (const event of reply) {
        nameExtensions();
        sendEvent(response, event);
      }
      response.end();
    } catch (cause) {
      const status = (code: number) => setStatus(response, code);
      if (cause instanceof CantonA2AError && cause.code === 'too-large') status(413);
      const fault = toA2aError(cause, { transport: 'jsonrpc', headers, setStatus: status }, log);
      const legacyError = { ...LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(fault), data: fault.metadata };
      const error = isLegacy ? legacyError : toJsonRpcError(fault);
      const isSyntax = cause instanceof CantonA2AError && cause.cause instanceof SyntaxError;
      const reply = {
        jsonrpc: '2.0',
        id: idIn(text),
        error: isSyntax ? { code: A2A_ERROR_CODE.PARSE_ERROR, message: error.message } : error,
      };
      if (!response.headersSent) return sendReply(response, reply);
      sendEvent(response, reply);
      response.end();
    }
  }

  return (request: IncomingMessage, response: ServerResponse): boolean => {
    const match = request.method === 'POST' ? ENDPOINT.exec(request.url ?? '') : null;
    if (match) void answer(request, response, match);
    return match !== null;
  };
}

/** The commonest first mistake: a 1.0 method without the header that says so. */
function withVersionHint(reply: object, { method }: JsonObject, isLegacy: boolean): object {
  const error = 'error' in reply && isObject(reply.error) ? reply.error : undefined;
  if (!isLegacy || error?.code !== A2A_ERROR_CODE.METHOD_NOT_FOUND || !/^[A-Z]/.test(String(method))) return reply;
  return {
    ...reply,
    error: { ...error, message: 'That is no method of A2A 0.3. For 1.0, send the header "A2A-Version: 1.0".' },
  };
}

/** The SDK calls any error that A2A lacks an internal one, though a refusal is nothing of the kind. */
function sendReply(response: ServerResponse, reply: object): void {
  const error = 'error' in reply && isObject(reply.error) ? reply.error : undefined;
  const isRefusal = error?.code === A2A_ERROR_CODE.INTERNAL_ERROR && ![200, 500].includes(response.statusCode);
  sendJson(response, isRefusal ? { ...reply, error: { ...error, code: SERVER_ERROR } } : reply);
}
