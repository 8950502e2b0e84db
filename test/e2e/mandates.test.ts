/** Mandates and spending policies, from the caller's message to the ledger and back. */
import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createLocalJWKSet, decodeJwt, jwtVerify } from 'jose';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { newSecret } from '../../src/access/credential.js';
import { MANDATE_META } from '../../src/bridge/model.js';
import { State } from '../../src/bridge/protocol.js';
import { serviceQuery } from '../../src/bridge/service-events.js';
import { loadConfig } from '../../src/cli/config.js';
import { expose } from '../../src/cli/exposing.js';
import {
  approve,
  CHECKOUT_KEY,
  delegate,
  hashOf,
  lastToken,
  newKey,
  PAYMENT_KEY,
  recurring,
  signJwt,
} from '../access/mandates/wallet.js';
import { collect, factsOf, stateOf, userMessage } from '../support/client.js';
import { onCanton } from '../support/ledger.js';
import { startWorld } from '../support/world.js';

const [user, shopper, merchant, rival] = [newKey(), newKey(), newKey(), newKey()];
const FEE = { fee: { amount: '0.25', currency: 'USD' } };
const DEARER = { amount: '9', currency: 'USD' };
const SETTLES = { capabilities: ['settlement'], ...FEE };
const keys = {};
let world;
let guarded;
let open;

function settle(turn) {
  const { reference } = turn.message.parts[0].data;
  if (reference === 'decline') turn.status(State.rejected, 'No.');
  else if (reference === 'break') turn.status(State.failed, 'The line dropped.');
  else turn.complete([{ data: { settlementId: 's-1' } }]);
}

beforeAll(async () => {
  world = await startWorld({
    configure({ gateway }, { a, owner }) {
      gateway.server.grpcPort = 0;
      gateway.gateway.mandates = {
        issuers: [{ key: user.pem, parties: [a.party] }],
        merchants: [
          { key: JSON.stringify(merchant.cnf.jwk), owner: owner.party },
          { key: rival.pem, owner: a.party },
        ],
        feeOnly: [`${owner.party}/chat`],
      };
      const scopes = {
        strict: { requireMandate: true },
        capped: { spending: { currency: 'USD', perRequest: '100.25', payees: ['Acme', owner.party] } },
        daily: { spending: { currency: 'USD', perDay: '31' } },
        both: { spending: { currency: 'USD', perRequest: '5' } },
      };
      for (const [name, scope] of Object.entries(scopes)) {
        keys[name] = { party: a.party, key: newSecret('key') };
        gateway.apiKeys.push({ ...keys[name], ...scope });
      }
    },
  });
  guarded = await world.host('guarded', { execute: settle }, { ...SETTLES, requireMandate: true });
  open = await world.host('open', { execute: settle }, SETTLES);
});
afterAll(() => world?.close());

const pay = (amount, more = {}) => userMessage({ amount, currency: 'USD', beneficiary: 'Acme', ...more });
const checkout = ({ agentId }, message, caller = world.a) =>
  world.http('post', '/v1/checkouts', caller).send({ owner: world.owner.party, agentId, message });
const quote = async (...args) => (await checkout(...args).expect(200)).body;
const withData = (message, data) => ({ ...message, parts: [...message.parts, { data }] });
const mandated = async (agent, message, under = undefined) =>
  withData(message, await approve(await quote(agent, message), under ? shopper : user, under));
const itemOf = async (agent) => (await quote(agent, pay('1'))).checkout.line_items[0].item.id;
const ap2Of = (task) => factsOf(task).ap2;

async function soldBy(signer, message) {
  const offer = await quote(guarded, message);
  const jwt = await signJwt(signer, offer.checkout);
  Object.assign(offer.checkoutMandate, { checkout_jwt: jwt, checkout_hash: hashOf(jwt) });
  offer.paymentMandate.transaction_id = hashOf(jwt);
  return withData(message, await approve(offer, user));
}

/** Resolves to the task, or to the text of the refusal. */
async function send(agent, message, caller = world.a) {
  const { body } = await agent.rpc('SendMessage', { message }, caller);
  return body.error?.message ?? body.result.task;
}
const outcome = async (...args) => send(...args).then((reply) => (reply.status ? stateOf(reply) : reply));

async function verified(receipt) {
  const { body } = await world.http('get', '/v1/mandates/.well-known/jwks.json', null);
  return (await jwtVerify(receipt, createLocalJWKSet(body), { issuer: world.nodes.gateway.url })).payload;
}

describe('mandates', () => {
  it('are asked for by an agent, on its card, or by a key', async () => {
    const extensionsOf = async (agent) => (await agent.card()).body.capabilities.extensions.slice(1);
    expect(await extensionsOf(guarded)).toMatchObject([{ uri: expect.stringMatching(/ap2\/v1$/), required: true }]);
    expect(await extensionsOf(open)).toEqual([]);
    expect(await send(guarded, pay('1'))).toMatch(/mandate_required: This agent/);
    expect(await send(open, pay('1'), keys.strict)).toMatch(/mandate_required: This key/);
    await world
      .http('post', `${guarded.path}/message:send`)
      .send({ message: pay('1') })
      .expect(403);
    expect([guarded.upstream.calls, (await world.http('get', '/v1/tasks')).body.tasks]).toEqual([[], []]);
    expect(await outcome(open, await mandated(open, pay('1')), keys.strict)).toBe('COMPLETED');
    expect(factsOf(await send(open, pay('1')))).not.toHaveProperty('budget');
  });

  it('leave their hash on the ledger and two signed receipts, and nothing else', async () => {
    const message = await mandated(guarded, pay('1250.50'));
    const { [CHECKOUT_KEY]: checkoutMandate, [PAYMENT_KEY]: paymentMandate } = message.parts[1].data;
    const task = await send(guarded, message);
    const { ap2, recordId, updateId, budget } = factsOf(task);
    const receipt = await verified(ap2.paymentReceipt);
    expect([budget, ap2.mandateHash]).toEqual(['spent', hashOf(paymentMandate.split('~')[0])]);
    expect(receipt).toMatchObject({
      status: 'Success',
      reference: ap2.mandateHash,
      sd_hash: hashOf(paymentMandate),
      payment_id: task.id,
      psp_confirmation_id: recordId,
      network_confirmation_id: updateId,
    });
    expect(await verified(ap2.checkoutReceipt)).toMatchObject({ order_id: task.id, sd_hash: hashOf(checkoutMandate) });
    expect(task.artifacts.map(({ parts }) => parts[0].data)).toEqual([
      { settlementId: 's-1' },
      { 'ap2.PaymentReceipt': receipt },
    ]);

    const { ledger, party } = world.owner;
    const contracts = await ledger.snapshot(serviceQuery(party), await ledger.end());
    const { header } = contracts.find(({ contractId }) => contractId === recordId).payload;
    expect(header.ticket.meta).toEqual({ [MANDATE_META]: ap2.mandateHash });
    expect(JSON.stringify([contracts, task, guarded.upstream.calls])).not.toContain('ap2.mandates');
  });

  it.each([
    ['JSONRPC', '0.3'],
    ['HTTP+JSON', '1.0'],
    ['HTTP+JSON', '0.3'],
    ['GRPC', '1.0'],
  ])('hold a general message over %s %s, and its stream ends with the receipt', async (binding, version) => {
    const agent = await world.host(`echo-${binding.length}-${version.at(-1)}`, {}, { requireMandate: true });
    const client = await agent.client({ binding, version });
    const { parts, ...fields } = await mandated(agent, userMessage([{ text: 'Hello' }, { data: { n: 1 } }]));
    await expect(client.send([{ text: 'Other' }, ...parts.slice(1)], fields)).rejects.toThrow(/input_hash/);
    const [artifact, { statusUpdate }] = (await collect(client.stream(parts, fields))).slice(-2);
    expect(artifact.artifactUpdate.artifact.parts[0].data).toEqual({
      'ap2.PaymentReceipt': await verified(ap2Of(statusUpdate).paymentReceipt),
    });
    expect(agent.upstream.calls).toMatchObject([{ parts: parts.slice(0, 2) }]);
  });

  it('cover one command, even where none is required', async () => {
    const message = await mandated(open, pay('10'));
    const [input, { data }] = message.parts;
    const changed = (change) => ({ ...message, parts: [{ data: { ...input.data, ...change } }, { data }] });
    for (const change of [{ amount: '11' }, { currency: 'EUR' }, { beneficiary: 'Other' }, { reference: 'x' }]) {
      expect(await send(open, changed(change))).toMatch(/invalid_mandate: .*input_hash/);
    }
    expect(await send(guarded, message)).toMatch(/agent_id is "open"/);
    expect(await send(open, { ...message, messageId: 'other' })).toMatch(/request_key/);
    expect(await send(open, message, world.b)).toMatch(/invalid_credential: .*not signed/);
    expect(await send(open, withData(message, data))).toMatch(/one checkout mandate, and this has 2/);
    const half = { ...message, parts: [input, { data: { [CHECKOUT_KEY]: data[CHECKOUT_KEY] } }] };
    expect(await send(open, half)).toMatch(/one payment mandate, and this has 0/);
    expect(await outcome(open, message)).toBe('COMPLETED');
  });

  it('run once however often they are sent, and a retry outlives them', async () => {
    const message = await mandated(guarded, pay('7'));
    const before = guarded.upstream.calls.length;
    const tasks = await Promise.all([1, 2, 3].map(() => send(guarded, message)));
    const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 901_000);
    tasks.push(await send(guarded, message).finally(() => later.mockRestore()));
    expect(tasks.map(ap2Of)).toEqual(Array(4).fill(ap2Of(tasks[0])));
    expect(guarded.upstream.calls).toHaveLength(before + 1);
    await checkout(guarded, message).expect(409);
  });

  it("take a checkout that the agent's owner signed", async () => {
    const message = pay('3');
    expect(await outcome(guarded, await soldBy(rival, message))).toMatch(/The checkout is not signed/);
    expect(await outcome(guarded, await soldBy(merchant, message))).toBe('COMPLETED');
  });

  it('are needed for each further turn, which costs nothing', async () => {
    const execute = (turn) => (turn.task ? turn.complete('Done') : turn.status(State.inputRequired, 'Sure?'));
    const agent = await world.host('asks', { execute }, { requireMandate: true, ...FEE });
    const { id: taskId } = await send(agent, await mandated(agent, userMessage('Go')));
    const turn = userMessage('Yes', { taskId });
    expect(await send(agent, turn)).toMatch(/mandate_required/);
    expect((await quote(agent, turn)).paymentMandate.payment_amount.amount).toBe(0);
    const approved = await mandated(agent, turn);
    expect(await send(agent, { ...approved, parts: [{ text: 'No' }, approved.parts[1]] })).toMatch(/input_hash/);
    const task = await send(agent, approved);
    expect(stateOf(task)).toBe('COMPLETED');
    expect(await verified(ap2Of(task).lastTurn.checkoutReceipt)).toMatchObject({
      sd_hash: hashOf(approved.parts[1].data[CHECKOUT_KEY]),
    });
    expect(JSON.stringify([task, agent.upstream.calls])).not.toContain('ap2.mandates');
  });

  it('work in the example', async () => {
    const file = join(world.folder, 'user.pem');
    await writeFile(file, user.privateKey.export({ type: 'pkcs8', format: 'pem' }));
    const args = ['examples/mandates/pay.mjs', world.nodes.gateway.url + guarded.path, file];
    const env = { CANTON_A2A_KEY: world.a.key };
    const { stdout } = await promisify(execFile)(process.execPath, [...args, JSON.stringify(pay('2').parts[0].data)], {
      env,
    });
    expect(JSON.parse(stdout).status).toBe('Success');
  });

  it('get no checkout for what could not be sent', async () => {
    await checkout(guarded, pay('1'), null).expect(401);
    await checkout({ agentId: 'missing' }, pay('1')).expect(404);
    for (const message of [undefined, {}, { parts: [null] }, pay('x')]) await checkout(guarded, message).expect(400);
    expect((await checkout(guarded, pay('1.001')).expect(403)).text).toMatch(/minor units/);
  });
});

describe('an open mandate', () => {
  it('is for one request, unless that one did not run', async () => {
    const under = await delegate(user, shopper, await itemOf(guarded));
    const message = await mandated(guarded, pay('5', { reference: 'decline' }), under);
    const declined = await send(guarded, message);
    expect(factsOf(declined)).toMatchObject({ budget: 'returned', mayHaveRun: false });
    expect(decodeJwt(ap2Of(declined).paymentReceipt)).toMatchObject({
      status: 'Error',
      error: 'not_run',
      sd_hash: hashOf(lastToken(message.parts[1].data[PAYMENT_KEY])),
    });
    // Each of these writes the ended task again.
    await world.http('post', `/v1/tasks/${declined.id}/confirm`).expect(200);
    await world.http('post', `/v1/tasks/${declined.id}/dispute`).send({ reason: 'Why?' }).expect(200);

    const broken = await send(guarded, await mandated(guarded, pay('5', { reference: 'break' }), under));
    expect([factsOf(broken).budget, decodeJwt(ap2Of(broken).paymentReceipt).error]).toEqual([
      'spent',
      'outcome_unknown',
    ]);
    expect(await send(guarded, await mandated(guarded, pay('5'), under))).toMatch(/for one use/);
  });

  it('keeps to its budget under concurrency and after a restart', async () => {
    const under = await delegate(user, shopper, await itemOf(guarded), recurring('USD', 31.26));
    const messages = await Promise.all(Array.from({ length: 10 }, () => mandated(guarded, pay('10'), under)));
    const outcomes = await Promise.all(messages.map((message) => outcome(guarded, message)));
    expect(outcomes.sort()).toEqual([
      ...Array(3).fill('COMPLETED'),
      ...Array(7).fill(expect.stringMatching(/budget of 31.26/)),
    ]);
    const [over, exact] = [await mandated(guarded, pay('0.27'), under), await mandated(guarded, pay('0.26'), under)];
    await world.restart('gateway');
    expect(await outcome(guarded, over)).toMatch(/payment.budget/);
    expect(await outcome(guarded, exact)).toBe('COMPLETED');
  });

  it.each([
    [{ max_occurrences: 1 }, /max_occurrences of 1/],
    [{ frequency: 'ANNUALLY' }, /ANNUALLY, and it has been used/],
  ])('keeps to %o', async (recurrence, refusal) => {
    const under = await delegate(user, shopper, await itemOf(guarded), recurring('USD', 100, recurrence));
    expect(await outcome(guarded, await mandated(guarded, pay('1'), under))).toBe('COMPLETED');
    expect(await outcome(guarded, await mandated(guarded, pay('1'), under))).toMatch(refusal);
  });

  it("is not used up by a request that the key's policy refuses", async () => {
    const message = await mandated(guarded, pay('5'), await delegate(user, shopper, await itemOf(guarded)));
    expect(await outcome(guarded, message, keys.both)).toMatch(/spending_policy/);
    expect(await outcome(guarded, message)).toBe('COMPLETED');
  });
});

describe('a spending policy', () => {
  it('limits one request, its currency and its payees', async () => {
    const tried = (message) => outcome(open, message, keys.capped);
    expect(await tried(pay('100'))).toBe('COMPLETED');
    expect(await tried(pay('100.0000000001'))).toMatch(/costs 100.2500000001 USD/);
    expect(await tried(pay('1', { currency: 'EUR' }))).toMatch(/spending_policy: .*currency/);
    expect(await tried(pay('1', { beneficiary: 'acme' }))).toMatch(/may not pay acme/);
    const free = await world.host('free', { execute: settle }, { capabilities: ['settlement'] });
    expect(await outcome(free, pay('1', { currency: 'EUR' }), keys.capped)).toMatch(/only USD, not 1.0 EUR/);
  });

  it('allows a general message only to an agent that costs its fee alone', async () => {
    const [chat, other] = [await world.host('chat', {}, FEE), await world.host('other', {}, FEE)];
    expect(factsOf(await send(chat, userMessage('Hi'), keys.capped)).budget).toBe('spent');
    expect(await send(other, userMessage('Pay a million'), keys.capped)).toMatch(/spending_policy: .*feeOnly/);
  });

  it('limits a day, under concurrency and after a restart, counting what may have run', async () => {
    const untilMidnight = 86_400_000 - (Date.now() % 86_400_000);
    if (untilMidnight < 20_000) await sleep(untilMidnight);
    const tried = (amount, more) => outcome(open, pay(amount, more), keys.daily);
    expect(await tried('30', { reference: 'decline' })).toBe('REJECTED');
    expect(await tried('10', { reference: 'break' })).toBe('FAILED');
    const outcomes = await Promise.all(Array.from({ length: 6 }, () => tried('10')));
    expect(outcomes.filter((each) => each === 'COMPLETED')).toHaveLength(2);
    await world.restart('gateway');
    expect(await tried('0.01')).toMatch(/has spent 30.75 USD of its 31 on/);
  });
});

describe('after a change', () => {
  it('refuses a pair that was approved at another fee', async () => {
    const agent = await world.host('dearer', { execute: settle }, SETTLES);
    const message = await mandated(agent, pay('1'));
    await world.expose('dearer', agent.upstream.url, { ...SETTLES, fee: DEARER });
    expect(await send(agent, message)).toMatch(/fee.amount is "0.25", and this one needs "9.0"/);
  });

  it.skipIf(onCanton)('does not send a request whose fee rose while it waited for the ledger', async () => {
    const { agentId, upstream, ...agent } = await world.host('sly', { execute: settle }, SETTLES);
    let task;
    await world.ledgers.restart(async () => {
      task = await (await agent.client({ as: keys.capped })).start(pay('1').parts);
      await world.nodes.gateway.stop();
    });
    await expose(
      loadConfig(world.fileOf('worker')),
      { agentId, url: upstream.url, fee: DEARER },
      pino({ enabled: false }),
    );
    await world.restart('gateway');
    const ended = await world.reaches(task.id, 'REJECTED');
    expect(ended.status.message.parts[0].text).toMatch(/the fee has changed/);
    expect([factsOf(ended).budget, upstream.calls]).toEqual(['returned', []]);
  });

  it('refuses a replay where message ids may be reused', async () => {
    world.configs.gateway.gateway.reusedMessageIds = true;
    await world.restart('gateway');
    const message = await mandated(guarded, pay('1'));
    const outcomes = await Promise.all([1, 2].map(() => outcome(guarded, message)));
    expect(outcomes.sort()).toEqual(['COMPLETED', expect.stringMatching(/have been used/)]);
    world.configs.gateway.gateway.reusedMessageIds = false;
    await world.restart('gateway');
    expect(await outcome(guarded, await mandated(guarded, pay('1')))).toBe('COMPLETED');
  });

  it('runs nothing twice on a lost store, and trusts no budget from before it', async () => {
    const under = await delegate(user, shopper, await itemOf(guarded), recurring('USD', 100));
    const message = await mandated(guarded, pay('99'), under);
    const { id } = await send(guarded, message);
    const calls = guarded.upstream.calls.length;
    const unused = await soldBy(merchant, pay('1'));
    await world.restart('gateway', { wipe: true, whileDown: () => sleep(1000) });
    expect(await send(guarded, message)).toMatchObject({ id });
    expect(await send(guarded, await mandated(guarded, pay('99'), under))).toMatch(/older than this gateway's store/);
    expect(await send(guarded, unused)).toMatch(/older than this gateway's store/);
    expect(guarded.upstream.calls).toHaveLength(calls);
  });
});
