/** Generated conversations look the same, to client and agent, direct and through the ledger. */
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stockClient } from '../support/client.js';
import { startStockAgent } from '../support/stock-agent.js';
import { startWorld } from '../support/world.js';
import { createActor } from './actor.js';
import { tasks } from './conversations.js';
import { observe } from './observe.js';

const seed = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const numRuns = Number(process.env.DIFFERENTIAL_RUNS ?? 12);
const TIMEOUT_MS = 60_000 + numRuns * 2000;

const cues = new Map();
const upstreams = [];
let world;

beforeAll(async () => {
  world = await startWorld({
    configure: ({ worker }) => Object.assign(worker.worker.progress, { firstSeconds: 0.02 }),
  });
});
afterAll(async () => {
  await world?.close();
  await Promise.all(upstreams.map((upstream) => upstream.close()));
});

async function directClient({ version, binding, streaming }) {
  const card = {};
  const upstream = await startStockAgent({ ...createActor(cues), version, binding, streaming, card });
  upstreams.push(upstream);
  // The test client reads only this list, which a card of 0.3 lacks.
  card.supportedInterfaces = [{ url: `${upstream.url}/a2a`, protocolBinding: binding, protocolVersion: version }];
  return stockClient(`${upstream.url}/.well-known/agent-card.json`, { version, binding });
}

/** Over the bridge the agent may speak another version than its client. `alter` changes what it says there. */
async function sameBothWays({ version, binding, streaming, agentVersion = version }, alter?) {
  const direct = await directClient({ version, binding, streaming });
  const agent = await world.host(randomUUID(), {
    ...createActor(cues, alter),
    version: agentVersion,
    binding,
    streaming,
  });
  const bridged = await agent.client({ version, binding });
  return fc.asyncProperty(tasks, fc.boolean(), async (tasks, isStreaming) => {
    const play = { cues, name: randomUUID(), tasks, isStreaming, isPolled: !streaming };
    const expected = await observe({ ...play, client: direct });
    expect(await observe({ ...play, client: bridged })).toEqual(expected);
  });
}

describe.each([
  { agent: 'streamed', streaming: true },
  { agent: 'polled', streaming: false },
])('a $agent agent', ({ streaming }) => {
  const dialects = [
    { version: '1.0', agentVersion: '1.0', binding: 'JSONRPC' },
    { version: '1.0', agentVersion: '1.0', binding: 'HTTP+JSON' },
    { version: '0.3', agentVersion: '0.3', binding: 'JSONRPC' },
    { version: '0.3', agentVersion: '1.0', binding: 'JSONRPC' },
  ];
  it.each(dialects.map((dialect, index) => ({ ...dialect, offset: index + (streaming ? 0 : dialects.length) })))(
    'of $agentVersion is the same for a client of $version over $binding',
    async ({ offset, ...dialect }) => {
      await fc.assert(await sameBothWays({ ...dialect, streaming }), {
        seed: seed * 100 + offset,
        numRuns,
        interruptAfterTimeLimit: TIMEOUT_MS - 5000,
        markInterruptAsFailure: true,
        timeout: 20_000,
      });
    },
    TIMEOUT_MS,
  );
});

it.each([
  ['a lost append flag', (step) => (step.artifact ? { ...step, append: false } : step)],
  ['lost metadata', (step) => ({ ...step, metadata: undefined })],
  ['a lost status message', (step) => (step.state === 'WORKING' ? { ...step, message: undefined } : step)],
  ['FAILED for REJECTED', (step) => (step.state === 'REJECTED' ? { ...step, state: 'FAILED' } : step)],
])('the comparison notices %s', async (_fault, fault) => {
  let alter = fault;
  const dialect = { version: '1.0', binding: 'JSONRPC', streaming: true };
  const property = await sameBothWays(dialect, (step) => alter(step));
  const { counterexample, errorInstance } = await fc.check(property, { seed: 1, numRuns: 100, endOnFailure: true });
  expect(errorInstance?.name).toBe('AssertionError');

  alter = (step) => step;
  await fc.assert(property, { examples: [counterexample], numRuns: 1 });
});
