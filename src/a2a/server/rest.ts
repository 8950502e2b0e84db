/** The HTTP+JSON binding: the SDK's routes, behind our authentication and our exact JSON. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { A2A_CONTENT_TYPE, Task } from '@a2a-js/sdk';
import { toLegacyHTTPError } from '@a2a-js/sdk/compat/v0_3/server';
import { restStatusFor, toRestErrorBody } from '@a2a-js/sdk/errors';
import { ServerCallContext } from '@a2a-js/sdk/server';
import { restHandler } from '@a2a-js/sdk/server/express';
import { type Request, Router } from 'express';
import { isObject, parseExactJson } from '../../util/json.js';
import { sendJson, setStatus } from '../../util/serve.js';
import { type Call, minorVersion, userOf } from './call.js';
import { toA2aError } from './errors.js';
import { agentAt, type EdgeOptions, openCall, readJsonText } from './http-call.js';

const POLL = /^\/agents\/([^/?]+)\/([^/?]+)\/tasks\/([\da-f-]+)$/;

function refuse(cause: unknown, response: ServerResponse, version: string, { log }: EdgeOptions): void {
  const fault = toA2aError(cause, { transport: 'rest', headers: response.req.headers }, log, {
    'too-large': undefined,
  });
  setStatus(response, restStatusFor(fault));
  const { error } = toRestErrorBody(fault, response.statusCode);
  const status = error.status === 'UNKNOWN' ? fault.reason : error.status;
  if (version === '0.3') sendJson(response, { ...toLegacyHTTPError(fault), data: fault.metadata });
  else sendJson(response, { error: { ...error, status } }, A2A_CONTENT_TYPE);
}

/** The result answers a plain GetTask of 1.0 without Express, and returns false for any other request. */
export function createRestPoll(options: EdgeOptions) {
  async function answer(response: ServerResponse, [, owner = '', agentId = '', id = '']: string[]) {
    const user = userOf(openCall('rest', agentAt(owner, agentId), response, options));
    const task = await options.handler.getTask({ id, tenant: '' }, new ServerCallContext({ user }));
    sendJson(response, Task.toJSON(task), A2A_CONTENT_TYPE);
  }

  return ({ method, url = '', headers }: IncomingMessage, response: ServerResponse): boolean => {
    const isPlain = method === 'GET' && headers['a2a-version'] === '1.0' && !headers['a2a-extensions'];
    const match = isPlain ? POLL.exec(url) : null;
    if (match) answer(response, match).catch((cause) => refuse(cause, response, '1.0', options));
    return match !== null;
  };
}

export function createRest(options: EdgeOptions): Router {
  const calls = new WeakMap<Request, Call>();
  const routes = restHandler({
    requestHandler: options.handler,
    userBuilder: async (request) => userOf(calls.get(request) as Call),
    legacyCompat: { enabled: true },
  });

  return Router().use('/agents/:owner/:agentId', async (request, response, next) => {
    const { owner, agentId } = request.params;
    if (request.path.startsWith('/.well-known/')) return next();
    const version = minorVersion(request.headers['a2a-version'] ?? request.query['A2A-Version']);
    request.headers['a2a-version'] = version;
    response.setHeader('cache-control', 'no-store');
    try {
      const call = openCall('rest', { owner, agentId }, response, options);
      const text = await readJsonText(request, response);
      request.body = text === '' ? undefined : parseExactJson(text);
      if (version !== '0.3' && isObject(request.body)) call.wireMessage = request.body.message;
      calls.set(request, call);
    } catch (cause) {
      return refuse(cause, response, version, options);
    }
    routes(request, response, next);
  });
}
