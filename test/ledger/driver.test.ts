/** One suite for both ledgers: the embedded one, and real Canton where CANTON_URL is set. */
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Types } from '../../src/bridge/model.js';
import { serviceQuery } from '../../src/bridge/service-events.js';
import { createJsonApiLedger } from '../../src/ledger/json-api/driver.js';
import { submitUntilDecided } from '../../src/ledger/submit.js';
import { oauthToken, staticToken } from '../../src/util/tokens.js';
import { startTestLedger, type TestLedger, unique } from '../support/ledger.js';
import { mintToken } from '../support/token-server.js';
import { create, exercise, offerRole, order, roleQuery, settlement, templateOf } from './commands.js';
import { createActor, createWorld, firstUpdate, history, type World } from './world.js';

let nodes: TestLedger;
let world: World;
beforeAll(async () => {
  nodes = await startTestLedger();
  world = await createWorld(nodes);
});
afterAll(() => nodes.close());

const quotaOf = (party, quotaId = 'q') => create(Types.quota, { owner: party, consumer: party, quotaId, used: '0' });
const quotaIds = (contracts) => contracts.map((contract) => contract.payload.quotaId);
const patiently = { log: pino({ level: 'silent' }), signal: new AbortController().signal };

function driverWith(tokens) {
  const ledger = createJsonApiLedger({ url: nodes.provider.url, tokens });
  onTestFinished(() => ledger.close());
  return ledger;
}

describe('reading', () => {
  test('a snapshot and the stream after it hold each contract once', async () => {
    const { party, ledger, commit, submit } = await createActor(nodes.provider, 'reader');
    const gone = await commit(quotaOf(party, 'gone'), quotaOf(party, 'first'));
    await submit([exercise(Types.quota, gone.ids[0], 'Archive'), quotaOf(party, 'second')]);
    const end = await ledger.end();
    const next = firstUpdate(ledger, roleQuery(party), end, (update) => update.updateId);
    const offset = await submit([quotaOf(party, 'later')], 'the-later-one');

    expect(quotaIds(await ledger.snapshot(roleQuery(party), end))).toEqual(['first', 'second']);
    expect(quotaIds(await ledger.snapshot(roleQuery(party), gone.offset)).sort()).toEqual(['first', 'gone']);
    expect(await ledger.snapshot(roleQuery(party), 0)).toEqual([]);
    expect(await next).toMatchObject({
      offset,
      commandId: 'the-later-one',
      events: [{ kind: 'created', contract: { template: Types.quota, offset, payload: { quotaId: 'later' } } }],
    });
  });

  test('a stream resumes after any offset, with no gap and no repeat', async () => {
    const { party, ledger, submit, start } = await createActor(nodes.provider, 'reader');
    const offsets = await Promise.all(['a', 'b', 'c', 'd'].map((id) => submit([quotaOf(party, id)])));
    offsets.sort((a, b) => a - b);
    for (const [index, after] of [start, ...offsets].entries()) {
      const updates = await history(ledger, roleQuery(party), after, offsets[3]);
      expect(updates.map((update) => update.offset)).toEqual(offsets.slice(index));
    }
  });

  test('a snapshot holds more rows than an HTTP list may', async () => {
    const { party, active, submit } = await createActor(nodes.provider, 'reader');
    const ids = Array.from({ length: 201 }, (_, index) => `quota-${index}`);
    await submit(ids.map((id) => quotaOf(party, id)));
    expect(quotaIds(await active()).sort()).toEqual(ids.sort());
  });

  test('an archive names its choice, and a create its predecessor, only where choices were asked for', async () => {
    const { owner, alice, openRole } = world;
    const role = await openRole();
    const argument = { newEndpoint: 'opaque:moved' };
    const moved = await owner.commit(exercise(Types.role, role.id, 'AgentRoleContract_UpdateEndpoint', argument));
    const archived = { kind: 'archived', contractId: role.id, template: Types.agentRole };

    const plain = await alice.sight(moved, roleQuery(alice.party));
    expect(plain.events).toEqual([archived, { kind: 'created', contract: expect.anything() }]);
    expect(plain.events[1].contract.views[Types.role].endpoint).toBe('opaque:moved');
    expect(plain.commandId).toBeUndefined();
    expect((await alice.sight(moved, { ...roleQuery(alice.party), choices: true })).events).toEqual([
      { ...archived, choice: 'AgentRoleContract_UpdateEndpoint', argument },
      { kind: 'created', contract: expect.anything(), predecessor: role.id },
    ]);
  });

  test('an offset after the end is worth another try, and an unknown package is not a rejection', async () => {
    const { party, ledger } = world.owner;
    const far = (await ledger.end()) + 1_000_000;
    const afterEnd = { kind: 'transient', ledgerCode: 'OFFSET_AFTER_LEDGER_END' };
    await expect(ledger.snapshot(roleQuery(party), far)).rejects.toMatchObject(afterEnd);
    await expect(history(ledger, roleQuery(party), far, far + 1)).rejects.toMatchObject(afterEnd);
    await expect(world.owner.active({ party, interfaces: [], templates: ['absent:A:B'] })).rejects.toMatchObject({
      kind: 'stale',
      ledgerCode: 'PACKAGE_NAMES_NOT_FOUND',
    });
  });

  test('aborting ends a stream that waits', async () => {
    const { party, ledger } = await createActor(nodes.provider, 'reader');
    async function follow() {
      const range = { after: await ledger.end() };
      for await (const _ of ledger.updates(roleQuery(party), range, AbortSignal.timeout(200)));
    }
    await expect(follow()).rejects.toMatchObject({ kind: 'transient' });
  });
});

describe('visibility', () => {
  test('a request is seen by both sides and the auditor, and not by another consumer', async () => {
    const { owner, agent, auditor, alice, bob, openRole } = world;
    const role = await openRole();
    const secret = unique('secret');
    const placed = await role.place(alice, order('r', 'Compliance', { subject: secret }));
    for (const reader of [owner, agent, auditor, alice]) {
      expect(await reader.steps(placed)).toMatchObject([{ contract: { payload: { subject: secret } } }]);
    }
    const everything = { party: bob.party, interfaces: [], templates: [], choices: true };
    const seen = await history(bob.ledger, everything, bob.start, await bob.ledger.end());
    expect(seen.map((update) => update.updateId)).toContain(role.offered.updateId);
    expect(seen.map((update) => update.updateId)).not.toContain(placed.updateId);
    expect(JSON.stringify(await bob.active())).not.toContain(secret);
  });

  test('a contract that a party cannot see is one that does not exist', async () => {
    const { alice, bob, openRole } = world;
    const [request] = (await (await openRole()).place(alice, settlement('r'))).requests;
    const cancel = exercise(Types.request, request, 'AgentRequest_Cancel', { party: bob.party, reason: 'mine' });
    await expect(bob.submit([cancel])).rejects.toMatchObject({ kind: 'stale', ledgerCode: 'CONTRACT_NOT_FOUND' });
  });
});

describe('authorization', () => {
  test('a user neither acts nor reads as a party without the right', async () => {
    const { owner, agent } = world;
    const refused = { kind: 'unauthorized', message: expect.stringContaining('lacks the right') };
    const submission = { commandId: unique('c'), actAs: owner.party, commands: [quotaOf(owner.party)] };
    await expect(agent.ledger.submit(submission)).rejects.toMatchObject(refused);
    await expect(agent.active(roleQuery(owner.party))).rejects.toMatchObject(refused);
    await expect(firstUpdate(agent.ledger, serviceQuery(owner.party), 0, Boolean)).rejects.toMatchObject(refused);

    const reader = nodes.provider.ledgerFor(await nodes.provider.createUser('reader', { readAs: [owner.party] }));
    await owner.submit([quotaOf(owner.party, 'shown')]);
    expect(quotaIds(await reader.snapshot(roleQuery(owner.party), await reader.end()))).toContain('shown');
    await expect(reader.submit(submission)).rejects.toMatchObject(refused);
  });

  test('the owner cannot forge a request, or erase one', async () => {
    const { owner, alice, openRole } = world;
    const placed = await (await openRole()).place(alice, settlement('r'));
    const template = templateOf('Settlement', 'Request');
    for (const command of [create(template, placed.created[1].payload), exercise(template, placed.ids[1], 'Archive')]) {
      await expect(owner.submit([command])).rejects.toMatchObject({
        kind: 'rejected',
        ledgerCode: 'DAML_AUTHORIZATION_ERROR',
      });
    }
  });

  test('ensureParty allocates a party once, and lets the user act as it', async () => {
    const ledger = nodes.provider.ledgerFor(await nodes.provider.createUser('operator'));
    const hint = unique('bank-agent-teller');
    const party = await ledger.ensureParty(hint, 'bank::agent::teller');
    expect(party).toMatch(new RegExp(`^${hint}::1220[0-9a-f]{64}$`));
    expect(await ledger.ensureParty(hint)).toBe(party);
    const offset = await ledger.submit({ commandId: 'c', actAs: party, commands: [quotaOf(party)] });
    expect(await ledger.snapshot(roleQuery(party), offset)).toMatchObject([{ signatories: [party] }]);
  });

  test('callers that race for one hint get the same party', async () => {
    const hint = unique('raced');
    const parties = await Promise.all([1, 2, 3].map(() => nodes.provider.admin.ensureParty(hint)));
    expect(new Set(parties).size).toBe(1);
  });

  test('only an administrator allocates parties', async () => {
    const token = await nodes.provider.token(world.owner.userId);
    await expect(driverWith(staticToken(() => token)).ensureParty(unique('p'))).rejects.toMatchObject({
      kind: 'unauthorized',
    });
  });
});

describe('tokens', () => {
  test.each([
    ['is missing', async () => undefined],
    ['is no JWT', async () => 'nonsense'],
    ['has the wrong signature', (user) => mintToken('another-secret', user)],
    ['has expired', (user) => nodes.provider.token(user, -600)],
    ['lives too long', (user) => nodes.provider.token(user, 3600)],
    ['names no user of the participant', () => nodes.provider.token('nobody')],
  ])('a token that %s is refused, over HTTP and on a stream', async (_, mint) => {
    const token = await mint(world.owner.userId);
    const ledger = driverWith(token && staticToken(() => token));
    await expect(ledger.end()).rejects.toMatchObject({ kind: 'unauthorized' });
    await expect(ledger.snapshot(roleQuery(world.owner.party), 1)).rejects.toMatchObject({ kind: 'unauthorized' });
  });

  test('a static token is read again once it is refused, so a rotated file takes effect', async () => {
    const { party, userId } = world.owner;
    const file = [await nodes.provider.token(userId, -600), await nodes.provider.token(userId)];
    const ledger = driverWith(staticToken(() => file.shift()));
    const submission = { commandId: unique('c'), actAs: party, commands: [quotaOf(party)] };
    expect(await submitUntilDecided(submission, { ledger, ...patiently })).toMatchObject({ committed: true });
    expect(file).toEqual([]);
  });

  test('a stream tells nothing after its OAuth token has expired, and the next one has a new token', async () => {
    const { party, userId, submit } = await createActor(nodes.provider, 'reader');
    const ledger = nodes.provider.ledgerFor(userId, 2);
    const after = await ledger.end();
    const ending = firstUpdate(ledger, roleQuery(party), after, (update) => update.updateId).catch((error) => error);
    await sleep(3100);
    const offset = await submit([quotaOf(party)]);
    expect(await ending).toMatchObject({ kind: 'transient', ledgerCode: 'ACCESS_TOKEN_EXPIRED' });
    expect(await history(ledger, roleQuery(party), after, offset)).toMatchObject([{ offset }]);
  });

  test('an OAuth token is renewed before it expires', async () => {
    const ledger = nodes.provider.ledgerFor(world.owner.userId, 1);
    const before = await ledger.end();
    await sleep(2100);
    expect(await ledger.end()).toBeGreaterThanOrEqual(before);
  });

  test('a wrong client secret is named, and not shown', async () => {
    const credentials = { ...nodes.provider.oauth(world.owner.userId), clientSecret: () => 'hunter2' };
    const error = await driverWith(oauthToken(credentials))
      .end()
      .catch((cause) => cause);
    expect(error.message).toContain('invalid_client');
    expect(error.message).not.toContain('hunter2');
  });
});

describe('submitting', () => {
  test('a command id commits once for each party, whatever the commands', async () => {
    const { party, submit, active, ledger } = await createActor(nodes.provider, 'writer');
    const commandId = unique('once');
    await submit([quotaOf(party, 'first')], commandId);
    await expect(submit([quotaOf(party, 'second')], commandId)).rejects.toMatchObject({ kind: 'duplicate' });
    const again = { commandId, actAs: party, commands: [quotaOf(party, 'first')] };
    expect(await submitUntilDecided(again, { ledger, ...patiently })).toEqual({ committed: true });
    expect(quotaIds(await active())).toEqual(['first']);
    await world.owner.submit([quotaOf(world.owner.party)], commandId);
  });

  test('attempts that overlap commit once, and each learns that it committed', async () => {
    const { party, active, ledger } = await createActor(nodes.provider, 'writer');
    const submission = { commandId: unique('once'), actAs: party, commands: [quotaOf(party)] };
    const verdicts = await Promise.all([1, 2, 3].map(() => submitUntilDecided(submission, { ledger, ...patiently })));
    expect(verdicts).toMatchObject([{ committed: true }, { committed: true }, { committed: true }]);
    expect(await active()).toHaveLength(1);
  });

  // This is why the outbox reads the ledger again before it believes a rejection.
  test('a repeat of a commit that consumed a contract is stale, and not a duplicate', async () => {
    const command = (await world.openRole()).command(world.alice, settlement('r'));
    const commandId = unique('once');
    await world.alice.submit([command], commandId);
    await expect(world.alice.submit([command], commandId)).rejects.toMatchObject({ kind: 'stale' });
  });

  test('one failing command fails them all, and leaves the command id free', async () => {
    const { party, submit, active } = await createActor(nodes.provider, 'writer');
    const nameless = offerRole('', { owner: party, agent: party, consumers: [] });
    await expect(submit([quotaOf(party), ...nameless], 'c')).rejects.toMatchObject({ kind: 'rejected' });
    expect(await active()).toEqual([]);
    await submit([quotaOf(party)], 'c');
    expect(await active()).toHaveLength(1);
  });

  test('of submissions that race for one contract, one commits and the others end stale', async () => {
    const { party, ledger } = world.alice;
    const role = await world.openRole();
    const verdicts = await Promise.all(
      ['a', 'b', 'c'].map((id) =>
        submitUntilDecided(
          { commandId: unique(id), actAs: party, commands: [role.command(world.alice, settlement(id))] },
          { ledger, ...patiently },
        ),
      ),
    );
    expect(verdicts.map((verdict) => verdict.error?.kind ?? 'won').sort()).toEqual(['stale', 'stale', 'won']);
  });

  test('a party that the network does not know is refused by name', async () => {
    const { party, submit } = world.owner;
    const consumer = `nobody::${party.split('::')[1]}`;
    await expect(
      submit([create(Types.quota, { owner: party, consumer, quotaId: 'q', used: '0' })]),
    ).rejects.toMatchObject({
      kind: 'stale',
      ledgerCode: 'UNKNOWN_INFORMEES',
      message: expect.stringContaining('nobody'),
    });
  });
});
