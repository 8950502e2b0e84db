/**
 * Tasks through the bridge on real Canton, against a plain ledger client that makes the same request and record with one
 * command in each transaction. Build first, set the node as for `npm run test:canton`, and run this with tsx.
 */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Types } from '../src/bridge/model.js';
import { factsOf } from '../test/support/client.js';
import { onCanton } from '../test/support/ledger.js';
import { startWorld } from '../test/support/world.js';
import { callersOf, median, rate, startEchoAgent } from './tasks/load.mjs';

const IN_FLIGHT = 256;
const PLAIN_WIDTHS = [16, 48, 96];
const ROUNDS = 3;
const RETRY_MS = 50;

assert.ok(onCanton, 'Set CANTON_URL, CANTON_CONSUMER_URL and CANTON_AUTH_SECRET.');
const echo = await startEchoAgent();
const configure = ({ worker }) => Object.assign(worker.worker, { progress: {} });
const world = await startWorld({ processes: true, configure });
process.on('exit', () => {
  for (const node of Object.values(world.nodes)) node.stop();
});
const { consumer: near, provider: far } = world.ledgers;
const agent = await world.expose('echo', echo.url);
const caller = callersOf({ url: world.nodes.gateway.url, path: agent.path, key: world.a.key })['JSON-RPC'];

async function bridged() {
  const text = randomUUID();
  const task = await caller.send(text, false);
  assert.equal(task.artifacts[0].parts[0].text, text);
  return task;
}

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

async function plain(_number, laneNumber) {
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
}

const figures = { bridged: [], plain: [], transactions: [], idleBridged: [], idlePlain: [] };
// The first round warms both up.
for (let round = 0; round <= ROUNDS; round++) {
  const { party, ledger } = world.a;
  const after = await ledger.end();
  const count = IN_FLIGHT * 6;
  figures.bridged.push(await rate(count, IN_FLIGHT, async () => assert.ok(factsOf(await bridged()).recordId)));
  const query = { party, interfaces: [Types.request, Types.record], templates: [Types.note] };
  let transactions = 0;
  for await (const run of ledger.updates(query, { after, until: await ledger.end() })) {
    transactions += run.filter(({ events }) => events.length > 0).length;
  }
  figures.transactions.push(transactions / count);
  const rates = [];
  for (const width of PLAIN_WIDTHS) rates.push(await rate(width * 3, width, plain));
  figures.plain.push(Math.max(...rates));
  figures.idleBridged.push(1000 / (await rate(8, 1, bridged)));
  figures.idlePlain.push(1000 / (await rate(8, 1, plain)));
}

const [ours, theirs, transactions, idleOurs, idleTheirs] = Object.values(figures).map((all) => median(all.slice(1)));
const row = (name, a, b) => `| ${name} | ${a.toFixed(0)} | ${b.toFixed(0)} | ${(a / b).toFixed(2)}× |`;
console.log('| | canton-a2a | Plain client | Ratio |\n|---|--:|--:|--:|');
console.log(row('Tasks a second', ours, theirs));
console.log(`| Transactions for each of those tasks | ${transactions.toFixed(3)} | 2 | |`);
console.log(row('Milliseconds for one task on an idle ledger', idleOurs, idleTheirs));
await world.close();
process.exit();
