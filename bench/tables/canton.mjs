/**
 * Tasks through the bridge on real Canton, against a plain ledger client that makes the same request and record with one
 * command in each transaction. The node is set as for `npm run test:canton`.
 */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Types } from '../../src/bridge/model.js';
import { factsOf } from '../../test/support/client.js';
import { startWorld } from '../../test/support/world.js';
import { callersOf, echoed } from '../support/callers.mjs';
import { atLeast, atMost, interleaved, rate, verdict } from '../support/measure.mjs';
import { startEchoAgent } from '../support/processes.mjs';

export const title = 'On real Canton';
export const columns = ['', 'Through the bridge', 'Plain client', 'Ratio', 'Target'];
export const needs = 'CANTON_URL';

const IN_FLIGHT = 256;
const PLAIN_WIDTHS = [16, 48, 96];
const ONE_BY_ONE = { width: 1, count: 8 };
const RETRY_MS = 50;

/** Resolves to the ids of the contracts that it made, by template name. */
async function exercise(node, user, party, command) {
  const body = JSON.stringify({
    commands: { commandId: randomUUID(), actAs: [party], commands: [{ ExerciseCommand: command }] },
  });
  const headers = { authorization: `Bearer ${await node.token(user)}`, 'content-type': 'application/json' };
  const reply = await (
    await fetch(`${node.url}/v2/commands/submit-and-wait-for-transaction`, { method: 'POST', headers, body })
  ).json();
  // The agent's participant may be a moment behind the consumer's, and either may be overloaded.
  if (/^CONTRACT_NOT_FOUND|BACKPRESSURE/.test(reply.code))
    return sleep(RETRY_MS).then(() => exercise(node, user, party, command));
  assert.ok(reply.transaction, JSON.stringify(reply));
  const made = reply.transaction.events.flatMap(({ CreatedEvent }) => CreatedEvent ?? []);
  return Object.fromEntries(made.map(({ templateId, contractId }) => [templateId.split(':').at(-1), contractId]));
}

/** Resolves to a function that runs one request to its record. */
async function plainClient(world) {
  const { consumer: near, provider: far } = world.ledgers;
  // Each of the plain client's lanes is a consumer of its own, so that no two wait for one quota contract.
  const plainAgent = await far.createActor('plain-agent');
  const lanes = [];
  for (let n = 0; n < Math.max(...PLAIN_WIDTHS); n++) lanes.push({ party: await near.allocateParty('plain') });
  const userId = await near.createUser('plain', { actAs: lanes.map(({ party }) => party) });
  const terms = { endpoint: 'urn:none', maxRequestsPerDay: '1000000', addConsumers: lanes.map(({ party }) => party) };
  const { roles, quotas } = await world.asOwner((owner) => owner.revise('plain', terms, plainAgent.party));
  for (const lane of lanes) {
    lane.role = roles.find(({ observers }) => observers.includes(lane.party)).contractId;
    lane.quota = quotas.find(({ consumer }) => consumer === lane.party).contractId;
  }

  return async function plain(_number, laneNumber) {
    const lane = lanes[laneNumber];
    const ticket = { requestId: randomUUID(), traceId: randomUUID(), meta: {} };
    const { Quota, ExchangeRequest } = await exercise(near, userId, lane.party, {
      templateId: `#${Types.agentRole}`,
      contractId: lane.role,
      choice: 'RequestExchange',
      choiceArgument: { consumer: lane.party, quota: lane.quota, ticket, input: { message: randomUUID() } },
    });
    lane.quota = Quota;
    const { ExchangeRecord } = await exercise(far, plainAgent.userId, plainAgent.party, {
      templateId: `#${Types.exchangeRequest}`,
      contractId: ExchangeRequest,
      choice: 'ExchangeRequest_Complete',
      choiceArgument: { outcome: 'Success', metrics: { slaConformance: true }, result: { events: '[]' } },
    });
    assert.ok(ExchangeRecord);
  };
}

/** Runs `count` tasks, and counts the transactions that their consumer sees meanwhile. */
async function counted({ party, ledger }, load, task) {
  const after = await ledger.end();
  const perSecond = await rate(load, task);
  const query = { party, interfaces: [Types.request, Types.record], templates: [Types.note] };
  let transactions = 0;
  for await (const run of ledger.updates(query, { after, until: await ledger.end() })) {
    transactions += run.filter(({ events }) => events.length > 0).length;
  }
  return [perSecond, transactions / load.count];
}

export async function* rows() {
  const echo = await startEchoAgent();
  const configure = ({ worker }) => Object.assign(worker.worker, { progress: {} });
  const world = await startWorld({ processes: true, configure });
  try {
    const { path } = await world.expose('echo', echo.url);
    const caller = callersOf({ url: world.nodes.gateway.url, path, key: world.a.key })['JSON-RPC'];
    const bridged = async () => assert.ok(factsOf(await echoed(caller, randomUUID())).recordId);
    const plain = await plainClient(world);

    async function throughBridge() {
      const [busy, busyCost] = await counted(world.a, { width: IN_FLIGHT, count: IN_FLIGHT * 6 }, bridged);
      const [idle, idleCost] = await counted(world.a, ONE_BY_ONE, bridged);
      return { busy, busyCost, idleMs: 1000 / idle, idleCost };
    }
    async function withoutBridge() {
      const rates = [];
      for (const width of PLAIN_WIDTHS) rates.push(await rate({ width, count: width * 3 }, plain));
      return { busy: Math.max(...rates), idleMs: 1000 / (await rate(ONE_BY_ONE, plain)) };
    }
    const [ours, theirs] = await interleaved([throughBridge, withoutBridge], (side) => side());
    const { busy, busyCost, idleMs, idleCost } = ours;
    yield ['Tasks completed a second', busy, theirs.busy, ...atLeast(5, busy / theirs.busy)];
    yield ['Transactions for each task, under that load', busyCost, 2, '', verdict('at most 0.1', busyCost <= 0.1)];
    yield ['Transactions for each task, when idle', idleCost, 2, '', verdict('2', idleCost === 2)];
    yield ['One task on an idle ledger, ms', idleMs, theirs.idleMs, ...atMost(1.1, idleMs / theirs.idleMs)];
  } finally {
    await world.close();
  }
}
