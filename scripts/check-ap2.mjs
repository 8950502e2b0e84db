/**
 * Has AP2's own Python SDK pay through a gateway, with good mandates and with each check broken.
 * Usage: npx tsx scripts/check-ap2.mjs PYTHON [VECTORS], where that Python has the SDK of AP2 v0.2.
 * VECTORS is a file to write the mandates to, such as test/access/mandates/sdk-vectors.jsonl.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EXTENSION_URI } from '../src/bridge/protocol.js';
import { newKey } from '../test/access/mandates/wallet.js';
import { startWorld } from '../test/support/world.js';

const [interpreter = 'python3', vectors] = process.argv.slice(2);
const user = newKey();
const world = await startWorld({
  configure({ gateway }, { a }) {
    gateway.gateway.mandates = { issuers: [{ key: user.pem, parties: [a.party] }] };
  },
});
try {
  const execute = (turn) => turn.complete([{ data: { settlementId: 's-1' } }]);
  const terms = { capabilities: ['settlement'], fee: { amount: '0.25', currency: 'USD' }, requireMandate: true };
  const { agentId, path } = await world.host('pay', { execute }, terms);
  const script = fileURLToPath(new URL('check-ap2.py', import.meta.url));
  const python = spawn(interpreter, [script], { stdio: ['pipe', 'inherit', 'inherit'] });
  python.stdin.end(
    JSON.stringify({
      url: world.nodes.gateway.url,
      key: world.a.key,
      agent: { owner: world.owner.party, agentId },
      path,
      extension: EXTENSION_URI,
      user: user.privateKey.export({ format: 'jwk' }),
      log: join(world.folder, 'sdk.log'),
      vectors,
    }),
  );
  const [status] = await once(python, 'exit');
  process.exitCode = status ?? 1;
} finally {
  await world.close();
}
