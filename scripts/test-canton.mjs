// Builds the Daml, runs its scripts in memory and on Canton, and then runs the ledger's test suites on that Canton.
// Arguments, if any, replace the list of suites. docs/daml.md describes the environment.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SignJWT } from 'jose';
import { parse } from 'yaml';
import { createJsonApiLedger } from '../dist/ledger/json-api/driver.js';
import { staticToken } from '../dist/util/tokens.js';
import { startSandbox } from './test-canton-sandbox.mjs';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const MODEL = ['daml/dispute', 'daml/interfaces', 'daml/capabilities'];
const [STORIES, TIME_STORIES] = ['daml/tests', 'daml/time-tests'];
const FEE_MODEL = ['daml/fees', 'daml/test-token'];
const FEE_STORIES = 'daml/fee-tests';
const SUITES = [
  'test/e2e',
  'test/ledger/driver.test.ts',
  'test/ledger/model.test.ts',
  'test/registry/ledger.test.ts',
  'test/access/matrix.test.ts',
  'test/canton',
];
const TOOLS = ['DAMLC', 'DAML_SCRIPT'];
const NODE = ['CANTON_URL', 'CANTON_CONSUMER_URL', 'CANTON_AUTH_SECRET', 'CANTON_SANDBOX_URL', 'CANTON_SANDBOX_GRPC'];

/** Whether the environment gives this group. If it does not, dpm must. */
function isGiven(names, what) {
  const missing = names.filter((name) => !process.env[name]);
  if (missing.length === 0) return true;
  if (missing.length < names.length) throw new Error(`The environment names ${what}, but lacks ${missing.join(', ')}.`);
  if (!spawnSync('dpm', ['--version']).error) return false;
  throw new Error(`This needs ${what}. Put dpm on the PATH, or set ${names.join(', ')}. See docs/daml.md.`);
}

async function run([command, ...args], folder, env = {}) {
  console.log(`\n${folder}$ ${[command, ...args].join(' ')}`);
  const child = spawn(command, args, { cwd: join(ROOT, folder), stdio: 'inherit', env: { ...process.env, ...env } });
  const [code, signal] = await once(child, 'exit');
  if (code !== 0) throw new Error(`${command} failed in ${folder} (${signal ?? `exit code ${code}`}).`);
}

function darOf(folder) {
  const { name, version } = parse(readFileSync(join(ROOT, folder, 'daml.yaml'), 'utf8'));
  return join(ROOT, folder, '.daml/dist', `${name}-${version}.dar`);
}

async function uploadModel(model, url, secret) {
  const admin = new SignJWT({ scope: 'daml_ledger_api', sub: 'participant_admin' })
    .setProtectedHeader({ alg: 'HS256' })
    .setExpirationTime('4m');
  const token = secret && (await admin.sign(new TextEncoder().encode(secret)));
  const ledger = createJsonApiLedger({ url, tokens: token && staticToken(() => token) });
  try {
    for (const folder of model) await ledger.uploadDar(readFileSync(darOf(folder)));
  } catch (error) {
    throw new Error(`Uploading the DARs to ${url} failed: ${error.message}`);
  } finally {
    await ledger.close();
  }
}

async function main(suites) {
  const hasTools = isGiven(TOOLS, 'a Daml compiler and script runner');
  const hasNode = isGiven(NODE, 'a Canton node');
  const compiler = hasTools ? process.env.DAMLC : 'dpm';
  const runner = hasTools ? [process.env.DAML_SCRIPT] : ['dpm', 'script'];
  const runScripts = (folder, ...ledger) => run([...runner, '--dar', darOf(folder), '--all', ...ledger], folder);

  const hasFees = Boolean(process.env.TOKEN_DARS);
  // Each daml.yaml that names it is read from a folder of its own.
  if (hasFees) process.env.TOKEN_DARS = resolve(process.env.TOKEN_DARS);
  const model = hasFees ? [...MODEL, ...FEE_MODEL] : MODEL;
  const stories = hasFees ? [STORIES, FEE_STORIES] : [STORIES];

  for (const folder of [...model, ...stories, TIME_STORIES, 'examples/nav', 'test/canton/shapes']) {
    await run([compiler, 'build', '--enable-multi-package=no'], folder);
  }
  for (const folder of [...stories, TIME_STORIES]) await runScripts(folder, '--ide-ledger', '--static-time');

  const sandbox = hasNode ? undefined : await startSandbox();
  try {
    const env = sandbox?.env ?? process.env;
    await uploadModel(model, env.CANTON_URL, env.CANTON_AUTH_SECRET);
    await uploadModel(model, env.CANTON_CONSUMER_URL, env.CANTON_AUTH_SECRET);
    await uploadModel(model, env.CANTON_SANDBOX_URL);
    const { hostname, port } = new URL(`grpc://${env.CANTON_SANDBOX_GRPC}`);
    for (const folder of stories)
      await runScripts(folder, '--ledger-host', hostname, '--ledger-port', port, '--wall-clock-time');
    await run([process.execPath, 'node_modules/vitest/vitest.mjs', 'run', ...suites], '.', env);
  } finally {
    await sandbox?.stop();
    if (!hasFees)
      console.log("\nThe fee flows were NOT run: set TOKEN_DARS to the token standard's DARs. See docs/fees.md.");
  }
}

try {
  await main(process.argv.length > 2 ? process.argv.slice(2) : SUITES);
} catch (error) {
  console.error(`test:canton: ${error.message}`);
  process.exitCode = 1;
}
