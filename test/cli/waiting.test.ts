/** What a command says while it waits, and when the wait is cut short. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { MAIN } from '../support/cli.js';
import { eventually, gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';

const world = await startWorld();
let held = gate();
const slow = await world.host('slow', {
  async execute(turn) {
    turn.status(State.working, 'Half\u001b[2Jway');
    await held.opened;
    turn.complete('Done');
  },
});
const AS_TERMINAL = ['--import', 'data:text/javascript,process.stderr.isTTY=true'];

function send(args, nodeFlags = []) {
  const line = [...nodeFlags, MAIN, 'send', 'slow', 'x', '--config', world.fileOf('gateway'), ...args];
  const child = spawn(process.execPath, line, { env: { ...process.env, TERM: 'xterm' } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const run = { child, stdout: '', stderr: '', closed: once(child, 'close') };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (run[name] += chunk));
  return run;
}

beforeEach(() => {
  held = gate();
});
afterAll(world.close);

it('shows progress on a terminal alone, and wipes it', async () => {
  const piped = send([]);
  await eventually(() => slow.upstream.calls.length === 1);
  const shown = send(['--json'], AS_TERMINAL);
  await eventually(() => /[2-9] s {2}WORKING .*Half \[2Jway/.test(shown.stderr));
  held.open();
  expect(await Promise.all([piped.closed, shown.closed])).toEqual([
    [0, null],
    [0, null],
  ]);
  expect(piped).toMatchObject({ stdout: expect.stringMatching(/^Done\n/), stderr: '' });
  expect(JSON.parse(shown.stdout).status.state).toBe(State.completed);
  expect(shown.stderr.endsWith('\r\u001b[K')).toBe(true);
});

it('says how to find the task after Ctrl-C', async () => {
  const calls = slow.upstream.calls.length;
  const first = send(['--json']);
  await eventually(() => slow.upstream.calls.length > calls);
  first.child.kill('SIGINT');
  expect(await first.closed).toEqual([null, 'SIGINT']);
  held.open();
  expect(await send(['--message-id', JSON.parse(first.stderr).error.messageId]).closed).toEqual([0, null]);
  expect(slow.upstream.calls).toHaveLength(calls + 1);
});

it('fails at once where no server ever answered, with the error as JSON', async () => {
  await world.nodes.gateway.stop();
  const run = send(['--json'], AS_TERMINAL);
  expect([await run.closed, run.stdout]).toEqual([[1, null], '']);
  expect(JSON.parse(run.stderr)).toEqual({
    error: { code: 'unavailable', message: expect.stringMatching(/^Cannot reach/) },
  });
});
