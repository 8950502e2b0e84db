/** A TCP proxy on one link of one process. It can be cut, and can spring a trap at one step of a conversation. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * `target()` gives the URL behind the link, or nothing while that is down.
 *
 * A trap is `{ sent, heard, spring }`. With only `sent`, it springs on a request that matches. With `heard`, it springs
 * on a matching reply to such a request. The bytes wait until `spring(drop)` ends, and `drop()` loses them with their
 * connection.
 */
export async function startLink(target) {
  const drops = new Set();
  const traps = new Set();
  let cuts = 0;
  let refused = 0;

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    const url = cuts === 0 && target();
    if (!url) {
      refused++;
      return near.destroy();
    }
    const { hostname: host, port } = new URL(url);
    const far = connect({ host, port: Number(port), noDelay: true, allowHalfOpen: true });
    const drop = () => [near, far].map((socket) => socket.destroy());
    let awaited = [];

    function onRequest(text) {
      const matching = [...traps].filter(({ sent }) => sent.test(text));
      awaited = [...new Set([...awaited, ...matching])].filter((trap) => trap.heard && traps.has(trap));
      return matching.find(({ heard }) => !heard);
    }
    const onReply = (text) => awaited.find((trap) => traps.has(trap) && trap.heard.test(text));

    async function pump(from, to, inspect) {
      try {
        for await (const chunk of from.on('error', () => {}).iterator({ destroyOnReturn: false })) {
          const trap = traps.size > 0 && inspect(chunk.toString('latin1'));
          if (traps.delete(trap)) await trap.spring(drop);
          to.write(chunk);
        }
        to.end();
      } catch {
        to.end(drop);
      }
    }
    drops.add(drop);
    Promise.all([pump(near, far, onRequest), pump(far, near, onReply)]).then(() => drops.delete(drop));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function cut() {
    cuts++;
    for (const drop of drops) drop();
    return () => void cuts--;
  }

  return {
    /** `url`, with this link's address in place of its own. */
    to: (url = 'http://127.0.0.1') =>
      Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` }).href.replace(/\/$/, ''),
    traps,
    /** Drops every connection and refuses new ones, until the result is called. */
    cut,
    refused: () => refused,
    async close() {
      cut();
      await once(server.close(), 'close');
    },
  };
}

export const linksOf = (replicas, name) => replicas.flatMap(({ links }) => links[name]);

export async function whileCut(links, work) {
  const mends = links.map((link) => link.cut());
  try {
    await work();
  } finally {
    for (const mend of mends) mend();
  }
}
