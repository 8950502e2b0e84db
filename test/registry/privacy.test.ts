import { expect, test } from 'vitest';
import {
  ALICE,
  AUDITOR,
  BANK,
  BOB,
  ENDPOINT,
  listing,
  REGISTRY,
  role,
  scriptedLedger,
  serveRegistry,
  skill,
} from './harness.js';
import { cardPath, detailPath, paramsOf, registryWith } from './support.js';

const EXPLORE = { resultType: { facets: ['tags', 'capabilities', 'type'].map((field) => ({ field })) } };
const PRIVATE = expect.stringMatching(/^(private, no-cache, max-age=0|no-store)$/);
const REVALIDATED = expect.stringMatching(/^(no-cache, max-age=0|no-store)$/);
const fields = { name: 'Secret prices', skills: [skill('secret', { tags: ['secret'] })] };

/** Every reply that a caller can get about the agents `open` and `secret`. */
async function everything({ get, post }, party) {
  const paths = [
    ...['/v1/agents', '/v1/agents?q=secret', '/v1/agents?q=prices&pageSize=1', '/v1/agents?tag=secret', '/v1/facets'],
    ...['/v1/changes', '/.well-known/ai-catalog.json', '/.well-known/ard.json', '/agents?orderBy=name'],
    ...['open', 'secret'].flatMap((id) => [cardPath(id), detailPath(id)]),
  ];
  const replies = await Promise.all([
    ...paths.map((path) => get(path, party)),
    get(cardPath('secret'), party, { 'if-none-match': '*' }),
    post('/search', { query: { text: 'secret prices' } }, party),
    post('/explore', EXPLORE, party),
  ]);
  return replies.map(({ status, text, headers: { date, ...headers } }) => ({ status, text, headers }));
}

test.each([
  ['nobody', undefined],
  ['another consumer', BOB],
  ['an auditor', AUDITOR],
])('a private role changes no byte of any reply to %s', async (_who, party) => {
  const served = await registryWith([listing('open', { name: 'Prices' }), listing('other', { name: 'Prices' })]);
  const { ledger, sync } = served;
  const [before, alicesBefore] = [await everything(served, party), await everything(served, ALICE)];

  const [secret, brief] = ledger.create(role('secret', [ALICE], fields), role('brief', [ALICE]));
  ledger.create(role('open', [ALICE], fields));
  ledger.replace(secret, role('secret', [ALICE], fields));
  await sync();
  ledger.archive(brief);
  await sync();

  const alices = await everything(served, ALICE);
  expect(await everything(served, party)).toEqual(before);
  expect(alices.filter((reply, index) => reply.text === alicesBefore[index].text)).toEqual([]);
});

test('a private or missing agent is 401 for nobody and 404 for another party, and a wrong key is never nobody', async () => {
  const { get, post } = await registryWith([role('secret', [ALICE]), listing('open')]);
  for (const path of [cardPath('secret'), cardPath('missing'), detailPath('secret'), detailPath('missing')]) {
    expect([(await get(path)).status, (await get(path, BOB)).status]).toEqual([401, 404]);
  }
  expect(new Set((await everything({ get, post }, 'stranger')).map(({ status }) => status))).toEqual(new Set([401]));
});

test('no reply shows the endpoint, another consumer or an auditor, or may be shared by a cache', async () => {
  const served = await registryWith([role('secret', [ALICE, BOB], fields), listing('open')]);
  for (const { text, headers } of await everything(served, ALICE)) {
    for (const hidden of [ENDPOINT, BOB, AUDITOR]) expect(text).not.toContain(hidden);
    expect(headers).toMatchObject({
      'cache-control': PRIVATE,
      vary: 'Authorization, X-API-Key, X-Canton-As, X-Canton-Network',
    });
  }
  for (const { headers } of await everything(served)) {
    expect(headers).toMatchObject({
      'cache-control': REVALIDATED,
      vary: 'Authorization, X-API-Key, X-Canton-As, X-Canton-Network',
    });
  }
});

test('each caller gets one card, with its own terms', async () => {
  const fee = (feePerRequest) => ({ terms: { feePerRequest } });
  const drafts = [listing('fx', fee('3.0')), role('fx', [ALICE], fee('1.0')), role('fx', [BOB], fee('2.0'))];
  const { get, ids } = await registryWith(drafts);
  const fees = [];
  for (const party of [ALICE, BOB, AUDITOR, undefined]) {
    expect(await ids('', party)).toEqual(['fx']);
    fees.push(paramsOf((await get(cardPath('fx'), party)).body).terms.feePerRequest);
  }
  expect(fees).toEqual(['1.0', '2.0', '3.0', '3.0']);
  expect(await ids('maxFee=2.5&feeCurrency=USD')).toEqual([]);
});

test('a contract whose owner did not sign it is never published, and cannot replace the real one', async () => {
  const forged = { name: 'Forged', contract: { signatories: ['mallory::1220'] } };
  const served = await registryWith([role('open', [ALICE], { name: 'Real' })]);
  const before = await everything(served, ALICE);
  served.ledger.create(role('open', [ALICE], forged), role('secret', [ALICE], forged), listing('secret', forged));
  await served.sync();
  expect(await everything(served, ALICE)).toEqual(before);
  expect(await served.registry.extendedCard({ party: ALICE }, { owner: BANK, agentId: 'secret' })).toBeUndefined();
});

test('until the ledger is read, an agent is neither missing nor there', async () => {
  const ledger = { ...scriptedLedger(), end: () => Promise.reject(new Error('down')) };
  const served = await serveRegistry({ ledger, parties: [ALICE], listedAt: REGISTRY });
  expect((await fetch(served.url + cardPath('fx'))).status).toBe(503);
  await served.close();
});
