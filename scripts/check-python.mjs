/**
 * Runs examples/python and examples/mcp through `canton-a2a dev --expose`. Build first.
 * Usage: node scripts/check-python.mjs [PYTHON]. Without a Python that has the example's requirements, it makes one.
 */
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const EXPECTED = `blocking: COMPLETED 33.34 33.33 33.33
chunk: 0.03
chunk: 0.02
streaming: COMPLETED
question: INPUT_REQUIRED Over how many months?
answered: COMPLETED 312.63 312.63 312.62 312.62
cancel: CANCELED The planner has stopped.
`;
const RECORD = /^record: Success [\da-f]{16,}\n/m;

const cwd = fileURLToPath(new URL('..', import.meta.url));
const folder = await mkdtemp(join(tmpdir(), 'canton-a2a-python-'));
const stops = [];

const run = (command, args, env = {}) =>
  promisify(execFile)(command, args, { cwd, env: { ...process.env, ...env }, timeout: 300_000 });

/** Resolves to the first line that the server prints. */
async function start(command, ...args) {
  const child = spawn(command, args, { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  stops.unshift(() => child.kill() && closed);
  const early = closed.then(() => assert.fail(`${args[0]} ended before it was ready.`));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), early]);
  return line;
}

async function newPython() {
  await run('python3', ['-m', 'venv', join(folder, 'venv')]);
  const python = join(folder, 'venv', 'bin', 'python');
  await run(python, ['-m', 'pip', 'install', '--quiet', '-r', 'examples/python/requirements.txt']);
  return python;
}

async function checkPython(python, agentUrl, cardUrl, key) {
  const talk = async (args, env) => (await run(python, ['examples/python/client.py', ...args], env)).stdout;
  assert.equal(await talk([`${agentUrl}/.well-known/agent-card.json`]), EXPECTED);
  console.log('ok: Python client to Python agent, direct');
  for (const binding of ['JSONRPC', 'HTTP+JSON']) {
    const printed = await talk([cardUrl, binding], { A2A_API_KEY: key });
    assert.match(printed, RECORD);
    assert.equal(printed.replace(RECORD, ''), EXPECTED);
    console.log(`ok: Python client to Python agent, through the ledger, over ${binding}`);
  }
  await assert.rejects(talk([cardUrl], { A2A_API_KEY: '' }), /HTTP 401/);
  console.log('ok: without a key the Python client is refused');
}

async function checkMcp(cardUrl, key) {
  const headers = { authorization: `Bearer ${key}`, 'a2a-version': '1.0', 'content-type': 'application/json' };
  const card = await (await fetch(cardUrl, { headers })).json();
  assert.deepEqual(card.skills.map(({ id }) => id).sort(), ['check_iban', 'split_amount']);
  const parts = [{ data: { amount: '100.00', parts: 3 } }];
  const message = { messageId: 'split-1', role: 'ROLE_USER', metadata: { skillId: 'split_amount' }, parts };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } });
  const reply = await (await fetch(card.supportedInterfaces[0].url, { method: 'POST', headers, body })).json();
  assert.equal(reply.result?.task.status.state, 'TASK_STATE_COMPLETED', JSON.stringify(reply));
  const { artifacts, metadata } = reply.result.task;
  assert.deepEqual(artifacts[0].parts.find(({ data }) => data).data, { instalments: ['33.34', '33.33', '33.33'] });
  assert.ok(metadata['urn:canton-a2a:v1'].recordId);
  console.log('ok: the MCP example, through the ledger');
}

try {
  const python = process.argv[2] ?? (await newPython());
  const planner = await start(python, 'examples/python/agent.py', '0');
  const treasury = await start(process.execPath, 'examples/mcp/server.mjs', '0');
  const options = ['--port', '0', '--data-dir', join(folder, 'data'), '--json'];
  const exposed = ['--expose', `planner=${planner}`, '--expose', `treasury=${treasury}`];
  const { agents, consumers } = JSON.parse(
    await start(process.execPath, 'dist/cli/main.js', 'dev', ...options, ...exposed),
  );
  const cardOf = (id) => agents.find(({ agentId }) => agentId === id).cardUrl;
  await checkPython(python, planner, cardOf('planner'), consumers[0].apiKey);
  await checkMcp(cardOf('treasury'), consumers[0].apiKey);
} finally {
  for (const stop of stops) await stop();
  await rm(folder, { recursive: true });
}
