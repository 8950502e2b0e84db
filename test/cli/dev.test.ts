/** The quick start, as the README tells it. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DefaultAgentCardResolver } from '@a2a-js/sdk/client';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { runCli, startCli } from '../support/cli.js';
import { factsOf, stateOf, stockClient, textsOf } from '../support/client.js';
import { startStockAgent } from '../support/stock-agent.js';

const cwd = mkdtempSync(join(tmpdir(), 'canton-a2a-dev-'));
const cli = (...args) => runCli(args, { cwd });
const start = () => startCli(['dev', '--port', '0', '--expose', `mine=${upstream.url}`], { cwd });
const cardUrlOf = (id) => dev.agents.find(({ agentId }) => agentId === id).cardUrl;
const clientOf = (id, consumer = 0) => stockClient(cardUrlOf(id), { key: dev.consumers[consumer].apiKey });
let upstream;
let dev;

beforeAll(async () => {
  const execute = (turn) =>
    turn.text === 'ask' ? turn.status(State.inputRequired, 'Which?') : turn.complete(`<${turn.text}>`);
  upstream = await startStockAgent({ execute });
  dev = await start();
});
afterAll(async () => {
  await Promise.all([dev?.stop(), upstream.close()]);
  rmSync(cwd, { recursive: true });
});

it('makes the sample agents public, and an exposed one private', async () => {
  const statuses = await Promise.all(
    dev.agents.map(async ({ agentId, cardUrl }) => [agentId, (await fetch(cardUrl)).status]),
  );
  expect(Object.fromEntries(statuses)).toEqual({ settlement: 200, compliance: 200, pricing: 200, mine: 401 });
  expect(JSON.parse((await cli('agents', '--json')).stdout).agents).toHaveLength(4);
});

it("gives the card to a client that takes its URL for the agent's", async () => {
  const cardUrl = cardUrlOf('pricing');
  for (const url of [cardUrl, `${cardUrl}/`, cardUrl.replace(/\.well-known.*/, '')]) {
    expect((await new DefaultAgentCardResolver().resolve(url)).name).toBe('Sample pricing agent');
  }
});

it("runs each sample agent's own example", async () => {
  for (const id of ['settlement', 'compliance', 'pricing']) {
    const { skills } = JSON.parse((await cli('agents', 'show', id, '--json')).stdout);
    expect(factsOf(await (await clientOf(id, 1)).send(skills[0].inputExamples[0])).outcome).toBe('Success');
  }
});

it('sends, answers, lists and confirms from the command line, with exit codes that tell the ending', async () => {
  const asked = await cli('send', 'mine', 'ask', '--json');
  const { id } = JSON.parse(asked.stdout);
  expect(asked.code).toBe(3);
  expect(await cli('send', 'mine', 'this', '--task', id)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^<this>\n/),
  });
  expect((await cli('tasks', 'confirm', id)).stdout).toMatch(/COMPLETED, Success, confirmed/);
  expect((await cli('tasks', '--state', 'completed')).stdout).toContain(id);
  expect((await cli('send', 'settlement', '--data', '{"amount": "9000000000", "currency": "USD"}')).code).toBe(2);
  expect(await cli('send', 'settle', 'x')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no agent "settle"/),
  });
});

it("does not let an agent's text act on the terminal", async () => {
  const text = 'a\u001b[2J\u009b31m\u202eb';
  for (const flags of [[], ['--json']]) {
    const { stdout } = await cli('send', 'mine', text, ...flags);
    for (const control of '\u001b\u009b\u202e') expect(stdout).not.toContain(control);
    if (flags.length > 0) expect(textsOf(JSON.parse(stdout).artifacts[0])).toEqual([`<${text}>`]);
  }
});

it('exposes a second agent while it runs', async () => {
  const { party } = dev.consumers[0];
  expect((await cli('expose', upstream.url, '--consumer', party)).stdout).toMatch(/^Agent +stock-agent$/m);
  expect((await cli('send', 'stock-agent', 'hi')).stdout).toMatch(/^<hi>/);
});

it('refuses a second start on the same data', async () => {
  expect(await cli('dev', '--port', '0')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Another canton-a2a/),
  });
});

it('keeps its keys and tasks across a restart, even if the agent has gone', async () => {
  const task = await (await clientOf('mine')).send('keep');
  const { consumers, adminToken } = dev;
  expect(await dev.stop()).toBe(0);
  await upstream.close();
  dev = await start();
  expect(dev).toMatchObject({ consumers, adminToken });
  expect(await (await clientOf('mine')).get(task.id)).toEqual(task);
  await expect((await clientOf('mine', 1)).get(task.id)).rejects.toThrow(/no task/);
  expect(stateOf(await (await clientOf('pricing')).send({ instrument: 'X' }))).toBe('COMPLETED');
});
