/** SIGTERM to `serve`, while callers keep it busy. */
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'canton-a2a';
import { afterAll, expect, it } from 'vitest';
import { stateOf, userMessage } from '../support/client.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const CALLERS = 24;
const world = await startWorld({
  processes: true,
  configure: ({ worker }) => Object.assign(worker.worker, { shutdownSeconds: 30 }),
});
const held = gate();
const agent = await world.host('busy', {
  // A plain reply leaves no task to take up again, so only a stop that waits for it keeps its result.
  execute: (turn) => (turn.text === 'hold' ? held.opened : sleep(50)).then(() => turn.reply(turn.text)),
});
const { calls } = agent.upstream;
const client = createClient({ url: world.nodes.gateway.url, key: world.a.key, retrySeconds: 60 });
const moreCalls = (from = calls.length) => eventually(() => calls.length >= from + CALLERS);
afterAll(world.close);

it.each(['gateway', 'worker'])(
  'the %s exits with 0, and each task completes once',
  { timeout: 120_000 },
  async (side) => {
    const sent = [];
    let isOver = false;
    async function keepCalling() {
      while (!isOver) {
        const id = `${side}-${sent.length}`;
        sent.push(id);
        expect((await client.call(`${world.owner.party}/busy`, { text: id, messageId: id })).text).toBe(id);
      }
    }
    const callers = Promise.all(Array.from({ length: CALLERS }, keepCalling));
    const old = world.nodes[side];
    await moreCalls();
    await world.restart(side);
    await moreCalls();
    isOver = true;
    await callers;
    expect([await old.stop(), old.stderr()]).toEqual([0, '']);
    expect(
      calls
        .map(({ messageId }) => messageId)
        .filter((id) => id.startsWith(side))
        .sort(),
    ).toEqual(sent.sort());
  },
);

it('answers a blocking call with its task, which outlives the gateway', async () => {
  const waiting = agent.rpc('SendMessage', { message: userMessage('hold') }).then(({ body }) => body.result.task);
  await eventually(() => calls.at(-1).parts[0].text === 'hold');
  await world.restart('gateway', { whileDown: async () => held.open() });
  const task = await waiting;
  expect(stateOf(task)).toMatch(/SUBMITTED|WORKING/);
  await world.reaches(task.id, 'COMPLETED');
});
