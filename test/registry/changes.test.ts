import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { openStore } from '../../src/store/sqlite.js';
import { ALICE, BOB, listing, role, scriptedLedger } from './harness.js';
import { registryWith } from './support.js';

function mirrorOf(party) {
  const agents = new Map();
  let cursor = '';
  return {
    agents: () => [...agents.keys()].sort().map((id) => agents.get(id)),
    /** Resolves to the changes that it read. */
    async pull({ get }, pages = Number.POSITIVE_INFINITY) {
      const read = [];
      for (let more = true; more && pages > 0; pages--) {
        const { body } = await get(`/v1/changes?pageSize=2&cursor=${cursor}`, party);
        for (const { agentId, removed, agent } of body.changes) {
          if (removed) agents.delete(agentId);
          else agents.set(agentId, agent);
          read.push(`${removed ? '-' : '+'}${agentId}`);
        }
        ({ cursor, more } = body);
      }
      return read;
    },
  };
}

test('a mirror that reads at any pace ends up with what the list shows', async () => {
  const served = await registryWith();
  const mirrors = [undefined, ALICE].map((party) => ({ party, ...mirrorOf(party) }));
  const active = new Map();
  const step = fc.record({ id: fc.constantFrom(...'abcdef'), to: fc.constantFrom('', ALICE, BOB), keep: fc.boolean() });
  const rounds = await fc.sample(fc.array(step, { minLength: 3 }), { seed: 7, numRuns: 30 });
  for (const [round, steps] of rounds.entries()) {
    for (const { id, to, keep } of steps) {
      if (active.has(id + to)) served.ledger.archive(active.get(id + to));
      active.delete(id + to);
      const fields = { name: `Round ${round}` };
      if (keep) active.set(id + to, served.ledger.create(to ? role(id, [to], fields) : listing(id, fields))[0]);
    }
    await served.sync();
    for (const { party, pull, agents } of mirrors) {
      await pull(served, round % 2 ? undefined : 1);
      if (round % 2) expect(agents()).toEqual((await served.get('/v1/agents', party)).body.agents);
    }
  }
});

test('a cursor outlives a restart, which reports what changed meanwhile and nothing else', async () => {
  const options = { store: await openStore(':memory:'), ledger: scriptedLedger(), publicUrl: 'https://a.example' };
  const start = (drafts, more) => registryWith(drafts, { ...options, gatewayUrl: options.publicUrl, ...more });
  const mirror = mirrorOf(ALICE);
  const first = await start([listing('stays'), listing('goes'), role('edited', [ALICE])]);
  expect(await mirror.pull(first)).toEqual(['+stays', '+goes', '+edited']);
  await first.close();

  options.ledger.archive(first.contracts[1]);
  options.ledger.replace(first.contracts[2], role('edited', [ALICE]));
  const second = await start();
  expect(await mirror.pull(second)).toEqual(['-goes', '+edited']);
  expect(await mirror.pull(second)).toEqual([]);
  await second.close();

  // As after a crash between the directory's commit and the feed's.
  await options.store.db.deleteFrom('directory').where('viewer', '=', ALICE).execute();
  const third = await start();
  expect(await mirror.pull(third)).toEqual(['-edited']);
  await third.close();

  expect(await mirror.pull(await start([], { publicUrl: 'https://b.example' }))).toEqual(['+stays']);
});

test('a cursor of another store or party is refused, since a mirror would miss removals', async () => {
  const [one, other] = [await registryWith([listing('a')]), await registryWith([listing('a')])];
  const path = `/v1/changes?cursor=${(await one.get('/v1/changes', ALICE)).body.cursor}`;
  const replies = [one.get(path, ALICE), one.get(path, BOB), other.get(path, ALICE), one.get('/v1/changes?cursor=x')];
  expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([200, 409, 409, 400]);
});
