/**
 * The part of JSON API v1 that the driver uses, in front of a participant's v2. It follows Canton 3.3's service in its
 * replies, errors, offsets and parties, and in how its streams merge what their reader is too slow to take.
 */
import { once } from 'node:events';
import express from 'express';
import { WebSocketServer } from 'ws';
import { streamFrames } from '../../../src/ledger/json-api/stream.js';

const GRPC = { 3: 'INVALID_ARGUMENT', 5: 'NOT_FOUND', 6: 'ALREADY_EXISTS', 9: 'FAILED_PRECONDITION', 10: 'ABORTED' };
const CONTRACTS_PER_FRAME = 2;
const hexOf = (offset) => offset.toString(16).padStart(18, '0');
const isKnown = (templateId) => templateId.startsWith('#canton-a2a-');
const refusal = (status, text, more = {}) => ({ status, errors: [text], ...more });

/** The service keeps only the text of an invalid argument or a missing right, and calls a bad token its own fault. */
function errorOf(status, { code, cause, errorCategory, grpcCodeValue }) {
  const message = errorCategory > 0 ? `${code}(${errorCategory},0): ${cause}` : 'An error occurred.';
  if (code === 'LEDGER_API_INTERNAL_ERROR') return refusal(400, `JsonError: ${cause}`);
  if (grpcCodeValue === 3) return refusal(400, message);
  if (grpcCodeValue === 7) return refusal(401, message);
  const ledgerApiError = { code: grpcCodeValue, message, details: [] };
  const text = `${GRPC[grpcCodeValue] ?? 'UNAUTHENTICATED'}: ${message}`;
  return refusal(grpcCodeValue === 16 ? 500 : status, text, { ledgerApiError });
}

const createdOf = ({ contractId, templateId, createArgument: payload, signatories, observers = [] }) => ({
  created: { contractId, templateId, payload, signatories, observers },
  matchedQueries: [0],
});

/** Archives come first, and a contract that came and went leaves only its archive. */
function frameOf(transactions) {
  const events = transactions.flatMap((transaction) => transaction.events);
  const archives = events.flatMap(({ ArchivedEvent: event }) => event ?? []);
  const isKept = (event) => event && !archives.some(({ contractId }) => contractId === event.contractId);
  return {
    events: [
      ...archives.map(({ contractId, templateId }) => ({ archived: { contractId, templateId } })),
      ...events.flatMap(({ CreatedEvent: event }) => (isKept(event) ? createdOf(event) : [])),
    ],
    offset: hexOf(transactions.at(-1).offset),
  };
}

export async function startV1StandIn(participantUrl) {
  let held: Promise<void> | undefined;

  async function v2(token, path, body?, method = body ? 'POST' : 'GET') {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${participantUrl}/v2/${path}`, { method, headers, body: JSON.stringify(body) });
    const reply = await response.json();
    if (!response.ok) throw errorOf(response.status, reply);
    return reply;
  }

  const userOf = (token) => JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString()).sub;
  const shown = (rights = []) =>
    rights.flatMap(({ kind }) => Object.entries(kind).map(([type, { value }]) => ({ type, ...value })));
  const rightsOf = async (token, userId = userOf(token)) => shown((await v2(token, `users/${userId}/rights`)).rights);
  const partiesOf = async (token, types) =>
    (await rightsOf(token)).flatMap(({ type, party }) => (types.includes(type) ? party : []));
  const detailsOf = ({ party, isLocal }) => ({ identifier: party, isLocal });

  const changeRights =
    (method) =>
    async (token, { userId, rights }) => {
      const kinds = rights.map(({ type, party }) => ({ kind: { [type]: { value: { party } } } }));
      return shown(Object.values(await v2(token, `users/${userId}/rights`, { userId, rights: kinds }, method))[0]);
    };

  const submit =
    (kind) =>
    async (token, { templateId, payload, contractId, choice, argument, meta = {} }) => {
      if (!isKnown(templateId)) throw refusal(400, `JsonError: Cannot resolve template ID, given: ${templateId}`);
      const { commandId = crypto.randomUUID(), actAs = await partiesOf(token, ['CanActAs']) } = meta;
      const command = { templateId, createArguments: payload, contractId, choice, choiceArgument: argument };
      const submission = { commandId, actAs, commands: [{ [kind]: command }] };
      return { completionOffset: hexOf((await v2(token, 'commands/submit-and-wait', submission)).completionOffset) };
    };

  const routes = {
    'POST /v1/create': submit('CreateCommand'),
    'POST /v1/exercise': submit('ExerciseCommand'),
    'POST /v1/create-and-exercise': submit('CreateAndExerciseCommand'),
    'GET /v1/user': async (token) => ({ userId: userOf(token) }),
    'GET /v1/user/rights': (token) => rightsOf(token),
    'POST /v1/user/rights': (token, { userId }) => rightsOf(token, userId),
    'POST /v1/user/rights/grant': changeRights('POST'),
    'POST /v1/user/rights/revoke': changeRights('PATCH'),
    'GET /v1/parties': async (token) => (await v2(token, 'parties')).partyDetails.map(detailsOf),
    'POST /v1/parties/allocate': async (token, { identifierHint }) =>
      detailsOf((await v2(token, 'parties', { partyIdHint: identifierHint })).partyDetails),
  };

  const app = express().use(express.json({ limit: '4mb' }), async ({ method, path, headers, body }, response) => {
    try {
      const route = routes[`${method} ${path}`] ?? (() => Promise.reject(refusal(404, `${method}, uri: ${path}`)));
      response.json({ status: 200, result: await route(headers.authorization.replace('Bearer ', ''), body) });
    } catch (error) {
      const reply = error.errors ? error : refusal(500, 'HTTP JSON API Server Error');
      response.status(reply.status).json(reply);
    }
  });

  async function stream(socket, token, [{ templateIds, offset }], signal) {
    const send = (frame) => socket.send(JSON.stringify(frame));
    const read = (path, request) =>
      streamFrames({ url: `${participantUrl.replace('http', 'ws')}/v2/${path}`, token, request, signal });
    const unknownTemplateIds = templateIds.filter((id) => !isKnown(id));
    if (!templateIds.some(isKnown)) throw refusal(400, 'Cannot resolve any template ID from request');
    if (unknownTemplateIds.length > 0) send({ warnings: { unknownTemplateIds } });
    const cumulative = templateIds.filter(isKnown).map((templateId) => ({
      identifierFilter: { TemplateFilter: { value: { templateId } } },
    }));
    const parties = await partiesOf(token, ['CanActAs', 'CanReadAs']);
    if (parties.length === 0) throw refusal(401, 'Unable to convert user token into a set of claims');
    const filtersByParty = Object.fromEntries(parties.map((party) => [party, { cumulative }]));
    const eventFormat = { filtersByParty, verbose: true };
    const begin = offset ? Number.parseInt(offset, 16) : (await v2(token, 'state/ledger-end')).offset;

    if (!offset) {
      const events = [];
      for await (const run of read('state/active-contracts', { activeAtOffset: begin, eventFormat })) {
        events.push(...run.map(({ contractEntry }) => createdOf(contractEntry.JsActiveContract.createdEvent)));
      }
      while (events.length > CONTRACTS_PER_FRAME) send({ events: events.splice(0, CONTRACTS_PER_FRAME) });
      send({ events, offset: hexOf(begin) });
    }
    const includeTransactions = { eventFormat, transactionShape: 'TRANSACTION_SHAPE_ACS_DELTA' };
    const waiting = [];
    const flush = () => waiting.length > 0 && send(frameOf(waiting.splice(0)));
    for await (const run of read('updates', { beginExclusive: begin, updateFormat: { includeTransactions } })) {
      waiting.push(...run.flatMap(({ update }) => update.Transaction?.value ?? []));
      if (held) held.then(flush);
      else flush();
    }
  }

  const server = app.listen(0, '127.0.0.1');
  const sockets = new WebSocketServer({ server, path: '/v1/stream/query', handleProtocols: () => 'daml.ws.auth' });
  sockets.on('connection', (socket, { headers }) => {
    const token = /jwt\.token\.([^,]+)/.exec(headers['sec-websocket-protocol'])[1];
    const closed = new AbortController();
    socket.on('close', () => closed.abort());
    socket.once('message', (data) =>
      stream(socket, token, JSON.parse(data), closed.signal).catch((error) => {
        if (error.errors) socket.send(JSON.stringify(error));
        socket.close(error.errors ? 1000 : 1011);
      }),
    );
  });
  await once(server, 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** What happens during `work` reaches each live stream as one frame. Snapshots go on as ever. */
    async merging(work) {
      held = work().finally(() => (held = undefined));
      await held;
    },
    async close() {
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}

/** The service in front of a test participant: a real one where its address is set, and otherwise the stand-in. */
export async function startV1(participantUrl) {
  const { CANTON_URL, CANTON_V1_URL, CANTON_V1_CONSUMER_URL } = process.env;
  if (!CANTON_V1_URL) return startV1StandIn(participantUrl);
  return { url: participantUrl === CANTON_URL ? CANTON_V1_URL : CANTON_V1_CONSUMER_URL, close: async () => {} };
}

export const onRealV1 = Boolean(process.env.CANTON_V1_URL);
