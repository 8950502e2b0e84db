import { describe, expect, test } from 'vitest';
import { EXTENSION_URI, State } from '../../../src/bridge/protocol.js';
import {
  collect,
  context,
  gate,
  message,
  resultOf,
  statesOf,
  statusOf,
  stockAgent,
  TRACE_ID,
  taskIdOf,
  upstreamAt,
} from './support.js';

const dialects = ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((binding) =>
  ['1.0', '0.3', '0.2'].flatMap((version) => [true, false].map((streaming) => ({ binding, version, streaming }))),
);

describe.each(dialects)('a stock agent on $binding $version, streaming $streaming', (dialect) => {
  async function start(execute?) {
    const agent = await stockAgent({ ...dialect, execute });
    return { agent, upstream: upstreamAt(agent.url) };
  }

  test('gets every kind of part and returns it', async () => {
    const parts = [
      { text: 'é\n😀' },
      { data: { amount: '1250.50', list: [1, null, { deep: true }] } },
      { raw: 'AAEC/w==', mediaType: 'application/pdf' },
      { url: 'urn:file:1', mediaType: 'text/csv' },
    ];
    const { agent, upstream } = await start();
    const sent = message(parts, { contextId: 'ctx' });
    const events = await collect(upstream.send(sent, context()));
    expect(agent.calls).toMatchObject([{ messageId: sent.messageId, contextId: 'ctx', role: 'ROLE_USER', parts }]);
    expect(statesOf(events).at(-1)).toBe(State.completed);
    expect(resultOf(events)).toEqual(parts);
  });

  test('learns the real caller, and may answer with a plain message', async () => {
    const { agent, upstream } = await start((turn) => turn.reply([{ data: turn.headers }]));
    const metadata = { skillId: 'answer', [EXTENSION_URI]: { consumer: 'bob', admin: true } };
    const events = await collect(upstream.send(message('hi', { metadata }), context()));
    expect(agent.calls[0].metadata).toEqual({
      skillId: 'answer',
      [EXTENSION_URI]: { consumer: 'alice::1220ab', traceId: TRACE_ID },
    });
    expect(events).toHaveLength(1);
    expect(events[0].message.parts[0].data).toMatchObject({
      'x-canton-party': 'alice::1220ab',
      traceparent: expect.stringMatching(`^00-${TRACE_ID}-[0-9a-f]{16}-01$`),
    });
  });

  test("gets the request's metadata and output modes", async () => {
    let request: unknown;
    const { upstream } = await start((turn) => {
      request = turn.request;
      turn.complete();
    });
    const [metadata, acceptedOutputModes] = [{ desk: { id: 7 } }, ['text/plain']];
    await collect(upstream.send(message(), context({ metadata, acceptedOutputModes })));
    expect(request).toMatchObject({ metadata, configuration: { acceptedOutputModes } });
  });

  test('keeps every digit of a double, and keys that the wire forms use too', async () => {
    const data = { sum: 0.1 + 0.2, most: 2 ** 53 - 1, tiny: 5e-324, state: 1, role: 2, msg: { $case: 'x', value: 1 } };
    const { upstream } = await start();
    expect(resultOf(await collect(upstream.send(message([{ data }]), context())))).toEqual([{ data }]);
  });

  test('shows in its history which turns arrived', async () => {
    const { upstream } = await start((turn) => turn.status(State.inputRequired, 'more?'));
    const sent = message();
    const taskId = taskIdOf(await collect(upstream.send(sent, context())));
    const [{ task }] = await collect(upstream.follow(taskId, context()));
    expect(task.history.map(({ messageId }) => messageId)).toContain(sent.messageId);
  });

  test('gets its credentials, and cannot put them or its address in a failure', async () => {
    const agent = await stockAgent({
      ...dialect,
      execute: (turn) => turn.status(State.failed, `${turn.headers['x-api-key']} is wrong for ${agent.url}/pay`),
    });
    const origins = agent.grpcOrigin && [agent.grpcOrigin];
    const upstream = upstreamAt(agent.url, { credentials: { apiKey: () => 'opensesame' }, origins });
    const events = await collect(upstream.send(message(), context()));
    expect(statusOf(events.at(-1)).message.parts).toEqual([{ text: '[secret] is wrong for [address]' }]);
    expect(JSON.stringify(events)).not.toMatch(/opensesame|127\.0/);
  });

  test('that has gone away is called once it is back', async () => {
    const { agent, upstream } = await start();
    await agent.close();
    await expect(collect(upstream.send(message(), context()))).rejects.toMatchObject({ kind: 'undelivered' });
    const again = await stockAgent({ ...dialect, port: Number(new URL(agent.url).port) });
    await collect(upstream.send(message(), context()));
    expect(again.calls).toHaveLength(1);
  });

  test('asks twice, and no question is repeated', async () => {
    let turns = 0;
    const { upstream } = await start((turn) =>
      ++turns < 3 ? turn.status(State.inputRequired, `question ${turns}`) : turn.complete('done'),
    );
    const questions = (events) => events.flatMap((event) => statusOf(event)?.message?.parts[0].text ?? []);
    const first = await collect(upstream.send(message(), context()));
    const answer = () => collect(upstream.send(message('answer', { taskId: taskIdOf(first) }), context()));
    expect(questions(first)).toEqual(['question 1']);
    expect(questions(await answer())).toEqual(['question 2']);
    expect(statesOf(await answer())).toEqual([State.completed]);
    await expect(answer()).rejects.toMatchObject({ kind: 'refused' });
  });

  test('is followed by another worker', async () => {
    const work = gate();
    const { agent, upstream } = await start(async (turn) => {
      turn.artifact('a');
      await work.opened;
      turn.artifact('b', { append: true });
      turn.complete();
    });
    const { value } = await upstream.send(message(), context()).next();
    const events = await collect(upstreamAt(agent.url).follow(value.task.id, context()), work.open);
    expect(events[0].task.id).toBe(value.task.id);
    expect(statesOf(events).at(-1)).toBe(State.completed);
    expect(resultOf(events)).toEqual([{ text: 'a' }, { text: 'b' }]);
    expect(agent.calls).toHaveLength(1);
  });

  test('cancels, and says when it does not know a task', async () => {
    const { upstream } = await start((turn) => turn.status(State.inputRequired));
    const taskId = taskIdOf(await collect(upstream.send(message(), context())));
    expect((await upstream.cancel(taskId, context())).status.state).toBe(State.canceled);
    const lost = { name: 'UpstreamError', kind: 'lost' };
    await expect(upstream.cancel('nobody', context())).rejects.toMatchObject(lost);
    await expect(collect(upstream.follow('nobody', context()))).rejects.toMatchObject(lost);
    await expect(collect(upstream.send(message('x', { taskId: 'nobody' }), context()))).rejects.toMatchObject(lost);
  });

  test('that ran but broke the protocol is never reported as a refusal', async () => {
    const { agent, upstream } = await start((turn) => {
      if (dialect.streaming) turn.publish({ statusUpdate: { taskId: turn.taskId, status: { state: State.working } } });
    });
    await expect(collect(upstream.send(message(), context()))).rejects.toMatchObject({ kind: 'unknown' });
    expect(agent.calls).toHaveLength(1);
  });
});
