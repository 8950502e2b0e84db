/**
 * `canton-a2a dev` (gateway, embedded ledger and worker in one process, with an echo agent behind it) against that
 * agent alone with the SDK's SQLite store. Build first. An argument keeps only the rows that match it.
 */
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { callersOf, median, rate, startEchoAgent } from './tasks/load.mjs';

const IN_FLIGHT = 32;
const ROUNDS = 3;
const SIZES = { '100 B': { bytes: 100, sends: 1000, gets: 6000 }, '100 kB': { bytes: 100_000, sends: 150, gets: 600 } };
const only = new RegExp(process.argv[2] ?? '');

const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-bench-'));
const [upstream, stock] = await Promise.all([startEchoAgent(), startEchoAgent(join(folder, 'stock.db'))]);
const flags = ['--port', '0', '--grpc-port', '0', '--data-dir', folder, '--json', '--expose', `echo=${upstream.url}`];
const child = spawn(process.execPath, [...process.execArgv, 'dist/cli/main.js', 'dev', ...flags], {
  stdio: ['ignore', 'pipe', 'inherit'],
});
child.on('exit', (code) => code && process.exit(code));
const dev = JSON.parse((await once(createInterface(child.stdout), 'line'))[0]);
const path = new URL(dev.agents.at(-1).cardUrl).pathname.replace(/\/\.well-known.*/, '');
const sides = [
  callersOf({ ...dev, path, tenant: path.replace('/agents/', ''), key: dev.consumers[0].apiKey }),
  callersOf({ ...stock, path: '/a2a' }),
];

const assertEcho = (task, text) =>
  assert.ok(/completed/i.test(task.status.state) && task.artifacts[0].parts[0].text === text);

/** Each sets up, and then resolves to calls a second. */
const WORK = {
  async GetTask(caller, { gets }, textOf) {
    const ids = await Promise.all(
      Array.from({ length: 100 }, async (_, n) => (await caller.send(textOf(n), false)).id),
    );
    return rate(gets, IN_FLIGHT, async (n) => assertEcho(await caller.get(ids[n % 100]), textOf(n % 100)));
  },
  async 'Send, acknowledged'(caller, { sends }, textOf) {
    const ids = [];
    const perSecond = await rate(sends, IN_FLIGHT, async (n) => ids.push([(await caller.send(textOf(n), true)).id, n]));
    for (const [id, n] of ids) {
      let task = await caller.get(id);
      for (; /submitted|working/i.test(task.status.state); task = await caller.get(id)) await sleep(20);
      assertEcho(task, textOf(n));
    }
    return perSecond;
  },
  'Send, blocking': (caller, { sends }, textOf) =>
    rate(sends, IN_FLIGHT, async (n) => assertEcho(await caller.send(textOf(n), false), textOf(n))),
};

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}\n`);
console.log('| Work | Binding | Text | canton-a2a | Stock | Ratio |\n|---|---|---|--:|--:|--:|');
for (const [work, measure] of Object.entries(WORK)) {
  for (const [name, size] of Object.entries(SIZES)) {
    for (const binding of Object.keys(sides[0])) {
      if (!only.test(`${work} ${binding} ${name}`)) continue;
      const filler = randomBytes(size.bytes * 0.75).toString('base64');
      const rates = [[], []];
      // The first round warms both up.
      for (let round = 0; round <= ROUNDS; round++) {
        for (const [side, callers] of sides.entries())
          rates[side].push(await measure(callers[binding], size, (n) => n + filler));
      }
      const [ours, theirs] = rates.map((all) => median(all.slice(1)));
      const shown = [ours, theirs].map((each) => Math.round(each).toLocaleString('en-US'));
      console.log(`| ${[work, binding, name, ...shown].join(' | ')} | ${(ours / theirs).toFixed(2)}× |`);
    }
  }
}

child.kill();
await once(child, 'close');
rmSync(folder, { recursive: true });
process.exit();
