/** A TCP relay in front of a URL, which a test can cut. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** `cutAt` cuts, once, the connection that next sends those bytes: `before` or `after` the far end gets them. */
export async function startRelay(target) {
  const url = new URL(target);
  const port = Number(url.port);
  const sockets = new Set();
  let isDown = false;
  let trap;
  const server = createServer((near) => {
    if (isDown) return near.destroy();
    const far = connect(port, '127.0.0.1');
    far.pipe(near);
    near.on('data', (chunk) => {
      if (!trap || !chunk.includes(trap.text)) return far.write(chunk);
      if (trap.when === 'before') near.destroy();
      else
        far
          .unpipe(near)
          .once('data', () => near.destroy())
          .resume()
          .write(chunk);
      trap = undefined;
    });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(one.setNoDelay());
      one.on('error', () => {}).on('close', () => sockets.delete(one) && other.destroy());
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = server.address().port;

  function down() {
    isDown = true;
    for (const socket of sockets) socket.destroy();
  }
  return {
    url: url.href,
    down,
    up() {
      isDown = false;
    },
    cutAt(text, when) {
      trap = { text, when };
    },
    close() {
      down();
      server.close();
    },
  };
}
