/** The worker's server administers the provider's participant, as that participant's admin user. */
import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { MAX_DAR_BYTES } from '../../src/api/ledger-admin.js';
import { expectDescribed } from '../registry/described.js';
import { onCanton, unique } from '../support/ledger.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const NETWORK = 'testnet';
const BASE = '/v1/admin/ledger';
let world;

beforeAll(async () => {
  world = await startWorld({
    configure({ worker, gateway }) {
      for (const { ledger } of [worker, gateway]) ledger.network = NETWORK;
    },
  });
});
afterAll(() => world?.close());

async function call(method, path, body?, side = 'worker') {
  const response = await world
    .admin(side, method, BASE + path)
    .set('x-canton-network', NETWORK)
    .send(body);
  expectDescribed(method, BASE + path, response);
  return response.body;
}
const refusal = (code, message) => ({
  error: expect.objectContaining({ code, message: expect.stringMatching(message) }),
});
const cli = (...args) => world.cli('worker', 'ledger', ...args, '--network', NETWORK);
const logged = (text) =>
  eventually(async () => {
    const { entries } = (await world.admin('worker', 'get', '/v1/admin/audit')).body;
    return entries.find((entry) => JSON.stringify(entry.details ?? {}).includes(text));
  });

it('allocates a party once, for a user, and lists it page by page', async () => {
  const [hint, userId] = [unique('fund'), await world.ledgers.provider.createUser('fund')];
  const made = await call('post', '/parties', { hint, displayName: 'Fonds Zürich', userId });
  expect(made).toEqual({ party: expect.stringContaining(`${hint}::`), isLocal: true, displayName: 'Fonds Zürich' });
  expect(await call('post', '/parties', { hint })).toEqual(refusal(409, /already exists/));
  expect(await call('get', `/users/${userId}/rights`)).toEqual({ rights: [{ kind: 'CanActAs', party: made.party }] });
  expect(await logged(made.party)).toMatchObject({ network: NETWORK, status: 201, details: { hint, userId } });

  const first = await call('get', '/parties?pageSize=2');
  const second = await call('get', `/parties?pageSize=2&pageToken=${encodeURIComponent(first.nextPageToken)}`);
  expect(new Set([...first.parties, ...second.parties].map(({ party }) => party)).size).toBe(4);
  const party = (await cli('parties', 'allocate', unique('desk'))).stdout.trim();
  const { parties } = JSON.parse((await cli('parties', 'list', '--json')).stdout);
  expect(parties).toEqual(expect.arrayContaining([made, expect.objectContaining({ party })]));
});

it('grants and revokes every kind of right, and the ledger obeys', async () => {
  const { provider } = world.ledgers;
  const { party } = world.owner;
  const user = await provider.createUser('ops@bank|1');
  const path = `/users/${encodeURIComponent(user)}/rights`;
  const ledger = provider.ledgerFor(user);
  const read = async () => ledger.snapshot({ party, templates: [], interfaces: [] }, await ledger.end());
  const rights = [
    ...['CanActAs', 'CanReadAs', 'CanExecuteAs'].map((kind) => ({ kind, party })),
    ...['CanReadAsAnyParty', 'CanExecuteAsAnyParty', 'ParticipantAdmin', 'IdentityProviderAdmin'].map((kind) => ({
      kind,
    })),
  ];
  const sorted = (list) => list.toSorted((x, y) => x.kind.localeCompare(y.kind));

  expect(sorted((await call('post', `${path}/grant`, { rights })).changed)).toEqual(sorted(rights));
  expect(await call('post', `${path}/grant`, { rights })).toEqual({ changed: [] });
  expect(sorted((await call('get', path)).rights)).toEqual(sorted(rights));
  expect(await read()).toEqual([]);
  expect(sorted((await call('post', `${path}/revoke`, { rights })).changed)).toEqual(sorted(rights));
  expect(
    await eventually(() =>
      read().then(
        () => undefined,
        (error) => error.kind,
      ),
    ),
  ).toBe('unauthorized');
  expect(await logged(user)).toMatchObject({ details: { userId: user, rights } });

  const granted = await cli('rights', 'grant', user, '--read-as', party, '--participant-admin');
  expect(granted.stdout.trim().split('\n')).toHaveLength(3);
  await cli('rights', 'revoke', user, '--participant-admin');
  expect((await cli('rights', 'list', user)).stdout).toBe(`RIGHT      PARTY\nCanReadAs  ${party}\n`);
});

it.each([
  ['post', '/parties', { hint: 'a::b' }, 400, /body.hint must be 1 to 185/],
  ['post', '/parties', { hint: 'a', name: 'A' }, 400, /no field "name"/],
  ['post', '/parties', undefined, 400, /body.hint is missing/],
  ['get', '/parties?pageSize=0', undefined, 400, /pageSize/],
  ['get', '/users/nobody/rights', undefined, 404, /nobody/],
  ['get', '/users/%00/rights', undefined, 400, /The id must be/],
  ['post', '/users/nobody/rights/revoke', { rights: [{ kind: 'ParticipantAdmin' }] }, 404, /nobody/],
  ['post', '/users/nobody/rights/grant', { rights: [{ kind: 'CanActAs' }] }, 400, /with a whole party id/],
  ['post', '/users/nobody/rights/grant', { rights: [{ kind: 'CanReadAsAnyParty', party: 'a::1' }] }, 400, /no party/],
  ['post', '/identity-providers', { id: 'a', issuer: 'a', jwksUrl: 'keys.json' }, 400, /http or https URL/],
  ['patch', '/identity-providers/a', {}, 400, /fewer than 1/],
  ['post', '/dars', Buffer.from('module Main where'), 400, /not a DAR/],
  ['post', '/dars', undefined, 400, /not a DAR/],
])('refuses bad input %# to %s %s', async (method, path, body, code, message) => {
  expect(await call(method, path, body)).toEqual(refusal(code, message));
});

it('refuses a DAR over the limit, and one over the limit of the participant', async () => {
  expect(await call('post', '/dars', Buffer.alloc(MAX_DAR_BYTES + 1, 'PK'))).toEqual(refusal(413, /A DAR may have/));
  expect(await call('post', '/dars', Buffer.alloc(9 * 2 ** 20, 'PK'))).toEqual(refusal(413, /8388608 bytes/));
});

it('needs the admin token, a network, and a ledger user who may administer', async () => {
  await world.http('get', `${BASE}/parties?network=${NETWORK}`).expect(403);
  await world.http('post', `${BASE}/dars?network=${NETWORK}`, null).expect(401);
  expect((await world.admin('worker', 'get', `${BASE}/parties`)).body).toEqual(
    refusal(400, /needs a network: testnet/),
  );
  expect(await call('get', '/parties', undefined, 'gateway')).toEqual(refusal(503, /administer the participant/));
});

it.skipIf(onCanton)('says what the embedded ledger lacks', async () => {
  expect(await call('post', '/dars', Buffer.from('PK'))).toEqual(refusal(409, /stand-in for Canton, and has no DARs/));
  expect(await call('get', '/identity-providers')).toEqual(refusal(409, /has no identity providers/));
  expect(await cli('idps', 'delete', 'a')).toMatchObject({ code: 1, stderr: expect.stringContaining('stand-in') });
});

describe.runIf(onCanton)('on Canton', () => {
  it('uploads a DAR, and refuses a broken one', async () => {
    const folder = 'daml/dispute/.daml/dist';
    const file = `${folder}/${readdirSync(folder).find((name) => name.endsWith('.dar'))}`;
    const dar = readFileSync(file);
    const facts = { bytes: dar.length, sha256: hash('sha256', dar) };
    expect(await call('post', '/dars', dar)).toEqual(facts);
    expect(await logged(facts.sha256)).toMatchObject({ status: 200, details: facts });
    expect((await cli('upload', file)).stdout).toContain(facts.sha256);
    expect(await call('post', '/dars', dar.subarray(0, 1000))).toEqual(refusal(400, /DAR/i));
  });

  it('creates, lists, changes and deletes an identity provider', async () => {
    const id = unique('idp');
    const given = {
      id,
      issuer: `https://${id}.invalid`,
      jwksUrl: `${world.nodes.gateway.localUrl}/.well-known/jwks.json`,
    };
    const path = `/identity-providers/${id}`;
    const made = { ...given, audience: '', isDeactivated: false };
    expect(await call('post', '/identity-providers', given)).toEqual(made);
    expect(await call('post', '/identity-providers', given)).toEqual(refusal(409, /exists/));
    expect((await call('get', '/identity-providers')).identityProviders).toContainEqual(made);
    const change = { audience: 'ledger', isDeactivated: true, jwksUrl: `${given.jwksUrl}?2` };
    expect(await call('patch', path, change)).toEqual({ ...made, ...change });
    const cleared = await cli('idps', 'update', id, '--audience', '', '--active', 'yes', '--json');
    expect(JSON.parse(cleared.stdout)).toEqual({ ...made, jwksUrl: change.jwksUrl });
    expect(await call('delete', path)).toEqual({ id });
    expect(await call('delete', path)).toEqual(refusal(404, /NOT_FOUND/));

    await cli('idps', 'create', id, '--issuer', given.issuer, '--jwks-url', given.jwksUrl, '--active', 'no');
    expect((await cli('idps', 'list')).stdout).toMatch(new RegExp(`${id} +no +${given.issuer}`));
    expect((await cli('idps', 'delete', id)).stdout).toBe(`Deleted ${id}.\n`);
  });
});
