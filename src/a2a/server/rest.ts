/** The HTTP+JSON binding: the SDK's routes, behind our authentication and our exact JSON. */
import { toLegacyHTTPError } from '@a2a-js/sdk/compat/v0_3/server';
import { restStatusFor, toRestErrorBody } from '@a2a-js/sdk/errors';
import { restHandler } from '@a2a-js/sdk/server/express';
import { type Request, Router } from 'express';
import { isObject, parseExactJson } from '../../util/json.js';
import { sendJson, setStatus } from '../../util/serve.js';
import { type Call, minorVersion, userOf } from './call.js';
import { toA2aError } from './errors.js';
import { type EdgeOptions, openCall, readJsonText } from './http-call.js';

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
      const fault = toA2aError(cause, { transport: 'rest', headers: request.headers }, options.log, {
        'too-large': undefined,
      });
      setStatus(response, restStatusFor(fault));
      if (version === '0.3') return sendJson(response, { ...toLegacyHTTPError(fault), data: fault.metadata });
      const { error } = toRestErrorBody(fault, response.statusCode);
      return sendJson(response, {
        error: { ...error, status: error.status === 'UNKNOWN' ? fault.reason : error.status },
      });
    }
    routes(request, response, next);
  });
}
