/** The embedded ledger in a process of its own. Its argument is its options, as JSON. */
import { once } from 'node:events';
import { pino } from 'pino';
import { startEmbeddedLedger } from '../../dist/dev/ledger/server.js';

const { url, close } = await startEmbeddedLedger({ ...JSON.parse(process.argv[2]), log: pino(process.stderr) });
console.log(JSON.stringify({ url }));
await once(process, 'SIGTERM');
await close();
