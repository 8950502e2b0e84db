import { once } from 'node:events';
import { createServer, request } from 'node:http';

/** A reverse proxy on loopback that serves `target` under `prefix`, and nothing outside it. */
export async function startProxy(target, prefix) {
  const strays = [];
  const server = createServer((incoming, response) => {
    if (!incoming.url.startsWith(`${prefix}/`)) {
      strays.push(incoming.url);
      return response.writeHead(404).end();
    }
    const { method, headers } = incoming;
    const onward = request(target + incoming.url.slice(prefix.length), { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    onward.on('error', () => response.destroy());
    response.on('close', () => onward.destroy());
    incoming.pipe(onward);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}${prefix}/`,
    strays,
    close: () => server.close().closeAllConnections(),
  };
}
