/** The checkout that a user approves before a message is sent, and the keys that sign it and the receipts. */

import { SendMessageRequest } from '@a2a-js/sdk';
import { Router } from 'express';
import { sendRequestOf } from '../a2a/server/requests.js';
import type { Access } from '../access/access.js';
import type { Controls } from '../access/mandates/controls.js';
import { takeMandates } from '../access/mandates/presented.js';
import { taskScopeOf } from '../access/scopes.js';
import type { AgentKey } from '../bridge/directory.js';
import type { Gateway } from '../bridge/gateway/gateway.js';
import type { Admission } from '../bridge/gateway/intake.js';
import { CantonA2AError } from '../util/errors.js';
import type { JsonObject } from '../util/json.js';
import { schemaCheck } from '../util/schemas.js';
import { sendJson } from '../util/serve.js';
import { bodyOf } from './body.js';

const checkBody = schemaCheck<AgentKey & JsonObject>('mandates.schema.json', 'checkoutRequest');

/** Undoes the write in which a message was about to be stored. */
class DryRun extends Error {
  constructor(readonly admission: Admission) {
    super('A dry run stores nothing.');
  }
}

interface Options {
  gateway: Gateway;
  controls: Controls;
  access: Access;
  jwks: object;
}

export function checkoutRoutes({ gateway, controls, access, jwks }: Options): Router {
  return Router()
    .get('/v1/mandates/.well-known/jwks.json', (_request, response) => sendJson(response, jwks))
    .post('/v1/checkouts', async (http, response) => {
      const { headers } = http;
      const caller = access.requireWriter(headers);
      const { owner, agentId, ...params } = await bodyOf(checkBody, http, response);
      const given = sendRequestOf(SendMessageRequest.fromJSON(params), { headers, wireMessage: params.message });
      const { request } = takeMandates(given);
      // The message takes the very path that it will take when it is sent, so that both read it alike.
      const admit = (_tx: unknown, admission: Admission) => Promise.reject(new DryRun(admission));
      const scope = { ...taskScopeOf(caller), agent: { owner, agentId } };
      const outcome = await gateway.send(scope, { ...request, admit }).catch((error) => {
        if (error instanceof DryRun) return error;
        throw error;
      });
      if (outcome instanceof DryRun) return sendJson(response, controls.quote(caller, request, outcome.admission));
      throw new CantonA2AError('conflict', `This message has been sent already, in task ${outcome.task.id}.`);
    });
}
