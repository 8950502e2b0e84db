/** Several replicas on one PostgreSQL store. */
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createSharedLimiter } from '../../src/access/shared-limiter.js';
import { openLeases } from '../../src/store/leases.js';
import { databaseUrl, query } from '../support/database.js';
import { startRelay } from '../support/relay.js';
import { eventually } from '../support/wait.js';
import { idsIn, places, put } from './support.js';

const log = pino({ level: 'silent' });
const signal = new AbortController().signal;

async function relay() {
  const link = await startRelay(databaseUrl);
  onTestFinished(link.close);
  return link;
}

async function leasesOn(store) {
  const leases = await openLeases(store, log);
  onTestFinished(leases.close);
  return leases;
}

function heardOn(store) {
  const heard = [];
  return { store, heard, say: store.topic('news', (message) => heard.push(message)) };
}

describe.skipIf(!databaseUrl)('replicas', () => {
  it('start together, never overlap their writes, and hear all news in one order', async () => {
    const open = places.PostgreSQL();
    const replicas = (await Promise.all([open(), open(), open()])).map(heardOn);
    await Promise.all(
      replicas.map(async ({ store, say, heard }) => {
        for (let round = 0; round < 30; round++) {
          await store.write(async (tx) => {
            const count = (await idsIn(tx)).length;
            expect(heard).toHaveLength(count);
            await put(tx, String(count));
            say(tx, count);
          });
        }
      }),
    );
    await eventually(() => replicas.every(({ heard }) => heard.length === 90));
    for (const { heard } of replicas) expect(heard).toEqual([...Array(90).keys()]);
  });

  it.each([
    ['after', 'fulfilled', ['paid']],
    ['before', 'rejected', []],
  ])('tell the truth of a commit that was cut %s the database got it', async (when, status, kept) => {
    const link = await relay();
    const { store, say, heard } = heardOn(await places.PostgreSQL()({ url: link.url }));
    const [result] = await Promise.allSettled([
      store.write(async (tx) => {
        await put(tx, 'paid');
        say(tx, 'paid');
        link.cutAt('commit\0', when);
      }),
    ]);
    expect([result.status, heard, await idsIn(store)]).toEqual([status, kept, kept]);
  });

  it('refuse with a retry hint during an outage, and then catch up', async () => {
    const [open, link] = [places.PostgreSQL(), await relay()];
    const [cut, other] = [heardOn(await open({ url: link.url })), heardOn(await open())];
    link.down();
    await expect(cut.store.write((tx) => put(tx, 'lost'))).rejects.toMatchObject({ code: 'unavailable' });
    await eventually(cut.store.shared.problem);
    for (let count = 0; count < 70; count++) await other.store.write(async (tx) => other.say(tx, count));
    link.up();
    await eventually(() => !cut.store.shared.problem());
    expect(cut.heard).toEqual(other.heard);
  });

  it.each([
    [
      'loses its newest commits',
      (schema) => `delete from ${schema}.bulletins where seq > 1`,
      /restored or replaced/,
      1,
    ],
    ['loses its tables', (schema) => `drop schema ${schema} cascade`, /lost its tables/, 0],
  ])('stop when the database %s', async (_what, statement, message, recoveries) => {
    const open = places.PostgreSQL();
    const lost = [];
    const store = await open({ onLost: (error) => lost.push(error.message) });
    await store.write((tx) => put(tx, 'a'));
    await query(statement(open.schema));
    await expect(store.write((tx) => put(tx, 'b'))).rejects.toThrow(message);
    expect(lost).toEqual([expect.stringMatching(message)]);
    const recovered = [];
    await open({ recover: async () => void recovered.push(true) });
    expect(recovered).toHaveLength(recoveries);
  });

  it('say why a database cannot be opened, without its password', async () => {
    const url = databaseUrl.replace('@', ':hunter2@').replace(/\/postgres$/, '/missing');
    const error = await places
      .PostgreSQL()({ url })
      .catch((cause) => cause);
    expect(error.message).toMatch(/database.url: database "missing" does not exist/);
    expect(error.message).not.toContain('hunter2');
  });

  it('give each lease to one, and no more of a pool than its size', async () => {
    const open = places.PostgreSQL();
    const all = [await leasesOn(await open()), await leasesOn(await open())];
    const names = ['a', 'b', 'c', 'd', 'e'];
    const tries = names.flatMap((name) => all.map((leases) => leases.take(name, { signal, pool: 'p', most: 3 })));
    const got = await Promise.all(tries);
    expect(got.filter(Boolean)).toHaveLength(3);
    expect(names.filter((_name, index) => got[2 * index] && got[2 * index + 1])).toEqual([]);

    const index = got.findIndex(Boolean);
    const next = all[1 - (index % 2)].wait(names[index >> 1], { signal });
    got[index].release();
    await (await next).write((tx) => put(tx, 'mine'));
    await expect(got[index].write((tx) => put(tx, 'late'))).rejects.toThrow(/taken this work over/);
  });

  it('take over from one that is silent, which can then write nothing of that work', async () => {
    const [open, link] = [places.PostgreSQL(), await relay()];
    const silent = await leasesOn(await open({ url: link.url, leaseMs: 2000 }));
    const store = await open({ leaseMs: 2000 });
    const other = await leasesOn(store);
    const old = await silent.take('job', { signal });
    link.down();
    await (await other.wait('job', { signal })).write((tx) => put(tx, 'new'));
    link.up();
    await eventually(() => old.signal.aborted);
    await expect(old.write((tx) => put(tx, 'old'))).rejects.toThrow(/taken this work over/);
    expect(await idsIn(store)).toEqual(['new']);
    expect(await silent.take('another', { signal })).toBeDefined();
  });

  it('lose no lease to an outage that silenced them all', async () => {
    const [open, link] = [places.PostgreSQL(), await relay()];
    const stores = await Promise.all([1, 2].map(() => open({ url: link.url, leaseMs: 3000 })));
    const leases = await Promise.all(stores.map(async (store, n) => (await leasesOn(store)).take(`${n}`, { signal })));
    link.down();
    await sleep(3500);
    link.up();
    await sleep(2000);
    for (const [index, lease] of leases.entries()) await lease.write((tx) => put(tx, `${index}`));
    expect(await idsIn(stores[0])).toEqual(['0', '1']);
  });

  it.each([7, 30_000])('allow %i calls a minute between them', async (limit) => {
    const open = places.PostgreSQL();
    let time = 1e12;
    const limiters = [await open(), await open()].map((store) => createSharedLimiter(store, () => time));
    const burst = (count) =>
      Promise.all(Array.from({ length: count }, (_each, n) => limiters[n % 2].charge('key', 'tier', limit)));
    const refusals = [...(await burst(3)), ...(await burst(limit + 2))].filter(Boolean);
    expect(refusals).toHaveLength(5);
    expect(refusals[0].details.retryAfterMs).toBeGreaterThanOrEqual(60_000);
    time += 59_999;
    expect((await burst(2)).filter(Boolean)).toHaveLength(2);
    time += 1001;
    expect((await burst(7)).filter(Boolean)).toEqual([]);
  });
});
