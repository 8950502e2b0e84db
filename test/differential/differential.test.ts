/** Generated conversations look the same, to client and agent, direct and through the ledger. */
import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { stockClient } from '../support/client.js';
import { startStockAgent } from '../support/stock-agent.js';
import { startWorld } from '../support/world.js';
import { createActor } from './actor.js';
import { tasks } from './conversations.js';
import { observe } from './observe.js';

const seed = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const numRuns = Number(process.env.DIFFERENTIAL_RUNS ?? 10);
const LIMIT_MS = 60_000 + numRuns * 2000;

const cues = new Map();
const upstreams = [];
let world;

beforeAll(async () => {
  world = await startWorld({
    configure({ gateway, worker }) {
      gateway.server.grpcPort = 0;
      worker.worker.progress.firstSeconds = 0.02;
    },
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
  const url = upstream.grpcOrigin ? new URL(upstream.grpcOrigin).host : `${upstream.url}/a2a`;
  card.supportedInterfaces = [{ url, protocolBinding: binding, protocolVersion: version }];
  return stockClient(`${upstream.url}/.well-known/agent-card.json`, { version, binding });
}

/** Over the bridge the agent may speak another version or binding than its client. `alter` changes what it says there. */
async function sameBothWays({ version, binding, streaming, agent: dialect = { version, binding } }, alter?) {
  const direct = await directClient({ version, binding, streaming });
  const agent = await world.host(randomUUID(), {
    ...createActor(cues, alter),
    ...dialect,
    streaming,
  });
  const bridged = await agent.client({ version, binding });
  return fc.property(tasks, fc.boolean(), async (tasks, isStreaming) => {
    const play = { cues, name: randomUUID(), tasks, isStreaming, isPolled: !streaming };
    const expected = await observe({ ...play, client: direct });
    expect(await observe({ ...play, client: bridged })).toEqual(expected);
  });
}

const CURRENT = { version: '1.0', binding: 'JSONRPC' };
const SETUPS = [
  CURRENT,
  { version: '1.0', binding: 'HTTP+JSON' },
  { version: '1.0', binding: 'GRPC', agent: CURRENT },
  { version: '0.3', binding: 'JSONRPC' },
  { version: '0.3', binding: 'JSONRPC', agent: CURRENT },
].flatMap((setup) => [true, false].map((streaming) => ({ ...setup, streaming })));

for (const [index, setup] of SETUPS.entries()) {
  const { version, binding, streaming, agent = setup } = setup;
  const title = `a client of ${version} over ${binding} sees the same of a ${streaming ? 'streamed' : 'polled'} agent of ${agent.version}`;
  it(title, { timeout: 2 * LIMIT_MS }, async () => {
    // A conversation that hangs is reported as a counterexample, and its shrinking is cut short.
    const plugins = [fc.interruptAfterTimeLimit(LIMIT_MS, { failOnInterrupt: true }), fc.timeout(20_000)];
    await fc.assert(await sameBothWays(setup), { seed: seed * 100 + index, numRuns, plugins });
  });
}

it.each([
  ['a lost append flag', (step) => (step.artifact ? { ...step, append: false } : step)],
  ['lost metadata', (step) => ({ ...step, metadata: undefined })],
  ['a lost status message', (step) => (step.state === 'WORKING' ? { ...step, message: undefined } : step)],
  ['FAILED for REJECTED', (step) => (step.state === 'REJECTED' ? { ...step, state: 'FAILED' } : step)],
])('the comparison notices %s', async (_fault, fault) => {
  let alter = fault;
  const property = await sameBothWays({ ...CURRENT, streaming: true }, (step) => alter(step));
  const run = Promise.withResolvers();
  const plugins = [() => ({ onAllRunsComplete: run.resolve })];
  await expect(fc.assert(property, { seed: 1, numRuns: 100, endOnFailure: true, plugins })).rejects.toThrow();
  const { counterexample, errorInstance } = await run.promise;
  expect(errorInstance?.name).toBe('AssertionError');

  alter = (step) => step;
  await fc.assert(property, { examples: [counterexample], numRuns: 1 });
});
