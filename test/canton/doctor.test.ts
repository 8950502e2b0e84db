/** Only Canton can hold a package that it has not vetted. The package is new each time, so no other suite is disturbed. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { readDar } from '../../src/ledger/dar/dar.js';
import { examineConfig, manifestIn, scratch } from '../cli/doctor/support.js';
import { ADMIN_USER, onCanton, startTestLedger, unique } from '../support/ledger.js';
import { eventually } from '../support/wait.js';

function buildPackage(name) {
  const folder = scratch();
  const project = parse(readFileSync(new URL('shapes/daml.yaml', import.meta.url), 'utf8'));
  writeFileSync(join(folder, 'daml.yaml'), JSON.stringify({ ...project, name, source: 'Main.daml' }));
  writeFileSync(
    join(folder, 'Main.daml'),
    'module Main where\ntemplate Note with owner : Party where signatory owner\n',
  );
  execFileSync(process.env.DAMLC ?? 'dpm', ['build', '--enable-multi-package=no', '-o', 'out.dar'], { cwd: folder });
  return join(folder, 'out.dar');
}

test.runIf(onCanton)(
  'doctor tells a missing package from an unvetted one, and gives the hash of a vetted one',
  async () => {
    const ledgers = await startTestLedger();
    onTestFinished(ledgers.close);
    const { provider } = ledgers;
    const { party, oauth } = await provider.createActor('owner');
    const name = unique('doctor').replace('-', '-x');
    const dar = buildPackage(name);
    const config = { ledger: { url: provider.url, oauth }, worker: { owner: party }, capabilities: [manifestIn(name)] };
    const finding = async () => (await examineConfig(config)).find(({ subject }) => subject === name);
    async function post(path, type, body) {
      const headers = { authorization: `Bearer ${await provider.token(ADMIN_USER)}`, 'content-type': type };
      const response = await fetch(provider.url + path, { method: 'POST', headers, body });
      expect(response.status, await response.text()).toBe(200);
    }

    expect(await finding()).toMatchObject({ status: 'fail', message: 'It is not uploaded.' });
    await post('/v2/dars?vetAllPackages=false', 'application/octet-stream', readFileSync(dar));
    expect(await finding()).toMatchObject({ status: 'fail', message: 'It is uploaded, but not vetted.' });
    const changes = [{ operation: { Vet: { value: { packages: [{ packageName: name }] } } } }];
    await post('/v2/package-vetting/update', 'application/json', JSON.stringify({ changes }));
    const vetted = await eventually(finding, ({ status }) => status === 'ok');
    expect(vetted.message).toBe(`Vetted: 1.0.0 (${(await readDar(dar)).mainPackageId}).`);
  },
  300_000,
);
