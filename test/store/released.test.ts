/** Each fixture is a dump of the data folder that a release's `dev` left, with the tasks that it showed. */
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import request from 'supertest';
import { expect, it, onTestFinished } from 'vitest';
import { startCli } from '../support/cli.js';
import { stateOf, userMessage } from '../support/client.js';
import { folder } from './support.js';

const fixtures = new URL('../fixtures/released/', import.meta.url);

it.each(readdirSync(fixtures))('opens the data folder of %s whole', async (name) => {
  const { stores, key, path, messages, tasks } = JSON.parse(readFileSync(new URL(name, fixtures), 'utf8'));
  const dataDir = join(folder, name);
  for (const [file, statements] of Object.entries(stores)) {
    mkdirSync(dirname(join(dataDir, file)), { recursive: true });
    new Database(join(dataDir, file)).exec(statements.join('\n')).close();
  }
  const { url, adminToken, stop } = await startCli(['dev', '--port', '0', '--data-dir', dataDir]);
  onTestFinished(() => stop());
  const call = (method, route, as = key) =>
    request(url)
      [method](route)
      .set({ authorization: `Bearer ${as}`, 'a2a-version': '1.0' });
  const send = async (message) => (await call('post', `${path}/message:send`).send({ message }).expect(200)).body.task;

  for (const [index, task] of tasks.entries()) {
    expect((await call('get', `/v1/tasks/${task.id}`)).body).toEqual(task);
    expect((await send(messages[index])).metadata).toEqual(task.metadata);
  }
  await call('post', `/v1/tasks/${tasks[1].id}/confirm`).expect(200);
  expect(stateOf(await send(userMessage({ amount: '1', currency: 'USD' })))).toBe('COMPLETED');
  expect((await call('get', '/v1/tasks')).body.totalSize).toBe(3);
  const { usage } = (await call('get', '/v1/admin/usage?groupBy=subject', adminToken)).body;
  expect(usage).toMatchObject([{ name: 'treasury', tasks: 3 }]);
});
