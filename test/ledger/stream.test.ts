/** Streams that break, against a server of our own. */
import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { streamFrames } from '../../src/ledger/json-api/stream.js';

/** Opens a stream and reads its first frame. Resolves to the stream and the server's end of it. */
async function open(signal?: AbortSignal) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, autoPong: false });
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const stream = streamFrames({ url: `ws://127.0.0.1:${server.address().port}`, token: 't', request: {}, signal });
  const first = stream.next();
  const [socket] = await once(server, 'connection');
  socket.send('1');
  expect((await first).value).toEqual([1]);
  return { stream, socket };
}

test('aborting closes the socket, though the reader never reads again', async () => {
  const stopping = new AbortController();
  const { socket } = await open(stopping.signal);
  stopping.abort();
  await vi.waitFor(() => expect(socket.readyState).toBe(socket.CLOSED), 10_000);
});

test.each([
  ['is cut', (socket) => socket.terminate(), 'closed with 1006'],
  ['closes with an error', (socket) => socket.close(1011), 'closed with 1011'],
  ['says something that is not JSON', (socket) => socket.send('<html>'), 'not JSON'],
])('a stream that %s does not pass for a complete one', async (_, mishap, message) => {
  const { stream, socket } = await open();
  mishap(socket);
  await expect(stream.next()).rejects.toMatchObject({ kind: 'transient', message: expect.stringContaining(message) });
});

test('a server that answers no ping is given up', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const { stream } = await open();
  vi.advanceTimersByTime(60_000);
  await expect(stream.next()).rejects.toThrow('went silent');
});

test('a slow reader gets every frame of a large stream, in order', async () => {
  const { stream, socket } = await open();
  const numbers = Array.from({ length: 100 }, (_, index) => index);
  for (const number of numbers) socket.send(JSON.stringify({ number, padding: 'x'.repeat(200_000) }));
  socket.close(1000);
  const seen = [];
  for await (const run of stream) {
    seen.push(...run.map((frame) => frame.number));
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  expect(seen).toEqual(numbers);
});
