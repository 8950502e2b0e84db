import { expect, it } from 'vitest';
import { loadCapabilities } from '../../../src/bridge/capabilities.js';
import { newTask } from '../../../src/bridge/gateway/task.js';
import { createTasks } from '../../../src/bridge/gateway/tasks.js';
import { openStore } from '../../../src/store/sqlite.js';

it('reads a polled task as it was last committed, until it is deleted', async () => {
  const store = await openStore(':memory:');
  const tasks = createTasks(store, loadCapabilities());
  const identity = { id: 't', consumer: 'c', owner: 'o', agentId: 'a', contextId: 'x' };
  const note = (lastNote, after = () => {}) =>
    store.write(async (tx) => {
      await tasks.save(tx, Object.assign(await tasks.get(tx.db, 't'), { lastNote }));
      after();
    });
  expect(await tasks.read('t')).toBeUndefined();
  await store.write((tx) => tasks.save(tx, newTask(identity, '2030-01-31T09:30:00.000Z')));

  for (let number = 1; number <= 20; number++) {
    await Promise.all([tasks.read('t'), note(number), tasks.read('t')]);
    expect((await tasks.read('t')).lastNote).toBe(number);
  }
  await expect(note(99, () => expect.unreachable('Undone'))).rejects.toThrow(/Undone/);
  expect((await tasks.read('t')).lastNote).toBe(20);

  await store.write((tx) => tasks.delete(tx, 't'));
  expect(await tasks.read('t')).toBeUndefined();
  await store.close();
});
