/** The participant's parties, DARs, rights and identity providers, for the holder of the admin token. */

import { hash } from 'node:crypto';
import express, { type ErrorRequestHandler, type Request, type Response, Router } from 'express';
import type { Access } from '../access/access.js';
import type { IdentityProvider, NewParty, RightsChange } from '../ledger/admin.js';
import { LedgerError } from '../ledger/errors.js';
import type { Ledger } from '../ledger/ledger.js';
import { componentCheck, queryReader } from '../registry/openapi.js';
import { CantonA2AError, type ErrorCode, messageOf } from '../util/errors.js';
import { sendJson } from '../util/serve.js';
import { bodyOf } from './body.js';

export const MAX_DAR_BYTES = 32 * 1024 * 1024;

const BASE = '/v1/admin/ledger';
const ZIP_MAGIC = 'PK';

const readPage = queryReader<{ pageSize: number; pageToken?: string }>(`${BASE}/parties`);
const checkParty = componentCheck<NewParty>('NewParty');
const checkRights = componentCheck<RightsChange>('RightsChange');
const checkProvider = componentCheck<IdentityProvider>('NewIdentityProvider');
const checkProviderChange = componentCheck<Partial<IdentityProvider>>('IdentityProviderChange');
const checkId = componentCheck<string>('LedgerId');
const parseDar = express.raw({ type: () => true, limit: MAX_DAR_BYTES });

async function darOf(request: Request, response: Response): Promise<Buffer> {
  const error = await new Promise<unknown>((resolve) => parseDar(request, response, resolve));
  if ((error as { status?: number } | undefined)?.status === 413) {
    throw new CantonA2AError('too-large', `A DAR may have ${MAX_DAR_BYTES} bytes.`);
  }
  if (error) throw new CantonA2AError('invalid', `The body is unreadable: ${messageOf(error)}`);
  if (Buffer.isBuffer(request.body) && request.body.toString('latin1', 0, 2) === ZIP_MAGIC) return request.body;
  throw new CantonA2AError('invalid', "The body is not a DAR. Send the file's bytes as they are, and not in a form.");
}

/** To a task, any refusal is a conflict. Here the caller wrote the request, and can be told what is wrong with it. */
function codeOf({ kind, ledgerCode, message, code }: LedgerError): ErrorCode {
  // Canton files a DAR over its HTTP limit as an internal error, and a proxy answers 413.
  if (/EntityStreamSizeException|answered HTTP 413/.test(message)) return 'too-large';
  if (kind === 'stale') return 'not-found';
  if (kind !== 'rejected') return code;
  if (!ledgerCode) return 'invalid';
  return /^(INVALID_|MISSING_|DAR_PARSE)/.test(ledgerCode) && !/already exists/.test(message) ? 'invalid' : 'conflict';
}

const explain: ErrorRequestHandler = (error, _request, _response, next) =>
  next(error instanceof LedgerError ? new CantonA2AError(codeOf(error), error.message) : error);

/** Each write is noted before it is sent, so that the audit log also tells of one whose outcome is unknown. */
export function ledgerAdminRoutes({ ledger, access }: { ledger: Ledger; access: Access }): Router {
  const router = Router()
    .use(BASE, ({ headers }, _response, next) => {
      access.requireAdmin(headers);
      next();
    })
    .param('id', (_request, _response, next, id) => {
      checkId(id, 'The id');
      next();
    })
    .get(`${BASE}/parties`, async (request, response) => {
      sendJson(response, await ledger.admin.parties(readPage(request)));
    })
    .post(`${BASE}/parties`, async (request, response) => {
      const asked = await bodyOf(checkParty, request, response);
      access.note(request.headers, { ...asked });
      const details = await ledger.admin.allocateParty(asked);
      access.note(request.headers, { ...asked, party: details.party });
      sendJson(response.status(201), details);
    })
    .post(`${BASE}/dars`, async (request, response) => {
      const dar = await darOf(request, response);
      const facts = { bytes: dar.length, sha256: hash('sha256', dar) };
      access.note(request.headers, facts);
      await ledger.uploadDar(dar);
      sendJson(response, facts);
    })
    .get(`${BASE}/users/:id/rights`, async ({ params }, response) => {
      sendJson(response, { rights: await ledger.admin.rights(params.id) });
    })
    .get(`${BASE}/identity-providers`, async (_request, response) => {
      sendJson(response, { identityProviders: await ledger.admin.identityProviders() });
    })
    .post(`${BASE}/identity-providers`, async (request, response) => {
      const identityProvider = await bodyOf(checkProvider, request, response);
      access.note(request.headers, { identityProvider });
      const created = await ledger.admin.createIdentityProvider(identityProvider);
      sendJson(response.status(201), created);
    })
    .patch(`${BASE}/identity-providers/:id`, async (request, response) => {
      const { id } = request.params;
      const change = await bodyOf(checkProviderChange, request, response);
      access.note(request.headers, { identityProvider: { id, ...change } });
      sendJson(response, await ledger.admin.updateIdentityProvider(id, change));
    })
    .delete(`${BASE}/identity-providers/:id`, async ({ headers, params: { id } }, response) => {
      access.note(headers, { identityProvider: { id } });
      await ledger.admin.deleteIdentityProvider(id);
      sendJson(response, { id });
    });
  for (const action of ['grant', 'revoke'] as const) {
    router.post(`${BASE}/users/:id/rights/${action}`, async (request, response) => {
      const userId = request.params.id;
      const change = await bodyOf(checkRights, request, response);
      access.note(request.headers, { userId, ...change });
      sendJson(response, { changed: await ledger.admin[action](userId, change) });
    });
  }
  return router.use(BASE, explain);
}
