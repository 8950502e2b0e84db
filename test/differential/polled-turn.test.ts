import { expect, it, onTestFinished } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { stateOf, textsOf } from '../support/client.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

it('shows the progress of a further turn at an agent with no streams, and cancels it', async () => {
  const world = await startWorld();
  const hold = gate();
  onTestFinished(() => world.close());
  onTestFinished(hold.open);
  const agent = await world.host('polled', {
    streaming: false,
    async execute(turn) {
      if (!turn.task) return turn.status(State.inputRequired);
      turn.status(State.working);
      turn.artifact('half');
      await hold.opened;
    },
  });
  const client = await agent.client();
  const { id: taskId } = await client.send('one');
  await client.start('two', { taskId });
  const artifacts = await eventually(async () => (await client.get(taskId)).artifacts);
  expect(artifacts.map(textsOf)).toEqual([['half']]);

  expect(stateOf(await client.cancel(taskId))).toBe('CANCELED');
  expect([agent.upstream.calls.length, agent.upstream.cancels.length]).toEqual([2, 1]);
});
