/** An auditor's node, with no gateway, follows a desk agent that calls a payment agent through the gateway. */
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { pino } from 'pino';
import request from 'supertest';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { newSecret } from '../../src/access/credential.js';
import { csvOf } from '../../src/audit/csv.js';
import { FeeTypes } from '../../src/bridge/fees/terms.js';
import { Types } from '../../src/bridge/model.js';
import { EXTENSION_URI, State } from '../../src/bridge/protocol.js';
import { loadConfig } from '../../src/cli/config.js';
import { startNode } from '../../src/cli/node.js';
import { create, exercise } from '../ledger/commands.js';
import { expectDescribed } from '../registry/described.js';
import { runCli } from '../support/cli.js';
import { collect, factsOf, stateOf } from '../support/client.js';
import { onCanton, unique } from '../support/ledger.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const FORMULA = '=HYPERLINK("x";"y"),\r\nwrong ü';
const AMOUNT = '12345678901234567890.1234567891';
const [key, ownerKey] = [newSecret('key'), newSecret('key')];
const traceId = `wire/${unique('42')}`;
const traced = (id) => ({ metadata: { [EXTENSION_URI]: { traceId: id } } });
let world;
let node;
let audited;
let outer;
let inner;

async function startAuditor() {
  const { auditor, owner, ledgers, folder } = world;
  const config = {
    dataDir: 'auditor',
    server: { port: 0 },
    ledger: { url: ledgers.provider.url, oauth: audited.oauth },
    apiKeys: [
      { key, party: auditor.party, readAs: [auditor.party] },
      { key: ownerKey, party: owner.party },
    ],
    auditor: { parties: [auditor.party] },
  };
  await writeFile(join(folder, 'auditor.json'), JSON.stringify(config));
  node = await startNode(loadConfig(join(folder, 'auditor.json')), { log: pino({ level: 'error' }) });
}

async function get(id, query = '', as = key) {
  const path = `/v1/traces/${encodeURIComponent(id)}${query}`;
  const response = await request(node.localUrl).get(path).set('authorization', `Bearer ${as}`);
  expectDescribed('get', path, response.type === 'text/csv' ? { status: 200, body: (await get(id)).body } : response);
  return response;
}

/** The auditor's participant may commit a transaction later than the consumer's. */
const traceWith = (id, kind) =>
  eventually(
    async () => (await get(id)).body,
    ({ steps }) => steps.some((step) => step.kind === kind),
  );
const linesOf = (steps) =>
  steps.filter(({ kind }) => kind !== 'start').map(({ agentId, kind }) => `${agentId} ${kind}`);

beforeAll(async () => {
  world = await startWorld();
  const { provider } = world.ledgers;
  const terms = { addAuditors: [world.auditor.party] };
  audited = { terms, oauth: provider.oauth(await provider.createUser('reader', { readAs: [world.auditor.party] })) };
  await startAuditor();

  const pay = (turn) => turn.complete([{ data: { settlementId: 's-1', settledAmount: AMOUNT } }]);
  const payer = await world.host('payer', { execute: pay }, { ...terms, capabilities: ['settlement'] });
  const secret = await world.host('unaudited');
  async function execute(turn) {
    if (!turn.task) return turn.status(State.inputRequired, 'Which currency?');
    const passedOn = traced(turn.message.metadata[EXTENSION_URI].traceId);
    await (await secret.client({ as: world.b })).send('not for the auditor', passedOn);
    inner = await (await payer.client({ as: world.b })).send({ amount: AMOUNT, currency: turn.text }, passedOn);
    turn.complete('Paid.');
  }
  const desk = await (await world.host('desk', { execute }, terms)).client();
  const asked = await desk.send('Pay the invoice.', traced(traceId));
  outer = await desk.send('USD', { taskId: asked.id });
  expect([outer, inner].map(stateOf)).toEqual(['COMPLETED', 'COMPLETED']);
  await desk.send('Another workflow.');
  await world.http('post', `/v1/tasks/${outer.id}/confirm`).expect(200);
  await world.http('post', `/v1/tasks/${inner.id}/dispute`, world.b).send({ reason: FORMULA }).expect(200);
});
afterAll(async () => {
  await node?.stop();
  await world?.close();
});

it('shows both agents in ledger order, with archived inputs, and nothing that the party cannot see', async () => {
  const { steps, history, party } = await traceWith(traceId, 'dispute');
  expect(party).toBe(world.auditor.party);
  expect(history).toMatchObject({ complete: true, stillReading: false, warnings: [] });
  expect(linesOf(steps).filter((line, index) => index === 1 || !line.endsWith('progress'))).toEqual([
    ...['desk request', 'desk progress', 'desk turn', 'payer request', 'payer record', 'desk record'],
    ...['desk confirmation', 'payer dispute'],
  ]);
  const offsets = steps.map(({ offset }) => offset);
  expect(offsets).toEqual(offsets.toSorted((x, y) => x - y));
  const step = (agentId, kind) => steps.find((each) => each.agentId === agentId && each.kind === kind);
  expect(step('desk', 'request').payload.message).toContain('Pay the invoice.');
  expect(step('payer', 'request')).toMatchObject({ consumer: world.b.party, payload: { amount: AMOUNT } });
  const { recordId, updateId, requestId } = factsOf(inner);
  expect(step('payer', 'record')).toMatchObject({ contractId: recordId, updateId, outcome: 'Success' });
  expect(step('payer', 'dispute')).toMatchObject({
    requestId,
    predecessor: recordId,
    by: world.b.party,
    reason: FORMULA,
  });
  expect(step('desk', 'confirmation')).toMatchObject({ attested: true, predecessor: factsOf(outer).recordId });
  expect(steps.filter((each) => !each.updateId || !each.time)).toEqual([]);
});

it('exports the same steps as CSV, with formulas defused and decimals whole', async () => {
  const { steps } = await traceWith(traceId, 'dispute');
  const { text, headers } = await get(traceId, '?format=csv');
  expect(headers['content-disposition']).toMatch(/^attachment; filename="?trace-wire_42-\w+\.csv"?$/);
  const rows = parse(text, { bom: true, columns: true });
  expect(rows.map((row) => [row.kind, row.updateId, JSON.parse(row.payload)])).toEqual(
    steps.map((step) => [step.kind, step.updateId, step.payload]),
  );
  expect(rows.at(-1).reason).toBe(`'${FORMULA}`);
  expect(rows.find((row) => row.amount)).toMatchObject({ amount: AMOUNT, currency: 'USD' });
  expect(rows.find((row) => row.settledAmount)).toMatchObject({ settledAmount: AMOUNT, attested: 'false' });
});

it.each([
  ...['=1+1', '+1', '-1+1', '@A1', '\t=1', '\r=1', '\n=1', ' =1', '＝1', '-1.5\n=1'].map((text) => [text, `'${text}`]),
  ...['-0.1000000000', '007', 'a;=1', ''].map((text) => [text, text]),
])('writes the cell %j as %j', async (reason, cell) => {
  const csv = await collect(csvOf('t', { history: { warnings: [] }, steps: [[{ kind: 'cancel', reason }]] }));
  expect(parse(csv.join(''), { bom: true, columns: true })).toMatchObject([{ reason: cell }]);
});

it('shows an ask to cancel, the cancel itself with its reason, and a long conversation whole', async () => {
  const execute = (turn) => turn.status(State.inputRequired, 'And then?');
  const client = await (await world.host('patient', { execute }, audited.terms)).client();
  const asked = await client.send('Wait.', traced('asked'));
  const turns = onCanton ? 1 : 11;
  for (let turn = 0; turn < turns; turn++) await client.send(`Turn ${turn}.`, { taskId: asked.id });
  await client.cancel(asked.id);
  const { steps } = await traceWith('asked', 'record');
  expect(steps.filter(({ kind }) => kind === 'turn')).toHaveLength(turns);
  expect(linesOf(steps)).toContain('patient cancel-ask');
  expect(steps.at(-1)).toMatchObject({ outcome: 'Failure', failure: { kind: 'Canceled' } });

  await client.send('Wait.', traced('withdrawn'));
  const open = (await traceWith('withdrawn', 'start')).steps.find(({ kind }) => kind === 'start');
  const { party, ledger } = world.a;
  const cancel = exercise(Types.request, open.contractId, 'AgentRequest_Cancel', { party, reason: 'Too late.' });
  await ledger.submit({ commandId: unique('cancel'), actAs: party, commands: [cancel] });
  expect((await traceWith('withdrawn', 'cancel')).steps.at(-1)).toMatchObject({
    ...{ kind: 'cancel', agentId: 'patient', contractId: open.contractId },
    ...{ by: party, reason: 'Too late.' },
  });
});

it('leaves out a dispute that one side made up, about a record that stands', async () => {
  const { steps } = await traceWith(traceId, 'dispute');
  const { party, ledger } = world.owner;
  const { contractId: recordId } = steps.find(({ kind }) => kind === 'confirmation');
  const payload = { ...steps.at(-1).payload, recordId, disputingParty: party, recordSignatories: [] };
  await ledger.submit({ commandId: unique('forge'), actAs: party, commands: [create(Types.dispute, payload)] });
  expect((await get(traceId)).body.steps).toEqual(steps);
});

it.runIf(onCanton && process.env.TOKEN_DARS)("shows a fee's receipt", async () => {
  const { party, ledger } = world.owner;
  const [{ payload }] = (await traceWith(traceId, 'request')).steps;
  const ticket = { ...payload.header.ticket, traceId: 'paid' };
  const header = { ...payload.header, consumer: party, ticket, feePerRequest: '0.25' };
  const receipt = create(FeeTypes.receipt, { header, instrument: { admin: party, id: 'Coin' } });
  await ledger.submit({ commandId: unique('receipt'), actAs: party, commands: [receipt] });
  expect((await traceWith('paid', 'fee-paid')).steps).toMatchObject([{ agentId: 'desk', requestId: ticket.requestId }]);
  const rows = parse((await get('paid', '?format=csv')).text, { bom: true, columns: true });
  expect(rows).toMatchObject([{ kind: 'fee-paid', fee: '0.2500000000' }]);
});

it('answers only for audited parties, and only where there is an auditor', async () => {
  expect((await get('unknown')).body).toMatchObject({ steps: [], history: { complete: true } });
  expect((await get(traceId, '', ownerKey)).body.error.message).toMatch(/not audited here/);
  expect((await get(traceId, '', world.a.key)).status).toBe(401);
  expect((await get(traceId, '?format=xml')).body.error.message).toMatch(/one of: json, csv/);
  const asAuditor = { authorization: `Bearer ${ownerKey}`, 'x-canton-as': world.auditor.party };
  await request(node.localUrl).get('/v1/traces/any').set(asAuditor).expect(403);
  expect((await world.http('get', '/v1/traces/any')).body.error.message).toMatch(/auditor section/);
});

it('prints a table, JSON and CSV', async () => {
  const cli = async (...args) =>
    (await runCli(['trace', traceId, '--url', node.localUrl, '--key', key, ...args])).stdout;
  const { steps } = await traceWith(traceId, 'dispute');
  expect(JSON.parse(await cli('--json')).steps).toEqual(steps);
  expect(await cli('--csv')).toBe((await get(traceId, '?format=csv')).text);
  const lines = (await cli()).trim().split('\n');
  expect(lines).toHaveLength(steps.length + 1);
  expect(lines.at(-1)).toMatch(new RegExp(`dispute +payer .*${steps.at(-1).updateId} +=HYPERLINK`));
});

async function restartAuditor({ wipe }) {
  await node.stop();
  if (wipe) await rm(join(world.folder, 'auditor'), { recursive: true });
  await startAuditor();
}

it('reads the same trace again into a new data folder', async () => {
  const { steps } = await traceWith(traceId, 'dispute');
  await restartAuditor({ wipe: true });
  expect((await traceWith(traceId, 'dispute')).steps).toEqual(steps);
});

it.skipIf(onCanton)(
  'says when the ledger is out of reach, and when history was pruned before it was read',
  async () => {
    const { steps } = await traceWith(traceId, 'dispute');
    await world.ledgers.restart(async () => {
      expect((await get(traceId)).body).toMatchObject({ steps, history: { complete: false, stillReading: true } });
    });
    await eventually(async () => (await get(traceId)).body.history.complete);
    const end = await world.owner.ledger.end();
    await world.ledgers.prune(end);
    await restartAuditor({ wipe: false });
    expect((await get(traceId)).body).toMatchObject({ steps, history: { complete: true } });

    await restartAuditor({ wipe: true });
    const pruned = await traceWith(traceId, 'dispute');
    expect(pruned.history).toMatchObject({ complete: false, prunedUpTo: end });
    expect(pruned.steps.filter(({ kind, updateId }) => kind === 'request' || updateId)).toEqual([]);
    expect(pruned.steps.filter(({ kind }) => kind === 'record')).toMatchObject([{ agentId: 'desk', attested: true }]);
    const [warning] = parse((await get(traceId, '?format=csv')).text, { bom: true, columns: true });
    expect(warning).toMatchObject({ kind: 'warning', reason: expect.stringContaining('pruned') });
  },
);
