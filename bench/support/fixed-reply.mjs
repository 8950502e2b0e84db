/** The most that Node can serve: it answers every request with its argument, and checks nothing. */
import { createServer } from 'node:http';

const body = Buffer.from(process.argv[2]);
const headers = { 'content-type': 'application/json', 'content-length': body.length };
const server = createServer((_request, response) => response.writeHead(200, headers).end(body));
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}` })));
