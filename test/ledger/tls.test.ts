import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ledgerReachOf } from '../../src/cli/secrets.js';
import { createJsonApiLedger } from '../../src/ledger/json-api/driver.js';
import { startTestLedger } from '../support/ledger.js';
import { makeCertificates, tlsFront } from '../support/tls.js';

const { ca, otherCa, server, expired, misnamed, client, stranger } = makeCertificates();
const MUTUAL = { ...server, ca, requestCert: true };
let ledgers;
let actor;

beforeAll(async () => {
  ledgers = await startTestLedger();
  actor = await ledgers.provider.createActor('tls');
});
afterAll(() => ledgers.close());

function driverOf(settings) {
  const ledger = createJsonApiLedger(ledgerReachOf(settings));
  onTestFinished(() => ledger.close());
  return ledger;
}

const overHttp = (ledger) => ledger.end();
const overWebsocket = async (ledger) =>
  ledger.snapshot({ party: actor.party, interfaces: [], templates: [], others: true }, await actor.ledger.end());

describe.each([
  ['HTTP', overHttp, expect.any(Number)],
  ['a websocket', overWebsocket, []],
])('over %s', (_name, use, result) => {
  test('a private authority is trusted, and the client certificate is presented', async () => {
    const front = await tlsFront(ledgers.provider.url, MUTUAL);
    expect(await use(driverOf({ url: front.url, oauth: actor.oauth, tls: { ca, ...client } }))).toEqual(result);
    expect(front.callers).toEqual(['client']);
  });

  test.each([
    ['no authority', server, undefined, /not trusted .* put that authority's certificate in ledger\.tls\.ca/],
    ['another authority', server, { ca: otherCa }, /not trusted .* Add the root .* to ledger\.tls\.ca/],
    ['an expired server', expired, { ca }, /in ledger\.tls\.ca, has expired\. Renew it/],
    ['another host', misnamed, { ca }, /for another host \(IP: 127\.0\.0\.1 .* Use a name from it/],
    ['no client certificate', MUTUAL, { ca }, /set ledger\.tls\.cert and ledger\.tls\.key/],
    ['none under TLS 1.2', { ...MUTUAL, maxVersion: 'TLSv1.2' }, { ca }, /set ledger\.tls\.cert/],
    ["a stranger's certificate", MUTUAL, { ca, ...stranger }, /trusts the issuer of ledger\.tls\.cert/],
    ['an expired client', MUTUAL, { ca, ...expired }, /ledger\.tls\.cert expired at 2021-01-01/],
  ])('%s is an outage that names the fix', async (_case, serverTls, tls, advice) => {
    const front = await tlsFront(ledgers.provider.url, serverTls);
    await expect(use(driverOf({ url: front.url, oauth: actor.oauth, tls }))).rejects.toMatchObject({
      kind: 'transient',
      message: expect.stringMatching(advice),
    });
  });

  test('https to a plain port says so', async () => {
    const url = ledgers.provider.url.replace('http:', 'https:');
    await expect(use(driverOf({ url, oauth: actor.oauth }))).rejects.toThrow(/does not speak TLS on this port/);
  });
});

test("both token endpoints get the ledger's TLS settings", async () => {
  const front = await tlsFront(actor.oauth.tokenUrl, MUTUAL);
  const behind = (oauth) => ({ ...oauth, tokenUrl: front.url + new URL(oauth.tokenUrl).pathname });
  const admin = { oauth: behind(ledgers.provider.oauth('participant_admin')) };
  const settings = { url: ledgers.provider.url, oauth: behind(actor.oauth), admin };
  const ledger = driverOf({ ...settings, tls: { ca, ...client } });
  expect(await ledger.end()).toBeGreaterThanOrEqual(0);
  expect(await ledger.admin.rights(actor.userId)).toEqual([{ kind: 'CanActAs', party: actor.party }]);
  expect(front.callers).toEqual(['client', 'client']);
  await expect(driverOf(settings).end()).rejects.toThrow(/No token from https:.* not trusted .* ledger\.tls\.ca/);
});
