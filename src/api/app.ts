/** Joins the routes of whichever roles run here into one HTTP listener. */
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import express, { type ErrorRequestHandler, type RequestHandler } from 'express';
import type { Logger } from 'pino';
import { access } from '../access/access.js';
import { CantonA2AError } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { sendJson, setStatus } from '../util/serve.js';
import { STATUSES, shownError } from '../util/statuses.js';

export interface Routes {
  /** Tried first, without Express. Each returns whether it took the request. */
  hot: ((request: IncomingMessage, response: ServerResponse) => boolean)[];
  routers: RequestHandler[];
}

export function sendError(response: ServerResponse, cause: unknown, log: Logger): void {
  const error = cause instanceof URIError ? new CantonA2AError('invalid', 'The path has a broken % escape.') : cause;
  const { code, message, details } = shownError(error, log);
  if (response.headersSent) return void response.destroy();
  setStatus(response, STATUSES[code].http);
  sendJson(response, { error: { code: STATUSES[code].http, status: STATUSES[code].name, message, ...details } });
}

export function createListener({ hot, routers }: Routes, log: Logger): RequestListener {
  function refuse(error: unknown, response: ServerResponse): void {
    access.report(response.req.headers, error);
    sendError(response, error, log);
  }

  const onError: ErrorRequestHandler = (error, _request, response, _next) => refuse(error, response);
  const app = express()
    .disable('x-powered-by')
    .disable('etag')
    .use(routers)
    .use(({ method, path }) => {
      throw new CantonA2AError('not-found', `Nothing here answers ${method} ${excerpt(path, 300)}.`);
    })
    .use(onError);

  return (request, response) => {
    response.setHeader('x-content-type-options', 'nosniff');
    try {
      if (!hot.some((take) => take(request, response))) app(request, response);
    } catch (error) {
      refuse(error, response);
    }
  };
}
