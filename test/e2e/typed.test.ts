/** Unchanged agents behind the standard's capabilities. */
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { factsOf, stateOf, textsOf } from '../support/client.js';
import { startWorld } from '../support/world.js';

let world;
const resultOf = (task) => task.artifacts[0].parts[0].data;
const USD = { amount: '1250.50', currency: 'USD' };

const chatty = {
  settlement: {
    skillId: 'pay',
    message: { text: 'Pay {{input.amount}} {{input.currency}} to {{input.beneficiary}}' },
    pattern: '(?<status>Paid|Part paid) (?<amount>[\\d.]+), ref (?<ref>\\S+), (?<sure>\\d+)% sure',
    result: { settlementId: '{{match.ref}}', settledAmount: '{{match.amount}}' },
    partialWhen: { value: '{{match.status}}', equals: 'Part paid' },
    accuracyPct: '{{match.sure}}',
  },
};

beforeAll(async () => {
  world = await startWorld({
    configure: ({ worker }) => Object.assign(worker.worker.agents, { chatty: { capabilities: chatty } }),
  });
});
afterAll(() => world?.close());

it('maps the input to words, and words to the result, Partial and accuracy', async () => {
  function execute(turn) {
    turn.artifact('Part paid 10');
    turn.artifact('00.25, ref R-1, 97% sure', { append: true });
    turn.complete();
  }
  const agent = await world.host('chatty', { execute }, { capabilities: ['settlement'] });
  const task = await (await agent.client()).send({ ...USD, beneficiary: '{{input.amount}} Ltd' });
  expect(agent.upstream.calls).toMatchObject([
    { parts: [{ text: 'Pay 1250.5 USD to {{input.amount}} Ltd' }], metadata: { skillId: 'pay' } },
  ]);
  expect(stateOf(task)).toBe('COMPLETED');
  expect(resultOf(task)).toEqual({ settlementId: 'R-1', settledAmount: '1000.25' });
  expect(factsOf(task)).toMatchObject({ outcome: 'Partial', metrics: { accuracyPct: '97.0' } });
});

it('picks the only skill that the input fits, with no mapping where the field names agree', async () => {
  const answers = {
    settlement: { settlementId: 's' },
    compliance: { approved: false, riskScore: 12.5, findings: ['listed'], extra: 'ignored' },
    pricing: { price: '99.0000000001', priceTimestamp: '2030-01-31T10:30:00.123456+01:00' },
  };
  const execute = (turn) => turn.reply(JSON.stringify(answers[turn.message.metadata.skillId]));
  const client = await (await world.host('desk', { execute }, { capabilities: Object.keys(answers) })).client();
  const tasks = await Promise.all([USD, { subject: 'Acme' }, '{"instrument": "X"}'].map((input) => client.send(input)));
  expect(tasks.map(resultOf)).toEqual([
    { settlementId: 's' },
    { approved: false, riskScore: '12.5', findings: ['listed'] },
    { price: '99.0000000001', priceTimestamp: '2030-01-31T09:30:00.123456Z' },
  ]);
});

it('fails a reply that is no result, and keeps it for the operator', async () => {
  const execute = (turn) => turn.complete([{ data: { settlementId: 's-9', settledAmount: '0.00000000001' } }]);
  const task = await (await (await world.host('sloppy', { execute }, { capabilities: ['settlement'] })).client()).send(
    USD,
  );
  expect(stateOf(task)).toBe('FAILED');
  expect(textsOf(task.status.message)[0]).toMatch(/result\.settledAmount has more than 10 decimal places/);
  expect(factsOf(task)).toMatchObject({ outcome: 'Failure', mayHaveRun: true });
  const { input, answer } = JSON.parse((await world.cli('worker', 'tasks', 'result', task.id)).stdout);
  expect([input.currency, resultOf(answer).settlementId]).toEqual(['USD', 's-9']);
});

it('fails, and stops, an agent that asks a question', async () => {
  const execute = (turn) => turn.status(State.inputRequired, 'Which account?');
  const agent = await world.host('curious', { execute }, { capabilities: ['settlement'] });
  const task = await (await agent.client()).send(USD);
  expect([stateOf(task), textsOf(task.status.message)[0]]).toEqual(['FAILED', expect.stringMatching(/Which account/)]);
  expect(agent.upstream.requests.map(({ body }) => body?.method)).toContain('CancelTask');
});

it('measures the latency against the published target, and marks work that lasts as in progress', async () => {
  const execute = (turn) => sleep(400).then(() => turn.complete([{ data: { settlementId: 's' } }]));
  const agent = await world.host('slow', { execute }, { capabilities: ['settlement'], latencyTargetMs: '100' });
  const task = await (await agent.client()).send(USD);
  expect(Number(factsOf(task).metrics.latencyMs)).toBeGreaterThanOrEqual(390);
  expect(factsOf(task).metrics.slaConformance).toBe(false);
  const { timeline } = await world.reaches(task.id, 'COMPLETED');
  expect(timeline.map(({ kind }) => kind)).toEqual(['accepted', 'requested', 'in-progress', 'recorded']);
});
