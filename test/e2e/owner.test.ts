/** What an owner does from the command line, as callers then see it. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { factsOf, stateOf } from '../support/client.js';
import { startStockAgent } from '../support/stock-agent.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

let world;
let upstream;
let agent;
const TOKEN = 'upstream-secret-token';

async function owner(...args) {
  const { code, stdout, stderr } = await world.cli('worker', ...args);
  expect(code, stderr).toBe(0);
  return stdout;
}
const cardStatus = (caller, status) => eventually(async () => (await agent.card(caller)).status === status);
const termsOf = async (caller) => (await agent.card(caller)).body.capabilities.extensions[0].params.terms;
async function seenBy({ party, ledger }) {
  return ledger.snapshot(
    { party, interfaces: [], templates: [Types.agentRole, Types.listing, Types.quota] },
    await ledger.end(),
  );
}

beforeAll(async () => {
  const before = (request, response, next) =>
    request.headers.authorization === `Bearer ${TOKEN}` ? next() : response.sendStatus(401);
  upstream = await startStockAgent({ before });
  world = await startWorld({
    configure: ({ worker }) => Object.assign(worker.worker.agents, { fx: { url: upstream.url, token: TOKEN } }),
  });
  agent = world.agent('fx');
});
afterAll(() => Promise.all([world?.close(), upstream.close()]));

it('refuses an address with a secret in it, without repeating the secret', async () => {
  const { code, stderr } = await world.cli('worker', 'expose', `${upstream.url}/?token=hunter2`);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/secret/)]);
  expect(stderr).not.toContain('hunter2');
});

it('exposes an agent to one consumer, with credentials that stay off the ledger', async () => {
  const said = await owner('expose', upstream.url, '--consumer', world.a.party, '--fee', '0.25 usd');
  expect(said).toMatch(/-agent-fx::.*Consumers and auditors see the endpoint/s);
  await cardStatus(world.a, 200);
  await agent.card(world.b).expect(404);
  const task = await (await agent.client()).send('hello');
  expect([stateOf(task), factsOf(task).feeOwed]).toEqual(['COMPLETED', { amount: '0.25', currency: 'USD' }]);
  const contracts = JSON.stringify(await seenBy(world.a));
  expect(contracts).toContain(upstream.url);
  expect(contracts).not.toContain(TOKEN);
  expect((await agent.card()).text).not.toContain(upstream.url);
});

it('writes nothing when exposed again as it is, and can hide the address', async () => {
  const before = await seenBy(world.owner);
  await owner('expose', upstream.url);
  expect(await seenBy(world.owner)).toEqual(before);
  await owner('expose', upstream.url, '--opaque');
  await owner('expose', upstream.url);
  expect(JSON.stringify(await seenBy(world.owner))).not.toContain(upstream.url);
  expect(stateOf(await (await agent.client()).send('still there'))).toBe('COMPLETED');
});

it("adds a consumer that learns nothing of the other, and changes one consumer's terms", async () => {
  await owner('agents', 'update', 'fx', '--consumer', world.b.party, '--auditor', world.auditor.party);
  await owner('agents', 'update', 'fx', '--only', world.a.party, '--max-per-day', '2');
  await eventually(async () => (await termsOf(world.a)).maxRequestsPerDay === '2');
  expect((await termsOf(world.b)).maxRequestsPerDay).toBe('10000');
  expect(JSON.stringify(await seenBy(world.b))).not.toContain(world.a.party);
  // A change of terms does not start the day's count again.
  expect(stateOf(await (await agent.client()).send('third today'))).toBe('REJECTED');
});

it("does not give a new consumer, or the public, one consumer's own terms", async () => {
  await owner('agents', 'update', 'fx', '--remove-consumer', world.b.party);
  await cardStatus(world.b, 404);
  await owner(
    'agents',
    'update',
    'fx',
    '--consumer',
    world.b.party,
    '--list-with',
    world.registry.party,
    '--access',
    'Ask the desk',
  );
  await Promise.all([cardStatus(world.b, 200), cardStatus(null, 200)]);
  expect((await termsOf(world.b)).maxRequestsPerDay).toBe('10000');
  expect((await termsOf(null)).maxRequestsPerDay).toBe('10000');
});

it('keeps the listing in step with the terms, and removes it', async () => {
  await owner('agents', 'update', 'fx', '--max-per-day', '77');
  for (const caller of [null, world.a, world.b])
    await eventually(async () => (await termsOf(caller)).maxRequestsPerDay === '77');
  await owner('agents', 'update', 'fx', '--unlist');
  await cardStatus(null, 401);
});

it('disputes a record', async () => {
  const { id } = await (await agent.client({ as: world.b })).send('doubtful');
  await owner('agents', 'dispute', id, '--reason', 'Our agent was wrong');
  const read = async () => factsOf((await world.http('get', `/v1/tasks/${id}`, world.b)).body).dispute;
  expect(await eventually(read)).toMatchObject({ by: world.owner.party, reason: 'Our agent was wrong' });
});

it('retires the agent, and its tasks stay readable', async () => {
  const client = await agent.client({ as: world.b });
  const task = await client.send('last', { messageId: 'last' });
  await owner('agents', 'retire', 'fx');
  await cardStatus(world.b, 404);
  expect(await seenBy(world.owner)).toEqual([]);
  expect(await client.send('last', { messageId: 'last' })).toEqual(task);
  await expect(client.send('another')).rejects.toThrow(/no such agent/);
  expect((await world.cli('worker', 'agents', 'retire', 'fx')).stderr).toMatch(/has no agent "fx"/);
});
