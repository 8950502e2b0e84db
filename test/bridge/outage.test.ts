/** A ledger that goes away, loses replies or prunes its history. Only the stand-in can be made to do these on cue. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { factsOf, stateOf, textsOf } from '../support/client.js';
import { onCanton } from '../support/ledger.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';

/** Passes bytes on, but cuts the connection in place of the next `lose` replies to submissions. */
async function startLossyProxy(url) {
  const link = { lose: 0, url: '', close: () => server.close() };
  const server = createServer((near) => {
    const far = connect(Number(new URL(url).port), '127.0.0.1');
    near.pipe(far);
    far.on('data', (chunk) => {
      if (link.lose === 0 || !chunk.includes('completionOffset')) return near.write(chunk);
      link.lose--;
      near.destroy();
    });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ])
      one.on('error', () => {}).on('close', () => other.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  link.url = `http://127.0.0.1:${server.address().port}`;
  return link;
}

describe.skipIf(onCanton)('the bridge', () => {
  let world;
  let agent;
  let client;
  const links = [];
  const callsOf = (text) => agent.upstream.calls.filter((call) => textsOf(call)[0] === text).length;
  const prune = async () => world.ledgers.prune(await world.a.ledger.end());

  beforeAll(async () => {
    async function configure(configs) {
      for (const { ledger } of Object.values(configs)) {
        links.push(await startLossyProxy(ledger.url));
        ledger.url = links.at(-1).url;
      }
    }
    world = await startWorld({ configure });
    agent = await world.host('mine');
    client = await agent.client();
  });
  afterAll(async () => {
    await world?.close();
    for (const link of links) link.close();
  });

  it('makes one request and one record when the replies to both commits are lost', async () => {
    for (const link of links) link.lose = 1;
    const { id } = await client.send('lost replies');
    await client.send('next');
    expect(links.map(({ lose }) => lose)).toEqual([0, 0]);
    const { timeline } = await world.reaches(id, 'COMPLETED');
    expect(timeline.map(({ kind }) => kind).filter((kind) => /requested|recorded/.test(kind))).toEqual([
      'requested',
      'recorded',
    ]);
    expect(callsOf('lost replies')).toBe(1);
    expect((await world.http('get', `/v1${agent.path}`)).body.quota.used).toBe('2');
  });

  it('accepts tasks while the ledger is down, says that it is not ready, and runs them afterwards', async () => {
    let tasks;
    await world.ledgers.restart(async () => {
      await eventually(async () => (await world.http('get', '/readyz')).status === 503);
      tasks = [await client.start('during'), await client.start('never mind')];
      const canceled = await client.cancel(tasks[1].id);
      expect([stateOf(canceled), factsOf(canceled).mayHaveRun]).toEqual(['CANCELED', false]);
    });
    await world.reaches(tasks[0].id, 'COMPLETED');
    expect([callsOf('during'), callsOf('never mind')]).toEqual([1, 0]);
  });

  it('serves a request whose creation was pruned before the worker read it', async () => {
    let task;
    await world.restart('worker', {
      async whileDown() {
        task = await client.start('pruned request');
        await eventually(async () => (await world.http('get', `/v1/tasks/${task.id}`)).text.includes('"requested"'));
        await prune();
      },
    });
    await world.reaches(task.id, 'COMPLETED');
    expect(callsOf('pruned request')).toBe(1);
    expect((await world.admin('worker', 'get', '/metrics')).text).toContain('feeds_with_gaps{network="canton"} 1');
  });

  it('finds results in a snapshot, where its store and the history are both gone', async () => {
    const before = await client.send('old', { messageId: 'old' });
    await world.restart('gateway', { wipe: true, whileDown: prune });
    const after = await client.send('old', { messageId: 'old' });
    expect([after.id, after.artifacts, factsOf(after).recordId]).toEqual([
      before.id,
      before.artifacts,
      factsOf(before).recordId,
    ]);
    expect(callsOf('old')).toBe(1);
  });
});
