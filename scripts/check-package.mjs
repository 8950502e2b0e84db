/**
 * Installs the package as a user does, from `npm pack` and from this repository's git URL (so from its last commit).
 * In each it runs the main job, the examples of docs/api.md and a strict TypeScript build. Arguments: pack, git.
 */
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const temporary = mkdtempSync(join(tmpdir(), 'canton-a2a-package-'));
const children = [];
const BIN = 'node_modules/.bin/canton-a2a';
const stdio = ['ignore', 'pipe', 'inherit'];

const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, stdio, encoding: 'utf8' }).trim();

/** Resolves to the first line that it prints. */
async function start(cwd, command, ...args) {
  const child = spawn(command, args, { cwd, stdio });
  children.push(child);
  for await (const line of createInterface(child.stdout)) return line;
  assert.fail(`${command} ${args.join(' ')} ended early.`);
}

async function stopAll() {
  for (const child of children.toReversed()) {
    const exit = once(child, 'exit', { signal: AbortSignal.timeout(30_000) });
    child.kill('SIGTERM');
    assert.deepEqual(await exit, [0, null], `${child.spawnargs.join(' ')} did not stop cleanly.`);
  }
  children.length = 0;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function until(isDone, what) {
  for (let tries = 0; !(await isDone()); tries++) await sleep(tries < 300 ? 100 : assert.fail(`No ${what} came.`));
}

function checkFiles(cwd) {
  const tracked = run(root, 'git', 'ls-files', 'daml', 'schemas', 'docs', 'LICENSE').split('\n');
  const missing = tracked.filter((file) => !existsSync(join(cwd, 'node_modules/canton-a2a', file)));
  assert.deepEqual(missing, []);
  assert.match(run(cwd, 'node', '-p', 'require("canton-a2a/schemas/config.schema.json").$schema'), /json-schema/);
}

function checkTypes(cwd) {
  cpSync(join(root, 'scripts/check-package/consumer.mts'), join(cwd, 'consumer.mts'));
  const strict = ['--strict', '--exactOptionalPropertyTypes', '--skipLibCheck', 'false'];
  const rest = ['--noEmit', '--module', 'nodenext', '--target', 'es2025', '--types', 'node', 'consumer.mts'];
  execFileSync('node_modules/.bin/tsc', [...strict, ...rest], { cwd, stdio: 'inherit' });
}

async function checkMainJob(cwd, { url }) {
  const cli = (...args) => JSON.parse(run(cwd, BIN, ...args, '--json'));
  const { id } = cli('send', 'settlement', '--data', '{"amount": "10.50", "currency": "USD"}');
  const { outcome, attested } = cli('tasks', 'confirm', id).metadata['urn:canton-a2a:v1'];
  assert.deepEqual([outcome, attested], ['Success', true]);
  assert.match(await (await fetch(url)).text(), /web\/main\.js/);
  for (const file of ['main.js', 'main.css', 'icon.svg']) assert.equal((await fetch(`${url}/web/${file}`)).status, 200);
}

/** An example begins with its file's name, and each `console.log` has what it prints in a comment. */
async function checkExamples(cwd, { url, consumers: [{ apiKey }] }) {
  const page = readFileSync(join(cwd, 'node_modules/canton-a2a/docs/api.md'), 'utf8');
  const examples = [...page.replaceAll('3000', await freePort()).matchAll(/```js\n\/\/ (\S+)\n(.*?)```/gs)];
  assert.equal(examples.length, 4);
  let printed;
  for (const [, file, code] of examples) {
    writeFileSync(join(cwd, file), code);
    const expected = [...code.matchAll(/console\.log.* \/\/ (.*)/g)].map(([, line]) => line).join('\n');
    printed = await (code.includes('SIGTERM') ? start : run)(cwd, 'node', file);
    assert.equal(printed, expected, file);
  }
  // The last example's gateway takes a task to the function of the one before.
  const headers = { 'x-api-key': apiKey };
  for (const server of [url, printed]) {
    await until(async () => (await (await fetch(`${server}/v1/agents`, { headers })).text()).includes('"fx"'), 'fx');
    const quote = ['send', 'fx', '--data', '{"instrument": "EUR/USD"}', '--url', server, '--key', apiKey];
    assert.match(run(cwd, BIN, ...quote), /"price": "1.0842"/);
  }
}

const SOURCES = {
  pack: () => join(temporary, run(root, 'npm', 'pack', '--silent', '--pack-destination', temporary)),
  git: () => `git+${pathToFileURL(root)}#${run(root, 'git', 'rev-parse', 'HEAD')}`,
};

try {
  for (const source of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES)) {
    const cwd = join(temporary, source);
    mkdirSync(cwd);
    run(cwd, 'npm', 'init', '-y');
    const tools = ['typescript', '@types/node'].map((name) => `${name}@${devDependencies[name]}`);
    run(cwd, 'npm', 'install', SOURCES[source](), ...tools);
    checkFiles(cwd);
    checkTypes(cwd);
    const line = await start(cwd, BIN, 'dev', '--port', '0', '--json');
    writeFileSync(join(cwd, 'dev.json'), line);
    await checkMainJob(cwd, JSON.parse(line));
    await checkExamples(cwd, JSON.parse(line));
    await stopAll();
    console.log(`From ${source}: the files, the types, the main job, the page and the API's examples are right.`);
  }
} finally {
  for (const child of children) child.kill('SIGKILL');
  rmSync(temporary, { recursive: true, force: true });
}
