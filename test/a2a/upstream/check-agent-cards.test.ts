import { expect, test } from 'vitest';
import { checkCard } from '../../../scripts/check-agent-cards/check.mjs';
import * as client from '../../../src/a2a/upstream/index.js';
import { serve } from './support.js';

const card = { name: 'Old', url: 'https://old.test/rpc', protocolVersion: '0.2.5', skills: [{ id: 'a' }] };
const check = (fields = {}, changes = {}) =>
  checkCard(JSON.stringify({ ...card, ...fields }), { ...client, ...changes });

test('the check passes a card that is called, and one that is refused for cause', async () => {
  expect(await check()).toEqual({ outcome: 'called', detail: 'JSONRPC 0.2, polled' });
  expect(await check({ url: 'TODO' })).toMatchObject({ outcome: 'refused' });
});

test('the check fails a client that refuses a good card', async () => {
  const describeUpstream = () => Promise.reject(new Error('no usable interface: none'));
  expect(await check({}, { describeUpstream })).toMatchObject({ outcome: 'FAILED' });
});

test.each([
  [{ protocolVersion: '1.0' }, /method must be.*message\/send.*SendMessage/],
  [{ protocolVersion: '0.3' }, /A2A-Version/],
  [{ preferredTransport: 'REST' }, /route must be/],
  [{ capabilities: { streaming: true } }, /message\/stream/],
])('the check fails a client that reads the card as %j', async (misreading, complaint) => {
  let url: string;
  const misled = await serve(() => ({ ...card, url, ...misreading }));
  const createUpstream = (options) => {
    url = new URL('/rpc', options.endpoint.url).href;
    return client.createUpstream({ ...options, endpoint: { url: misled.url } });
  };
  expect(await check({}, { createUpstream })).toEqual({ outcome: 'FAILED', detail: expect.stringMatching(complaint) });
});
