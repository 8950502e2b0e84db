/** Starts what is measured, each in a process of its own, and reads its cost from Linux's /proc. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const MS_PER_TICK = 10;
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const CLI = pathOf('../../dist/cli/main.js');

const root = mkdtempSync(join(tmpdir(), 'canton-a2a-bench-'));
const running = new Set();
process.on('exit', () => {
  for (const { child } of running) child.kill('SIGKILL');
  rmSync(root, { recursive: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

export const newFolder = () => mkdtempSync(join(root, 'data-'));

export const stopAll = () => Promise.all([...running].map((each) => each.stop()));

/** Resolves to the program's first line, which is JSON. Node's own options, such as --cpu-prof, are passed on. */
export async function start(script, ...args) {
  const child = spawn(process.execPath, [...process.execArgv, script, ...args], { stdio: ['ignore', 'pipe', 'pipe'] });
  let lastWords = '';
  child.stderr.on('data', (text) => {
    lastWords = (lastWords + text).slice(-4000);
  });
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8');
  const megabytes = (field) => (new RegExp(`${field}:\\s*(\\d+)`).exec(proc('status'))[1] * 1024) / 1e6;
  const program = {
    child,
    cpuMs() {
      const [user, system] = proc('stat').split(') ')[1].split(' ').slice(11);
      return (Number(user) + Number(system)) * MS_PER_TICK;
    },
    megabytes: () => megabytes('VmRSS'),
    peakMegabytes: () => megabytes('VmHWM'),
    async stop() {
      running.delete(program);
      child.kill();
      await once(child, 'close');
    },
  };
  running.add(program);
  child.on('close', () => {
    if (running.has(program)) throw new Error(`${script} ${args.join(' ')} ended by itself:\n${lastWords}`);
  });
  const [line] = await once(createInterface(child.stdout), 'line');
  return { ...JSON.parse(line), ...program };
}

/** Given a file, the agent keeps its tasks there, durably. */
export const startEchoAgent = (...file) => start(pathOf('echo-agent.mjs'), ...file);

export const startLedger = (options) => start(pathOf('ledger-server.mjs'), JSON.stringify(options));

function configFile(config) {
  const file = join(newFolder(), 'config.json');
  writeFileSync(file, JSON.stringify(config));
  return file;
}

/** `canton-a2a dev`, with the echo agent exposed. `echo` says how to call that. */
export async function startDev({ agent, folder = newFolder(), settings = {}, ledger }) {
  const dev = await start(
    ...[CLI, 'dev', '--json', '--port', '0', '--grpc-port', '0', '--data-dir', folder],
    ...['--config', configFile(settings), '--expose', `echo=${agent.url}`],
    ...(ledger ? ['--ledger-url', ledger.url] : []),
  );
  const { cardUrl } = dev.agents.find(({ agentId }) => agentId === 'echo');
  const path = new URL(cardUrl).pathname.replace(/\/\.well-known.*/, '');
  return { ...dev, folder, echo: { path, tenant: path.replace('/agents/', ''), key: dev.consumers[0].apiKey } };
}

/** `canton-a2a serve`. Resolves once it is ready. */
export async function serve(config) {
  const server = await start(CLI, 'serve', '--json', '--config', configFile(config));
  while (!(await fetch(`${server.url}/readyz`)).ok) await sleep(5);
  return server;
}

/** A ledger that `dev` has set up, and configurations with which to `serve` all roles, or one side's. */
export async function prepareDeployment(settings) {
  const file = join(newFolder(), 'ledger.db');
  const [agent, ledger] = await Promise.all([startEchoAgent(), startLedger({ file })]);
  const { folder, echo, stop } = await startDev({ agent, ledger, settings });
  await stop();
  const all = { ...JSON.parse(readFileSync(join(folder, 'config.json'), 'utf8')), server: { port: 0 } };
  const { registry, gateway, worker, ...common } = all;
  const configs = { all, consumer: { ...common, registry, gateway }, provider: { ...common, worker } };
  const restartLedger = () => startLedger({ file, port: Number(new URL(ledger.url).port) });
  return { agent, ledger, restartLedger, echo, configs };
}
