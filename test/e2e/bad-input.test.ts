/** Whatever is wrong, the caller is told the cause, and the agent is not called. */
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { factsOf, stateOf, textsOf, userMessage } from '../support/client.js';
import { startWorld } from '../support/world.js';

let world;
let general;
let capped;

const settle = (turn) =>
  turn.complete([{ data: { settlementId: 's', settledAmount: turn.message.parts[0].data.amount } }]);
const post = (agent, body) => world.http('post', agent.path).type('json').send(body);
const envelope = (message) => `{"jsonrpc":"2.0","id":7,"method":"SendMessage","params":{"message":${message}}}`;

beforeAll(async () => {
  world = await startWorld();
  general = await world.host('general');
  const cap = { amount: '1000', currency: 'USD' };
  capped = await world.host('capped', { execute: settle }, { capabilities: ['settlement'], cap });
});
afterAll(() => world?.close());

describe('a protocol error', () => {
  afterEach(async () => {
    expect([...general.upstream.calls, ...capped.upstream.calls]).toEqual([]);
    expect((await world.http('get', '/v1/tasks')).body.totalSize).toBe(0);
  });

  it.each([
    ['no message', undefined, /message is/],
    ['no parts', userMessage([]), /message\.parts/],
    ['no id', userMessage('x', { messageId: undefined }), /message\.messageId/],
    ['no role', userMessage('x', { role: undefined }), /message\.role/],
    ["the agent's role", userMessage('x', { role: 'ROLE_AGENT' }), /message\.role/],
    ['an empty part', userMessage([{}]), /message\.parts\.0 must be a part with exactly one/],
    ['two contents in a part', userMessage([{ text: 'a', data: { b: 1 } }]), /exactly one/],
    ['an object as text', userMessage([{ text: { a: 1 } }]), /message\.parts\.0\.text/],
    ['broken base64', userMessage([{ raw: '%%%' }]), /base64/],
    ['an unknown skill', userMessage('x', { metadata: { skillId: 'nope' } }), /no skill "nope".*answer/],
    ['a bad trace id', userMessage('x', { metadata: { 'urn:canton-a2a:v1': { traceId: 'a b' } } }), /traceId/],
    ['over a mebibyte', userMessage('x'.repeat(1_100_000)), /1048576 bytes/],
  ])('answers a message with %s', async (_name, message, cause) => {
    const { body } = await general.rpc('SendMessage', { message });
    expect(body.error).toMatchObject({ code: -32602, message: expect.stringMatching(cause) });
    const rest = await world.http('post', `${general.path}/message:send`).send({ message }).expect(400);
    expect(rest.body.error.message).toMatch(cause);
  });

  it.each([
    [{ currency: 'USD' }, /input\.amount is missing/],
    [{ amount: '1', currency: 'USD', amuont: '2' }, /no field "amuont"/],
    [{ amount: '1,000', currency: 'USD' }, /input\.amount/],
    [{ amount: '-5', currency: 'USD' }, /positive/],
    [{ amount: '0.00000000001', currency: 'USD' }, /would be rounded/],
    [{ amount: 0.1 + 0.2, currency: 'USD' }, /Send it as a string/],
    [{ amount: '1', currency: 'usd' }, /in capitals/],
    ['pay a million', /takes one JSON object/],
  ])('answers the settlement input %j', async (input, cause) => {
    const { body } = await capped.rpc('SendMessage', { message: userMessage(input) });
    expect(body.error).toMatchObject({ code: -32602, message: expect.stringMatching(cause) });
  });

  it('answers a number that a double would change, under the id of its request', async () => {
    const message = JSON.stringify(userMessage({ amount: 'N', currency: 'USD' })).replace(
      '"N"',
      '12345678901.0123456789',
    );
    for (const agent of [general, capped]) {
      const { body } = await post(agent, envelope(message));
      expect(body).toMatchObject({
        id: 7,
        error: { code: -32602, message: expect.stringMatching(/would be rounded/) },
      });
    }
  });

  it('answers what is not JSON, or too deep or too large', async () => {
    expect((await post(general, '{"jsonrpc":')).body.error.code).toBe(-32700);
    expect((await post(general, '['.repeat(100_000))).body.error.message).toMatch(/nested 64 levels/);
    const large = envelope(JSON.stringify(userMessage('x'.repeat(3_000_000))));
    expect((await post(general, large).expect(413)).body.error.message).toMatch(/2097152 bytes/);
    const rest = await world.http('post', `${general.path}/message:send`).type('json').send(large).expect(413);
    expect(rest.body.error.message).toMatch(/2097152 bytes/);
  });

  it('answers a call to an agent that does not exist', async () => {
    const { body } = await world
      .agent('nobody')
      .rpc('SendMessage', { message: userMessage('x') })
      .expect(404);
    expect(body.error.message).toMatch(/no such agent/);
    await world.http('post', '/agents/%zz/x').send({}).expect('content-type', /json/);
    await world.http('get', '/agents/%zz/x/tasks').expect(400);
  });

  it('says which header a 1.0 call lacks', async () => {
    const { body } = await general.rpc('GetTask', { id: 'x' }).unset('a2a-version');
    expect(body.error.message).toMatch(/A2A-Version: 1\.0/);
    expect((await general.rpc('GetTask', { id: 'x' }).set('a2a-version', '1.0.1')).body.error.code).toBe(-32001);
    expect((await general.rpc('GetTask', { id: 'x' }).set('a2a-version', '2.0')).body.error.code).toBe(-32009);
  });
});

describe('a broken term', () => {
  const reasonOf = (task) => textsOf(task.status.message)[0];

  it('rejects an amount over the cap, or in another currency, and spares its neighbours in the batch', async () => {
    const client = await capped.client();
    const inputs = ['1000', '1000.0000000001', '1', '2', '3'].map((amount) => ({ amount, currency: 'USD' }));
    const tasks = await Promise.all([...inputs, { amount: '1', currency: 'EUR' }].map((input) => client.send(input)));
    expect(tasks.map(stateOf)).toEqual(['COMPLETED', 'REJECTED', 'COMPLETED', 'COMPLETED', 'COMPLETED', 'REJECTED']);
    expect(reasonOf(tasks[1])).toMatch(/maxAmountPerRequest: 1000\.0000000001 is over the cap/);
    expect(reasonOf(tasks[5])).toMatch(/maxAmountPerRequest: the cap is in USD/);
    expect(factsOf(tasks[1]).mayHaveRun).toBe(false);
    expect(capped.upstream.calls).toHaveLength(4);
  });

  it("rejects what is over a consumer's daily limit, and counts each consumer apart", async () => {
    const agent = await world.host('limited', {}, { maxRequestsPerDay: '3' });
    const client = await agent.client();
    const tasks = await Promise.all([1, 2, 3, 4, 5].map((n) => client.send(`call ${n}`)));
    expect(tasks.map(stateOf).toSorted()).toEqual(['COMPLETED', 'COMPLETED', 'COMPLETED', 'REJECTED', 'REJECTED']);
    expect(reasonOf(tasks.find((task) => stateOf(task) === 'REJECTED'))).toMatch(/maxRequestsPerDay/);
    expect(stateOf(await (await agent.client({ as: world.b })).send('mine'))).toBe('COMPLETED');
  });

  it('cannot be got round by offering the general capability beside a cap', async () => {
    const both = { capabilities: ['settlement', 'exchange'] };
    await expect(world.expose('capped', capped.upstream.url, both)).rejects.toThrow(/cap needs a typed capability/);
  });
});
