/** A party's contracts, as a snapshot and as a stream. The gateway's ledger tokens live two seconds here. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { newSecret } from '../../src/access/credential.js';
import { READ_LIMITS } from '../../src/api/reader.js';
import { Types } from '../../src/bridge/model.js';
import { LedgerError } from '../../src/ledger/errors.js';
import { activeAt } from '../../src/ledger/watch.js';
import { create, exercise, offerRole } from '../ledger/commands.js';
import { expectDescribed, expectSchema } from '../registry/described.js';
import { MAIN } from '../support/cli.js';
import { collect } from '../support/client.js';
import { openEvents } from '../support/events.js';
import { onCanton, unique } from '../support/ledger.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
let a;
const QUOTAS = `template=${Types.quota}`;
const reader = { key: newSecret('key') };

beforeAll(async () => {
  world = await startWorld({
    configure({ gateway }, { a, b }) {
      gateway.ledger.oauth.tokenUrl = gateway.ledger.oauth.tokenUrl.replace(/\d+$/, '2');
      gateway.apiKeys.push({ key: reader.key, party: b.party, readAs: [a.party, b.party, 'nobody::1220'] });
    },
  });
  a = world.a;
});
afterAll(() => world?.close());

const path = () => `/v1/parties/${a.party}/contracts`;
const submit = (commands) => a.ledger.submit({ commandId: unique('command'), actAs: a.party, commands });
const quota = (quotaId) => create(Types.quota, { owner: a.party, consumer: a.party, quotaId, used: '0' });
const watch = (query, headers = {}, { key } = a) =>
  openEvents(`${world.nodes.gateway.localUrl}${path()}/events?${query}`, {
    authorization: `Bearer ${key}`,
    ...headers,
  });
const createdIn = (events) =>
  events.flatMap((event) => event.contract ?? event.events?.flatMap((each) => each.contract ?? []) ?? []);
const namesIn = (events) => createdIn(events).map(({ payload }) => payload.quotaId);
const isAt = (offset) => (event) => Number(event.id) >= offset;

async function snapshot(query, caller = a) {
  const response = await world.http('get', `${path()}?${query}`, caller);
  expectDescribed('get', path(), response);
  return response.body;
}

it('gives a snapshot by template, by interface, of everything, and as of an earlier offset', async () => {
  expect((await snapshot(QUOTAS)).contracts).toEqual([]);
  const first = await submit([quota('first')]);
  await submit(offerRole('teller', { owner: a.party, agent: a.party, consumers: [a.party] }));
  const templatesOf = async (query) => (await snapshot(query)).contracts.map(({ template }) => template).sort();

  expect(await templatesOf(QUOTAS)).toEqual([Types.quota, Types.quota]);
  expect(await templatesOf('')).toEqual([Types.quota, Types.quota, Types.agentRole]);
  expect(await templatesOf(`template=%23${Types.quota}&interface=${Types.role}`)).toHaveLength(3);
  expect((await snapshot(`interface=${Types.role}`, reader)).contracts).toMatchObject([
    { views: { [Types.role]: { agentId: 'teller', terms: { feePerRequest: '0.2500000000' } } } },
  ]);
  expect(await snapshot(`offset=${first}`)).toMatchObject({
    offset: first,
    contracts: [{ payload: { quotaId: 'first' } }],
  });
});

it('has no gap or repeat between the snapshot and the stream, while contracts are being made', async () => {
  const names = Array.from({ length: 12 }, (_, index) => `race-${index}`);
  const opening = [];
  let last;
  for (const name of names) {
    opening.push(watch(QUOTAS));
    last = await submit([quota(name)]);
  }
  const expected = (await snapshot(QUOTAS)).contracts.map(({ payload }) => payload.quotaId).sort();
  expect(expected).toEqual(expect.arrayContaining(names));
  for (const stream of await Promise.all(opening)) {
    await stream.sees(isAt(last));
    stream.close();
    expect(namesIn(stream.events).sort()).toEqual(expected);
    for (const { id: _, ...event } of stream.events) expectSchema({ $ref: '#/components/schemas/WatchEvent' }, event);
  }
});

it("resumes after a snapshot's offset, or the last event's id, and tells of archives", async () => {
  const { offset, contracts } = await snapshot(QUOTAS);
  const [{ contractId }] = contracts;
  const middle = await submit([quota('missed')]);
  const last = await submit([exercise(Types.quota, contractId, 'Archive')]);
  const streams = [
    await watch(`${QUOTAS}&after=${offset}`),
    await watch(`after=${offset}`, { 'last-event-id': middle }),
  ];
  for (const stream of streams) {
    expect((await stream.sees(isAt(last))).events).toEqual([{ kind: 'archived', contractId, template: Types.quota }]);
    stream.close();
  }
  expect(streams.map(({ events }) => namesIn(events))).toEqual([['missed'], []]);
});

it("outlives the ledger's token", async () => {
  const stream = await watch(`${QUOTAS}&after=${await a.ledger.end()}`);
  await submit([quota('before')]);
  await sleep(3200);
  await submit([quota('after')]);
  await stream.sees(isAt(await submit([quota('later')])));
  stream.close();
  expect(namesIn(stream.events)).toEqual(['before', 'after', 'later']);
});

it.each([
  ['an unknown package', 'template=nowhere:Main:Loan', 400, /refuses this filter.*nowhere/],
  ['an unknown template', `template=${Types.quota}s`, 400, /refuses this filter.*Quotas/],
  ['an unknown interface', `interface=${Types.role}s`, 400, /refuses this filter.*AgentRoleContracts/],
  ['a bare name', 'template=Quota', 400, /package-name:Module:Entity/],
  ['a misspelt filter', 'templates=x', 400, /no field "templates"/],
  ['an offset to come', 'OFFSET=999999999999', 400, /after the ledger's end/],
  ['a negative offset', 'OFFSET=-1', 400, /must be >= 0/],
])('refuses %s before it sends anything', async (_, query, code, message) => {
  const error = { code, message: expect.stringMatching(message) };
  expect((await snapshot(query.replace('OFFSET', 'offset'))).error).toMatchObject(error);
  expect((await watch(query.replace('OFFSET', 'after'))).error).toMatchObject(error);
  if (!query.includes('OFFSET')) expect((await watch(`${query}&after=0`)).error).toMatchObject(error);
});

it('needs read-as from the key, and from the ledger user', async () => {
  expect((await snapshot('', world.b)).error.code).toBe(403);
  expect((await snapshot('', null)).error.code).toBe(401);
  expect((await watch('', {}, world.b)).status).toBe(403);
  const { body } = await world.http('get', '/v1/parties/nobody::1220/contracts/events', reader);
  expect(body.error.message).toMatch(/lacks the right to act or read/);
});

it('ends when its key is revoked', async () => {
  const { body: made } = await world.admin('gateway', 'post', '/v1/admin/keys').send({ party: a.party });
  const stream = await watch(QUOTAS, {}, made);
  await stream.sees((event) => event.id);
  await world.admin('gateway', 'post', `/v1/admin/keys/${made.id}/revoke`).expect(200);
  await stream.ended;
  expect(stream.events.at(-1)).toMatchObject({ kind: 'end', status: 'UNAUTHENTICATED' });
});

it("limits a key's open streams, and gives back the place of one that closes", async () => {
  const open = (caller = reader) => watch(`template=${Types.listing}`, {}, caller);
  const streams = await Promise.all(Array.from({ length: READ_LIMITS.perCaller }, () => open()));
  expect(new Set(streams.map(({ status }) => status))).toEqual(new Set([200]));
  expect((await open()).error).toMatchObject({ code: 429, message: expect.stringContaining('32 streams') });
  streams.push(await open(a));
  expect(streams.at(-1).status).toBe(200);
  streams[0].close();
  streams.push(await eventually(open, ({ status }) => status === 200));
  for (const stream of streams) stream.close();
});

it('says that the server is stopping, and the command goes on from where it was', async () => {
  const single = await world.cli('gateway', 'watch', a.party, '--interface', Types.role, '--once');
  expect(single.stdout).toMatch(/^Active at offset \d+:\n\d+ {2}active {2}\S+:AgentRole .*"teller".*\n$/);
  const unknown = await world.cli('gateway', 'watch', a.party, '--template', 'nowhere:Main:Loan');
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('refuses this filter') });

  const args = [
    'watch',
    a.party,
    '--after',
    String(await a.ledger.end()),
    '--json',
    '--config',
    world.fileOf('gateway'),
  ];
  const child = spawn(process.execPath, [MAIN, ...args]);
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(JSON.parse(line)));
  try {
    const stream = await watch(QUOTAS);
    await submit([quota('up')]);
    await eventually(() => namesIn(lines).length);
    await world.restart('gateway', { whileDown: () => submit([quota('down')]) });
    await stream.ended;
    expect(stream.events.at(-1)).toMatchObject({ kind: 'end', status: 'UNAVAILABLE' });
    await submit([quota('back')]);
    expect(
      await eventually(
        () => namesIn(lines),
        (names) => names.includes('back'),
      ),
    ).toEqual(['up', 'down', 'back']);
  } finally {
    child.kill();
    await once(child, 'close');
  }
});

it.skipIf(onCanton)('goes on after the ledger restarts, and refuses an offset that was pruned', async () => {
  const start = await a.ledger.end();
  const stream = await watch(`${QUOTAS}&after=${start}`);
  await world.ledgers.restart();
  const last = await eventually(() => submit([quota('restarted')]).catch(() => 0));
  await stream.sees(isAt(last));
  stream.close();
  expect(namesIn(stream.events)).toEqual(['restarted']);
  await world.ledgers.prune(last);
  expect((await watch(`after=${start}`)).error).toMatchObject({
    code: 409,
    message: expect.stringContaining('pruned'),
  });
});

it('resumes a snapshot whose stream breaks, with each contract once', async () => {
  await submit(Array.from({ length: 300 }, (_, index) => quota(`${index}-${'x'.repeat(2000)}`)));
  const [query, offset] = [{ party: a.party, templates: [Types.quota], interfaces: [] }, await a.ledger.end()];
  let breaks = 0;
  async function* snapshotRuns(...args) {
    for await (const run of a.ledger.snapshotRuns(...args)) {
      yield run;
      if (breaks++ < 2) throw new LedgerError('transient', 'The token has expired.');
    }
  }
  const runs = await collect(activeAt({ snapshotRuns }, query, offset, new AbortController().signal));
  const idsOf = (contracts) => contracts.map(({ contractId }) => contractId).sort();
  expect(runs.length).toBeGreaterThan(1);
  expect(idsOf(runs.flat())).toEqual(idsOf(await a.ledger.snapshot(query, offset)));
  expect(idsOf((await snapshot(QUOTAS)).contracts)).toEqual(idsOf(runs.flat()));
});
