import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { examine } from '../../src/cli/doctor/doctor.js';
import { serve, stockAgent } from '../a2a/upstream/support.js';
import { configFile, examineConfig, manifestIn, scratch, troubles } from '../cli/doctor/support.js';
import { unique } from '../support/ledger.js';
import { makeCertificates, tlsFront } from '../support/tls.js';
import { mintToken } from '../support/token-server.js';
import { startWorld } from '../support/world.js';

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
let world;
let far;
let mine;

beforeAll(async () => {
  world = await startWorld();
  far = world.ledgers.provider;
  mine = await world.host('mine');
});
afterAll(() => world?.close());

const examineSide = (side) => examine({ config: world.fileOf(side), dataDir: '', timeout: 60 });
const workerWith = (ledger = {}, agents = {}) => ({
  ledger: { url: far.url, ...('token' in ledger ? {} : { oauth: world.owner.oauth }), ...ledger },
  worker: { owner: world.owner.party, agents },
});
const troublesOf = async (config, options?) => troubles(await examineConfig(config, options));

test('a healthy set-up passes every check, and nothing is written', async () => {
  const [gateway, worker] = [await examineSide('gateway'), await examineSide('worker')];
  expect(troubles([...gateway, ...worker])).toEqual([]);
  const subjects = (findings, name) => findings.filter(({ check }) => check === name).map(({ subject }) => subject);
  expect(subjects(gateway, 'rights')).toEqual([world.a.party, world.b.party, world.registry.party]);
  expect(subjects(worker, 'rights')).toEqual([world.owner.party, mine.party]);
  expect([subjects(worker, 'agent'), mine.upstream.calls]).toEqual([['mine'], []]);
  expect(worker.find(({ subject }) => subject === 'canton-a2a-capabilities').message).toMatch(
    /1\.0\.0 \([\da-f]{64}\)/,
  );
  expect(worker.map(({ check }) => check)).toEqual(
    expect.arrayContaining(['connection', 'version', 'token', 'admin token', 'synchronizers', 'streams']),
  );

  const config = configFile(workerWith());
  await examine({ config, dataDir: '', timeout: 60 });
  expect(readdirSync(dirname(config))).toEqual(['config.json']);
});

describe('the connection', () => {
  const SKIPPED = /^skipped .* once the connection works/;

  test('to a closed port', async () => {
    const { url, close } = await serve(() => ({}));
    await close();
    expect(await troublesOf(workerWith({ url }))).toEqual(
      like(/^fail \| connection .*ECONNREFUSED.* ledger\.url/, SKIPPED),
    );
  });

  test('to a server with no v2', async () => {
    const { url } = await serve((_request, response) => response.writeHead(404).end('no'));
    expect(await troublesOf(workerWith({ url }))).toEqual(like(/HTTP 404.* set ledger\.api: v1/, SKIPPED));
  });

  test('to an old Canton', async () => {
    const { url } = await serve(() => ({ version: '3.3.0' }));
    expect(await troublesOf(workerWith({ url }))).toEqual(like(/^fail \| version .* ledger\.api: v1/, SKIPPED));
  });

  test('under a private authority', async () => {
    const { ca, server } = makeCertificates();
    const { url } = await tlsFront(far.url, server);
    expect(await troublesOf(workerWith({ url }))).toEqual(like(/not trusted .* ledger\.tls\.ca/, SKIPPED));
    expect(await troublesOf(workerWith({ url, tls: { ca } }))).toEqual([]);
  });

  test('to a ledger and an agent that never answer', async () => {
    const server = createServer((socket) => socket.resume().on('error', () => {})).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${server.address().port}`;
    expect(await troublesOf(workerWith({ url }, { mute: { url } }), { timeout: 0.2 })).toEqual(
      like(/^fail \| connection .* No answer within 0.2 s/, SKIPPED, /^fail \| agent \| mute \| No answer within/),
    );
  });

  test('through a proxy that passes no websocket', async () => {
    const { url } = await serve(async ({ method, path, headers, text }, response) => {
      if (headers.upgrade) return response.writeHead(400).end();
      const { authorization = '' } = headers;
      const init = { method, headers: { authorization, 'content-type': 'application/json' }, body: text || undefined };
      return (await fetch(far.url + path, init)).json();
    });
    expect(await troublesOf(workerWith({ url }))).toEqual(like(/^fail \| streams .* pass websockets/));
  });
});

describe('the token', () => {
  const tokenOf = (seconds?) => far.token(world.owner.userId, seconds);

  test.each([
    ['lives too long', () => tokenOf(3600), /has 3\d{3} s left, and by default Canton .*max-token-lifetime/],
    ['has expired', () => tokenOf(-600), /expired \d+ s ago/],
    ['is no JWT', async () => 'opaque', /not a JWT/],
    ['has another signer', () => mintToken('another secret', world.owner.userId), /not the cause.* signer/],
    ['names no user', () => far.token('nobody'), /active user "nobody"/],
    ['is missing', async () => undefined, /wants a token.* ledger\.oauth/],
  ])('%s', async (_case, make, advice) => {
    const token = await make();
    const found = await troublesOf(workerWith({ token }));
    expect(found).toEqual(like(new RegExp(`^fail \\| token .*${advice.source}`), /^skipped .* once the token works/));
    expect(found.join()).not.toContain('eyJ');
  });

  test('cannot be had', async () => {
    const [found] = await troublesOf(workerWith({ oauth: { ...world.owner.oauth, clientSecret: 'not-the-secret' } }));
    expect(found).toMatch(/^fail \| token .* invalid_client.* ledger\.oauth/);
    expect(found).not.toContain('not-the-secret');
  });

  test('works, and only a file can be renewed', async () => {
    const [token, file] = [await tokenOf(), join(scratch(), 'token')];
    writeFileSync(file, token);
    expect(await troublesOf(workerWith({ token }))).toEqual(like(/^warn \| token .* Nothing can renew it/));
    expect(await troublesOf(workerWith({ token: { file } }))).toEqual([]);
  });

  test('is not printed where a proxy quotes it', async () => {
    const { url } = await serve(({ headers }, response) =>
      headers.authorization ? response.writeHead(500).end(headers.authorization) : { version: '3.5.0' },
    );
    expect(await troublesOf(workerWith({ url }))).toEqual(like(/HTTP 500: \[removed\] \|/));
  });

  test("of the admin is not an admin's", async () => {
    expect(await troublesOf(workerWith({ admin: { oauth: world.owner.oauth } }))).toEqual(
      like(/^warn \| admin token .* ParticipantAdmin/),
    );
  });
});

test('each party is checked for the right that it needs, and for being hosted', async () => {
  const [readable, unreadable, foreign] = await Promise.all(['one', 'two', 'three'].map(far.allocateParty));
  const misspelt = `${unique('misspelt')}::1220ab`;
  const user = await far.createUser('gateway', { actAs: [misspelt], readAs: [readable] });
  const ledger = { url: far.url, oauth: far.oauth(user) };
  const findings = await examineConfig(
    {
      ledger,
      apiKeys: [{ party: readable }, { party: misspelt }, { party: foreign, networks: ['canton', 'other'] }].map(
        (scopes) => ({ ...scopes, key: unique('a-long-enough-key') }),
      ),
      gateway: {},
      registry: { parties: [readable, unreadable] },
      networks: { other: { ledger, gateway: {} } },
    },
    { network: 'canton' },
  );
  expect(troubles(findings)).toEqual(
    like(
      `^fail .* ${readable} .* may not act .* apiKeys.0 .* ledger rights grant '${user}' --act-as '${readable}'`,
      `^fail .* ${misspelt} .* hosts this party on no .* apiKeys.1`,
      `^warn .* ${foreign} .* another network's party`,
      `^fail .* ${unreadable} .* may not read .* registry.parties .* --read-as`,
    ),
  );
});

test("an imported capability's package must be there", async () => {
  expect(await troublesOf({ ...workerWith(), capabilities: [manifestIn('absent')] })).toEqual(
    like(/^fail \| package \| absent \| It is not uploaded.* ledger upload/),
  );
});

test('agents are found and called, with no work done', async () => {
  const before = (request, response, next) =>
    request.method === 'GET' || request.headers.authorization === 'Bearer right' ? next() : response.sendStatus(401);
  const [locked, grpc, gone] = [
    await stockAgent({ before }),
    await stockAgent({ binding: 'GRPC' }),
    await stockAgent(),
  ];
  const astray = await stockAgent({
    card: { supportedInterfaces: [{ url: gone.url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }] },
  });
  await gone.close();
  const { party } = mine;
  const agents = {
    right: { url: locked.url, token: 'right', party },
    grpc: { url: grpc.url, party },
    wrong: { url: locked.url, token: 'wrong', party },
    gone: { url: gone.url, party },
    astray: { url: astray.url, party },
    unexposed: { url: grpc.url },
    nowhere: { idempotent: true },
  };
  expect(await troublesOf(workerWith({}, agents))).toEqual(
    like(
      /^fail \| agent \| wrong .* calls fail.* 401.* worker\.agents\.wrong/,
      /^fail \| agent \| gone .*ECONNREFUSED.* Start the agent/,
      /^fail \| agent \| astray .* calls fail.*ECONNREFUSED.* address in its card/,
      /^warn \| agent \| unexposed .* no party yet.* expose/,
      /^warn \| agent \| nowhere .* no address/,
    ),
  );
  expect([...locked.calls, ...grpc.calls]).toEqual([]);
});

test('a data folder that is a file', async () => {
  expect(await troublesOf({ ...workerWith(), dataDir: 'config.json/data' })).toEqual(
    like(/^fail \| data folder .* is a file.* dataDir/, /^skipped \| agent/),
  );
});
