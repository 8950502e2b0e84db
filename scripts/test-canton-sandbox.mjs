// Starts `dpm sandbox` on free loopback ports. Beside the sandbox's own participant, which has no authentication and
// runs the Daml scripts, it has one each for the consumers and the provider, with authentication on.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const HOST = '127.0.0.1';
const START_MS = 600_000;
const PORTS = 12;

/** All are held at once, so that no two are the same. */
async function freePorts() {
  const servers = Array.from({ length: PORTS }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

function configOf(ports, secret) {
  const api = () => ({ address: HOST, port: ports.pop() });
  const participant = (auth) => ({
    storage: { type: 'memory' },
    'admin-api': api(),
    'ledger-api': { ...api(), ...auth },
    'http-ledger-api': api(),
  });
  const auth = { 'auth-services': [{ type: 'unsafe-jwt-hmac-256', secret }] };
  return {
    sequencers: { sequencer1: { 'admin-api': api(), 'public-api': api() } },
    mediators: { mediator1: { 'admin-api': api() } },
    participants: { sandbox: participant(), consumer: participant(auth), provider: participant(auth) },
  };
}

/** Only from 3.5 does the sandbox connect the extra participants, and it names each one that it has connected. */
function ready(child) {
  return new Promise((resolve, reject) => {
    let isConnected = false;
    createInterface(child.stdout).on('line', (line) => {
      console.log(line);
      isConnected ||= line.startsWith('provider listening');
      if (!line.includes('Canton sandbox is ready')) return;
      if (isConnected) resolve();
      else reject(new Error('dpm sandbox is older than Canton 3.5. Make a 3.5 SDK the default of dpm.'));
    });
    child.on('error', reject).on('exit', () => reject(new Error('dpm sandbox ended before it was ready.')));
    setTimeout(() => reject(new Error('dpm sandbox was not ready in time.')), START_MS).unref();
  });
}

export async function startSandbox() {
  const secret = randomBytes(24).toString('hex');
  const canton = configOf(await freePorts(), secret);
  const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-sandbox-'));
  writeFileSync(join(folder, 'canton.conf'), JSON.stringify({ canton }));
  // In a group of its own, so that the JVM which dpm starts ends with it.
  const options = { cwd: folder, detached: true, stdio: ['ignore', 'pipe', 'inherit'] };
  const child = spawn('dpm', ['sandbox', '--config', 'canton.conf'], options);
  const closed = new Promise((resolve) => child.on('close', resolve));

  async function stop() {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid);
    await closed;
    rmSync(folder, { recursive: true, force: true });
  }
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop().then(() => process.exit(1)));
  await ready(child).catch(async (error) => {
    await stop();
    throw error;
  });

  const { sandbox, consumer, provider } = canton.participants;
  const urlOf = (participant) => `http://${HOST}:${participant['http-ledger-api'].port}`;
  const env = {
    CANTON_URL: urlOf(provider),
    CANTON_CONSUMER_URL: urlOf(consumer),
    CANTON_AUTH_SECRET: secret,
    CANTON_SANDBOX_URL: urlOf(sandbox),
    CANTON_SANDBOX_GRPC: `${HOST}:${sandbox['ledger-api'].port}`,
  };
  return { env, stop };
}
