import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished, test } from 'vitest';
import { createGuard } from '../../../src/a2a/outbound/guard.js';
import { serve } from '../upstream/support.js';

/** No name is really looked up. Only `check`, which opens no socket, is given an address that is not our own. */
function guardWith(options = {}) {
  const guard = createGuard({ resolve: async () => ['127.0.0.1'], ...options });
  onTestFinished(guard.close);
  return guard;
}

const resolvingTo = (...addresses) => guardWith({ resolve: async () => addresses });
const LOOPBACK = { allow: ['127.0.0.1'] };
const named = (url) => url.replace('127.0.0.1', 'hook.test');
const invalid = { code: 'invalid' };

test.each([
  ...['0.0.0.0', '10.1.2.3', '100.64.0.1', '127.0.0.1', '169.254.1.1', '172.16.0.1', '192.168.1.1', '192.0.2.1'],
  ...[
    '198.18.0.1',
    '224.0.0.1',
    '240.0.0.1',
    '255.255.255.255',
    '::',
    '::1',
    'fe80::1',
    'fd00::1',
    'fec0::1',
    'ff02::1',
  ],
  ...['::ffff:10.0.0.1', '::10.0.0.1', '64:ff9b::a00:1', '2002:a00:1::', '2001::1', '2001:db8::1'],
])('refuses a name that resolves to %s, without telling the address', async (address) => {
  const error = await resolvingTo(address)
    .check('https://hook.test/')
    .catch((error) => error);
  expect(error).toMatchObject(invalid);
  expect(error.message).not.toContain(address);
});

test('passes a name only if all of its addresses are public', async () => {
  const addresses = ['11.0.0.1', '2600::1'];
  expect(await resolvingTo(...addresses).check('https://hook.test')).toEqual(addresses);
  await expect(resolvingTo(...addresses, '10.0.0.1').check('https://hook.test')).rejects.toMatchObject(invalid);
  await expect(resolvingTo().check('https://hook.test')).rejects.toMatchObject({ code: 'unavailable' });
});

test('allows exactly the ranges that it is given', async () => {
  const check = (address) =>
    guardWith({ allow: ['10.1.0.0/16', 'fd00::1'], resolve: async () => [address] }).check('http://hook.test');
  for (const address of ['10.1.255.255', '::ffff:10.1.0.1', 'fd00::1']) expect(await check(address)).toEqual([address]);
  for (const address of ['10.2.0.0', 'fd00::2']) await expect(check(address)).rejects.toMatchObject(invalid);
});

test.each(['', 'intranet', '10.0.0.0/33', '10.1/16', '10.0.0.0/'])('says that "%s" is no range', (range) => {
  expect(() => createGuard({ allow: [range] })).toThrow(/Expected an address range/);
});

test.each(['ftp://hook.test', 'hook.test', 'http://user:pw@hook.test'])('refuses the URL %s', async (url) => {
  await expect(guardWith(LOOPBACK).request(url)).rejects.toMatchObject(invalid);
});

test.each(['127.0.0.1', 'hook.test', '2130706433', '0x7f.0.0.1', '127.1', '[::ffff:127.0.0.1]'])(
  'sends nothing to our own server spelt as %s',
  async (host) => {
    const { url, requests } = await serve(() => ({}));
    await expect(guardWith().request(url.replace('127.0.0.1', host))).rejects.toMatchObject(invalid);
    expect(requests).toEqual([]);
  },
);

test('checks again when it connects, so a name cannot change after its check', async () => {
  const { url, requests } = await serve(() => ({}));
  const answers = ['11.0.0.1'];
  const guard = guardWith({ resolve: async () => [answers.pop() ?? '127.0.0.1'] });
  await guard.check(named(url));
  await expect(guard.request(named(url))).rejects.toMatchObject(invalid);
  expect(requests).toEqual([]);
});

test("posts to the address that it checked, under the URL's name", async () => {
  const { url, requests } = await serve(() => ({ ok: true }));
  const reply = await guardWith(LOOPBACK).request(`${named(url)}/a?b`, {
    method: 'POST',
    headers: { c: 'd' },
    body: 'e',
  });
  expect(reply).toEqual({ status: 200, body: '{"ok":true}' });
  expect(requests).toMatchObject([{ path: '/a?b', text: 'e', headers: { c: 'd', host: new URL(named(url)).host } }]);
});

test('follows no redirect', async () => {
  const { url, requests } = await serve((_, response) => response.writeHead(307, { location: '/next' }).end());
  expect((await guardWith(LOOPBACK).request(url)).status).toBe(307);
  expect(requests).toHaveLength(1);
});

test('reads up to its limit and no further', async () => {
  const { url } = await serve(({ path }, response) => void response[path === '/' ? 'end' : 'write']('x'.repeat(100)));
  expect((await guardWith({ ...LOOPBACK, maxBytes: 100 }).request(url)).body).toHaveLength(100);
  const endless = guardWith({ ...LOOPBACK, maxBytes: 99 }).request(`${url}/endless`);
  await expect(endless).rejects.toMatchObject({ code: 'too-large' });
});

test('gives up on a body that never ends, even after a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const { url } = await serve((_, response) => {
    response.write('x');
    runInNewContext('gc')();
  });
  await expect(guardWith({ ...LOOPBACK, timeoutMs: 300 }).request(url)).rejects.toMatchObject({ code: 'unavailable' });
});

test('gives up on a lookup that never ends, at its own limit or when told', async () => {
  const resolve = () => new Promise(() => {});
  await expect(guardWith({ resolve, timeoutMs: 20 }).request('http://hook.test')).rejects.toThrow('over 20 ms');
  const told = guardWith({ resolve }).request('http://hook.test', { signal: AbortSignal.abort(new Error('closing')) });
  await expect(told).rejects.toThrow('closing');
});
