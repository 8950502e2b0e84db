/** A command starts quickly because of what it does not load. */
import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { runCli } from '../support/cli.js';

const script = (code) => `data:text/javascript,${encodeURIComponent(code)}`;
const HOOK = script(`import { writeSync } from 'node:fs';
  export const load = (url, context, next) => (writeSync(2, url + '\\n'), next(url, context));`);
const NODE_OPTIONS = `--no-deprecation --import=${script(`import { register } from 'node:module'; register("${HOOK}")`)}`;
const env = { ...process.env, NODE_OPTIONS };
const packagesIn = (text) =>
  [...new Set([...text.matchAll(/.*node_modules\/([^/]+)/g)].map(([, name]) => name))].sort();

it.each([[['--help']], [['tasks', '--url', 'http://127.0.0.1:1']]])('%j loads no server code', async (args) => {
  expect(packagesIn((await runCli(args, { env })).stderr)).toEqual([
    'commander',
    'eventsource-parser',
    'lossless-json',
  ]);
});

it('importing the package loads no server code, and leaves nothing running or listening', () => {
  const code = `import 'canton-a2a'; console.log(process.listenerCount('SIGTERM') + process.listenerCount('SIGINT'))`;
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', code], {
    env,
    encoding: 'utf8',
  });
  expect([status, stdout, packagesIn(stderr)]).toEqual([0, '0\n', ['eventsource-parser', 'lossless-json']]);
});
