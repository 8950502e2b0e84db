/** What can be shown of fees with no token. The flows themselves are in test/canton/fees.test.ts. */
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { createEscrowBook, escrowsOf } from '../../src/bridge/fees/escrows.js';
import { fundingFault } from '../../src/bridge/fees/payee.js';
import { assertReleasable } from '../../src/bridge/fees/payer.js';
import { isWithin, priceOf } from '../../src/bridge/fees/price.js';
import { FeeTypes, INSTRUMENT_META } from '../../src/bridge/fees/terms.js';
import { mayPass } from '../../src/bridge/fees/token.js';
import { Types } from '../../src/bridge/model.js';
import { feeOptionsOf } from '../../src/cli/roles/fees.js';
import { createTokenRegistry } from '../../src/fees/token-registry.js';
import { openStore } from '../../src/store/sqlite.js';
import { factsOf } from '../support/client.js';
import { onCanton, unique } from '../support/ledger.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const instrument = { admin: 'admin::12', id: 'Coin' };
const NAME = 'admin::12/Coin';
const settings = { ...instrument, registryUrl: 'https://token.example', currency: 'CC', maxFeePerRequest: '0.5' };
const optionsOf = (...instruments) => feeOptionsOf({ config: { gateway: { fees: { instruments } } } }).fees;
const options = optionsOf(settings);

describe('what a gateway agrees to pay', () => {
  const role = (feePerRequest, { feeCurrency = 'CC', name = NAME } = {}) => ({
    template: Types.agentRole,
    terms: { feePerRequest, feeCurrency },
    offer: { meta: name ? { [INSTRUMENT_META]: name } : {} },
  });

  test('is the fee, up to its limit, and nothing where the fee is zero or only owed', () => {
    expect(priceOf(role('0.5000000000'), options)).toEqual({ instrument: NAME, amount: '0.5' });
    expect([priceOf(role('0.0000000000'), undefined), priceOf(role('9', { name: '' }), options)]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test.each([
    [role('0.5000000001'), options, 'maxFeePerRequest of 0.5'],
    [role('10.0'), options, 'maxFeePerRequest of 0.5'],
    [role('0.1', { feeCurrency: 'USD' }), options, 'its instrument is in CC'],
    [role('0.1', { name: 'admin::34/Coin' }), options, 'not among gateway.fees.instruments'],
    [role('0.1'), undefined, 'not among gateway.fees.instruments'],
  ])('is never more, or in anything else (%#)', (given, allowed, problem) => {
    expect(() => priceOf(given, allowed)).toThrow(problem);
  });

  test('may fall while a task waits, but not rise, appear or change its token', () => {
    const accepted = [{ amount: '0.3' }, { amount: '0.25' }, { amount: '0.2' }, { amount: '0.3', instrument: 'other' }];
    const prices = [...accepted.map((price) => ({ instrument: NAME, ...price })), undefined];
    expect(prices.map((price) => isWithin({ instrument: NAME, amount: '0.25' }, price))).toEqual([
      true,
      true,
      false,
      false,
      false,
    ]);
  });

  test.each([
    [[{ ...settings, maxFeePerRequest: undefined }], 'gateway.fees.instruments.0.maxFeePerRequest is missing'],
    [[{ ...settings, maxFeePerRequest: 0.5 }], 'maxFeePerRequest must be string'],
    [[{ ...settings, maxFeePerRequest: '-1' }], 'must be a decimal in a string'],
    [[{ ...settings, registryUrl: 'token.example' }], 'registryUrl must be an http or https URL'],
    [[settings, settings], `names ${NAME} twice`],
  ])('must be set out in full (%#)', (instruments, problem) => {
    expect(() => optionsOf(...instruments)).toThrow(problem);
  });
});

describe('the book of escrows', () => {
  const header = { owner: 'owner', ticket: { requestId: 'r', meta: { [INSTRUMENT_META]: NAME } } };
  const escrow = (settleBefore = '2999-01-01T00:00:00Z') => ({
    contractId: 'escrow',
    template: FeeTypes.escrow,
    views: {},
    payload: { header, request: 'request', allocation: 'allocation', instrument, settleBefore },
  });
  const allocation = { contractId: 'allocation', views: {} };
  const marked = { contractId: 'marked', views: { [Types.request]: {}, [Types.trackedRequest]: header } };
  const archived = (contractId) => ({ kind: 'archived', contractId });
  const book = createEscrowBook('party', options, () => true);
  let folder;
  let store;
  const apply = (...events) => store.write((tx) => book.apply(tx, events));
  const rows = () => escrowsOf(store.db, 'party').execute();
  const fault = (id) => fundingFault(store.db, { party: 'party', header, contract: { id } }, options);

  beforeEach(async () => {
    folder = await mkdtemp(join(tmpdir(), 'canton-a2a-fees-'));
    store = await openStore(join(folder, 'store.db'));
  });
  afterEach(async () => {
    await store.close();
    await rm(folder, { recursive: true });
  });

  test('follows a request to its end, and then keeps the escrow until nothing is left of it', async () => {
    await apply({ kind: 'created', contract: escrow() });
    await apply(archived('request'), { kind: 'created', contract: marked, predecessor: 'request' });
    expect(await rows()).toMatchObject([{ request_id: 'marked', due: Date.parse('2999-01-01') }]);
    expect(await fault('marked')).toBeUndefined();
    await apply(archived('marked'), archived('escrow'));
    expect(await rows()).toMatchObject([{ allocation_id: 'allocation', due: 0 }]);
    await expect(assertReleasable(store, undefined)).rejects.toThrow(`still allocated in ${NAME}`);
    await assertReleasable(store, options);
    expect(await apply(archived('allocation'), archived('other'))).toEqual([archived('other')]);
    expect(await rows()).toEqual([]);
  });

  test('lets no work begin on an allocation that has expired, though nobody has withdrawn it', async () => {
    await apply({ kind: 'created', contract: escrow('2020-01-01T00:00:00Z') });
    expect(await fault('request')).toContain('expired before the work');
  });

  test.each([
    [
      'its request was marked',
      [escrow(), allocation, marked],
      [{ request_id: 'marked', due: Date.parse('2999-01-01') }],
    ],
    ['its request ended', [escrow(), allocation], [{ request_id: null, allocation_id: 'allocation', due: 0 }]],
    ['its allocation was withdrawn', [escrow(), marked], [{ allocation_id: null, escrow_id: 'escrow', due: 0 }]],
    ['it was closed', [allocation, marked], [{ allocation_id: 'allocation', escrow_id: null, due: 0 }]],
    ['it was paid', [], []],
  ])('catches up from a snapshot, where during pruned history %s', async (_what, contracts, expected) => {
    await apply({ kind: 'created', contract: escrow() });
    await store.write((tx) => book.reconcile(tx, contracts));
    expect(await rows()).toMatchObject(expected);
  });
});

describe("the client of a token's registry", () => {
  const disclosed = { templateId: 't', contractId: 'c', createdEventBlob: 'b', synchronizerId: 's' };
  async function ask(status, body) {
    const paths = [];
    const server = createServer((request, response) => {
      paths.push(request.url);
      response.writeHead(status, { connection: 'close' }).end(body);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const registry = createTokenRegistry({ url: `http://127.0.0.1:${server.address().port}/scan/` });
    const result = await registry.context('00/ab', 'withdraw', new AbortController().signal).catch((error) => error);
    server.close();
    return { result, paths };
  }

  test('passes on the context digit for digit, and no debug field', async () => {
    const contracts = JSON.stringify([{ ...disclosed, debugPayload: {} }]);
    const { result, paths } = await ask(
      200,
      `{"choiceContextData":{"n":9007199254740993},"disclosedContracts":${contracts}}`,
    );
    expect(result).toEqual({ data: { n: '9007199254740993' }, disclosed: [disclosed] });
    expect(paths).toEqual(['/scan/registry/allocations/v1/00%2Fab/choice-contexts/withdraw']);
  });

  test.each([
    [400, '{"error":"frozen"}', 'frozen', false],
    [404, '{"error":"unknown"}', 'HTTP 404', true],
    [200, '<html>', 'Not valid JSON', true],
    [200, '{"choiceContextData":{}}', 'disclosedContracts is missing', true],
  ])('names the fault in HTTP %i %s', async (status, body, words, isPassing) => {
    const { result } = await ask(status, body);
    expect([result.message, mayPass(result)]).toEqual([expect.stringContaining(words), isPassing]);
  });
});

describe.skipIf(onCanton)('on a ledger without the fee package', () => {
  let world;
  let agent;
  beforeAll(async () => {
    world = await startWorld();
    agent = await world.host('desk', {}, { fee: { amount: '0.25', currency: 'CC' } });
  });
  afterAll(() => world.close());

  test('a fee is owed, and both card and task say so', async () => {
    const { feeOwed, feePaid } = factsOf(await (await agent.client()).send('hello'));
    expect([feeOwed, feePaid]).toEqual([{ amount: '0.25', currency: 'CC' }, undefined]);
    expect((await agent.card()).body.capabilities.extensions[0].params.terms.feeStatus).toBe('owed-not-paid');
  });

  test('an owner is told what an instrument needs', async () => {
    const revise = () => world.asOwner((owner) => owner.revise('desk', { instrument: NAME }));
    await expect(revise()).rejects.toThrow('not among worker.fees.instruments');
    world.configs.worker.worker.fees = { instruments: [{ ...instrument, registryUrl: settings.registryUrl }] };
    await writeFile(world.fileOf('worker'), JSON.stringify(world.configs.worker));
    await expect(revise()).rejects.toThrow('needs the canton-a2a-fees DAR');
  });

  test('a gateway refuses to call a role that wants to be paid, and stores no task', async () => {
    const { roles } = await world.asOwner((owner) => owner.holdings('desk'));
    const { contractId, endpoint, terms, offer } = roles.find(({ observers }) => observers.includes(world.b.party));
    const newOffer = { ...offer, meta: { [INSTRUMENT_META]: NAME } };
    const argument = { newEndpoint: endpoint, newTerms: terms, newOffer, newAuditObservers: [] };
    const commands = [
      { kind: 'exercise', template: Types.agentRole, contractId, choice: 'AgentRole_Revise', argument },
    ];
    await world.owner.ledger.submit({ commandId: unique('paid'), actAs: world.owner.party, commands });
    await eventually(async () => (await agent.card(world.b)).text.includes('paid-on-completion'));
    const client = await agent.client({ as: world.b });
    await expect(client.send('hello')).rejects.toThrow('not among gateway.fees.instruments');
    expect((await client.list()).tasks).toEqual([]);
  });
});
