/** The auditor's view of one workflow. */
import { Router } from 'express';
import type { Access } from '../access/access.js';
import { csvOf } from '../audit/csv.js';
import type { Traces } from '../audit/traces.js';
import { queryReader } from '../registry/openapi.js';
import { CantonA2AError } from '../util/errors.js';
import { jsonPieces, type OpenRead, sendPieces } from './reader.js';

const readQuery = queryReader<{ format?: 'json' | 'csv' }>('/v1/traces/{traceId}');

interface Options {
  /** Absent where the configuration has no auditor. */
  traces?: Traces;
  access: Access;
  openRead: OpenRead;
}

export function traceRoutes({ traces, access, openRead }: Options): Router {
  return Router().get('/v1/traces/:traceId', async (request, response) => {
    const { party } = access.require(request.headers);
    const gone = openRead(request, response, party);
    if (!traces) throw new CantonA2AError('not-found', 'Traces need an auditor section in the configuration.');
    const { traceId } = request.params;
    const format = readQuery(request).format ?? request.accepts('json', 'csv');
    const trace = await traces.read(party, traceId);
    if (format === 'csv') {
      response.attachment(`trace-${traceId.replace(/[^\w.-]/g, '_').slice(0, 128)}.csv`);
      return sendPieces(response, 'text/csv; charset=utf-8', csvOf(traceId, trace), gone);
    }
    const head = { traceId, party, history: trace.history };
    return sendPieces(response, 'application/json', jsonPieces(head, 'steps', trace.steps), gone);
  });
}
