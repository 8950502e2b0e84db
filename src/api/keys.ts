/** The admin's routes for API keys and the audit log. */

import { type Request, type Response, Router } from 'express';
import { access } from '../access/access.js';
import type { Door } from '../access/door.js';
import type { Key, KeySettings } from '../access/keys.js';
import { CantonA2AError } from '../util/errors.js';
import { schemaCheck } from '../util/schemas.js';
import { sendJson } from '../util/serve.js';
import { bodyOf } from './body.js';

const AUDIT_PAGE_SIZE = 200;

const checkNewKey = schemaCheck<KeySettings>('config.schema.json', 'newKey');
const checkRotation = schemaCheck<{ graceSeconds: number }>('config.schema.json', 'rotation');

function sendKey({ headers }: Request, response: Response, key: Key): void {
  const { id, subject, scopes, expiresAt } = key;
  access.note(headers, { id, subject, scopes, expiresAt });
  sendJson(response, key);
}

export function keyRoutes(door: Door): Router {
  return Router()
    .use(['/v1/admin/keys', '/v1/admin/audit'], ({ headers }, _response, next) => {
      access.requireAdmin(headers);
      next();
    })
    .get('/v1/admin/keys', (_request, response) => sendJson(response, { keys: door.keys.list() }))
    .post('/v1/admin/keys', async (request, response) => {
      const settings = await bodyOf(checkNewKey, request, response);
      door.policy.check(settings, 'body');
      if (settings.expiresAt && !(Date.parse(settings.expiresAt) > Date.now())) {
        throw new CantonA2AError('invalid', 'body.expiresAt must be in the future.');
      }
      sendKey(request, response.status(201), await door.keys.create(settings));
    })
    .post('/v1/admin/keys/:id/rotate', async (request, response) => {
      const { graceSeconds } = await bodyOf(checkRotation, request, response);
      sendKey(request, response, await door.keys.rotate(request.params.id, graceSeconds));
    })
    .post('/v1/admin/keys/:id/revoke', async (request, response) => {
      sendKey(request, response, await door.keys.revoke(request.params.id));
    })
    .get('/v1/admin/audit', async ({ query }, response) => {
      const before = query.pageToken ? Number(query.pageToken) : Number.MAX_SAFE_INTEGER;
      if (!Number.isSafeInteger(before)) throw new CantonA2AError('invalid', 'pageToken must be from an earlier page.');
      const entries = await door.journal.entries(before, AUDIT_PAGE_SIZE);
      sendJson(response, { entries, nextPageToken: String(entries[AUDIT_PAGE_SIZE - 1]?.seq ?? '') });
    });
}
