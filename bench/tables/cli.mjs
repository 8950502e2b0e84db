/** Each command from its start to its exit, against a running `dev`. One that keeps running is timed to its first line. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { callersOf, echoed } from '../support/callers.mjs';
import { interleaved, millisecondsOf } from '../support/measure.mjs';
import { CLI, newFolder, prepareDeployment, serve, start, startDev, startEchoAgent } from '../support/processes.mjs';

export const title = 'Commands';
export const columns = ['Command', 'ms'];

const node = async (...args) => (await promisify(execFile)(process.execPath, args)).stdout;

export async function* rows({ isWanted }) {
  const agent = await startEchoAgent();
  const { configs } = await prepareDeployment();
  const dev = await startDev({ agent });
  const [{ party }] = dev.consumers;
  const caller = callersOf({ ...dev, ...dev.echo })['JSON-RPC'];
  const target = ['--json', '--config', join(dev.folder, 'config.json')];
  const cli = async (...args) => JSON.parse(await node(CLI, ...args, ...target));

  const done = () => echoed(caller, 'hello');
  const doneId = async () => (await done()).id;
  const heldId = () =>
    new Promise((resolve, reject) => {
      caller.stream('hold', ({ artifactUpdate }) => artifactUpdate && resolve(artifactUpdate.taskId)).catch(reject);
    });
  const keyId = async () => (await cli('keys', 'create', party)).id;
  const spareId = async (id = `spare-${randomUUID()}`) => cli('expose', agent.url, '--id', id).then(() => id);
  const reason = ['--reason', 'A test.'];

  /** The words that follow each command. A function is called first, untimed, for its word. */
  const ending = {
    expose: [agent.url, '--id', () => `new-${randomUUID()}`],
    'agents list': [],
    'agents show': ['echo'],
    'agents mine': [],
    'agents update': ['pricing', '--latency-target-ms', () => String(Date.now())],
    'agents retire': [spareId],
    'agents cancel': [heldId, ...reason],
    'agents dispute': [doneId, ...reason],
    send: ['echo', 'hello'],
    'tasks list': [],
    'tasks get': [doneId],
    'tasks follow': [doneId],
    'tasks cancel': [heldId],
    'tasks confirm': [doneId],
    'tasks dispute': [doneId, ...reason],
    'tasks reconcile': [],
    'tasks result': [doneId],
    'keys list': [],
    'keys create': [party],
    'keys rotate': [keyId],
    'keys revoke': [keyId],
    'keys usage': [],
    'keys audit': [],
    'ledger parties list': ['--network', 'embedded'],
    'store backup': [() => join(newFolder(), 'copy')],
    doctor: [],
  };
  async function timeEnding(name) {
    const words = await Promise.all(ending[name].map((word) => (typeof word === 'function' ? word() : word)));
    return millisecondsOf(() => cli(...name.split(' '), ...words));
  }
  async function timeRunning(begin) {
    let program;
    const ms = await millisecondsOf(async () => {
      program = await begin();
    });
    await program.stop();
    return ms;
  }

  const folder = newFolder();
  for (const [name, time] of Object.entries({
    'node -e 0': () => millisecondsOf(() => node('-e', '0')),
    '--help': () => millisecondsOf(async () => assert.match(await node(CLI, '--help'), /Usage/)),
    'dev (first start)': () => timeRunning(() => startDev({ agent })),
    dev: () => timeRunning(() => startDev({ agent, folder })),
    serve: () => timeRunning(() => serve(configs.all)),
    watch: () => timeRunning(() => start(CLI, 'watch', party, ...target)),
    ...Object.fromEntries(Object.keys(ending).map((name) => [name, timeEnding])),
  })) {
    if (!isWanted(name)) continue;
    const [{ ms }] = await interleaved([name], async () => ({ ms: await time(name) }));
    yield [`\`${name}\``, ms];
  }
}
