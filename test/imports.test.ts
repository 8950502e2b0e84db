/** The linter holds the folders to the layers of docs/architecture.md. */
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

const BELOW = {
  cli: 'api client fees a2a registry access audit bridge ledger store util',
  api: 'fees a2a registry access audit bridge ledger store util',
  fees: 'a2a access audit bridge ledger store util',
  a2a: 'access audit bridge ledger store util',
  registry: 'access audit bridge ledger store util',
  access: 'audit bridge ledger store util',
  audit: 'access bridge ledger store util',
  bridge: 'ledger store util',
  ledger: 'util',
  store: 'util',
  client: 'util',
  dev: 'bridge ledger util',
  util: '',
};

/** For each `[file, code]`, whether the linter refuses it. */
function refusals(cases) {
  const cwd = mkdtempSync(join(tmpdir(), 'canton-a2a-lint-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const file of ['biome.json', 'layers.biome.json', 'test/awaited.grit']) cpSync(file, join(cwd, file));
  for (const [file, code] of cases) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), code);
  }
  const args = ['lint', '--reporter=github', '--max-diagnostics=none', '--vcs-enabled=false', 'src'];
  const { stdout } = spawnSync(resolve('node_modules/.bin/biome'), args, { cwd, encoding: 'utf8' });
  const lines = stdout.split('\n').filter((line) => /^::error title=lint\/style\/noRestricted/.test(line));
  return cases.map(([file]) => lines.some((line) => line.includes(`${file},`)));
}

it('refuses each import that points the wrong way, and no other', () => {
  const folders = readdirSync('src', { withFileTypes: true }).flatMap((each) => (each.isDirectory() ? each.name : []));
  expect(folders.sort()).toEqual(Object.keys(BELOW).sort());
  const cases = folders.flatMap((from) =>
    folders
      .filter((to) => to !== from)
      .flatMap((to) =>
        [`src/${from}`, `src/${from}/deep`].map((folder) => {
          const target = relative(folder, `src/${to}/${to === 'fees' ? 'token-registry' : 'file'}.js`);
          return [`${folder}/to-${to}.ts`, `import '${target}';`, !BELOW[from].split(' ').includes(to)];
        }),
      ),
  );
  const refused = refusals(cases);
  expect(cases.filter(([, , isWrong], index) => isWrong !== refused[index])).toEqual([]);
});

it('keeps the environment in cli, HTTP out of bridge, and A2A out of ledger', () => {
  const cases = [
    ['src/store/env.ts', 'export const url = process.env.URL;', true],
    ['src/a2a/exit.ts', 'process.exit(1);', true],
    ['src/api/env.ts', "export { env } from 'node:process';", true],
    ['src/cli/env.ts', 'export const url = process.env.URL;', false],
    ['src/bridge/http.ts', "export type { Request } from 'express';", true],
    ['src/bridge/socket.ts', "import 'node:https';", true],
    ['src/ledger/sdk.ts', "import '@a2a-js/sdk';", true],
    ['src/cli/late.ts', "await import('../dev/sample-agents.js');", true],
    ['src/cli/dev.ts', "import '../dev/sample-agents.js';", false],
  ];
  expect(refusals(cases)).toEqual(cases.map(([, , isWrong]) => isWrong));
});
