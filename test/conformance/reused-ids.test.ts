import { expect, it, onTestFinished } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { textsOf } from '../support/client.js';
import { startWorld } from '../support/world.js';

it('keeps every turn in the history where a caller gives them all one message id, after a replay too', async () => {
  const world = await startWorld({
    configure: (configs) => Object.assign(configs.gateway.gateway, { reusedMessageIds: true }),
  });
  onTestFinished(() => world.close());
  const agent = await world.host('asker', {
    execute: (turn) => turn.status(turn.text === 'three' ? State.completed : State.inputRequired),
  });
  const client = await agent.client();
  const { id: taskId } = await client.send('one', { messageId: 'same' });
  await client.send('two', { messageId: 'same', taskId });
  const task = await client.send('three', { messageId: 'same', taskId });
  expect(task.history.flatMap(textsOf)).toEqual(['one', 'two', 'three']);

  await world.restart('gateway', { wipe: true });
  expect((await world.reaches(taskId, 'COMPLETED')).history.flatMap(textsOf)).toEqual(['one', 'two', 'three']);
});
