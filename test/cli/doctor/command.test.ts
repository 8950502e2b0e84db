import { expect, onTestFinished, test } from 'vitest';
import { runCli, startCli } from '../../support/cli.js';
import { configFile, scratch } from './support.js';

test('passes a running dev, prints none of its secrets, and fails once it has stopped', async () => {
  const dataDir = scratch();
  const dev = await startCli(['dev', '--port', '0', '--data-dir', dataDir]);
  onTestFinished(() => dev.stop());
  const healthy = await runCli(['doctor', '--data-dir', dataDir]);
  expect(healthy).toMatchObject({ code: 0, stdout: expect.stringMatching(/\n\d+ passed, 0 failed, 0 with a warning/) });
  expect(healthy.stdout).toMatch(/OK +version: .* not Canton.*OK +agent settlement/s);
  for (const secret of [dev.adminToken, dev.consumers[0].apiKey]) expect(healthy.stdout).not.toContain(secret);

  await dev.stop();
  const stopped = await runCli(['doctor', '--data-dir', dataDir, '--json']);
  expect(stopped.code).toBe(1);
  expect(JSON.parse(stopped.stdout)).toMatchObject({
    ok: false,
    findings: expect.arrayContaining([
      {
        network: 'embedded',
        check: 'connection',
        status: 'fail',
        message: expect.any(String),
        fix: expect.any(String),
      },
    ]),
  });
});

test('a configuration that cannot be used is a finding too', async () => {
  const config = configFile({
    ledger: { url: 'http://127.0.0.1:1', token: { env: 'CANTON_A2A_UNSET' } },
    worker: { owner: 'bank::1220ab' },
  });
  const { code, stdout } = await runCli(['doctor', '--config', config]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^FAIL +config: ledger\.token .* CANTON_A2A_UNSET/)]);
});
