import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { examine } from '../../../src/cli/doctor/doctor.js';
import { serve } from '../../a2a/upstream/support.js';
import { databaseUrl, query } from '../../support/database.js';
import { unique } from '../../support/ledger.js';
import { startWorld } from '../../support/world.js';
import { examineConfig } from './support.js';

async function findingFor(url) {
  const ledger = await serve((_request, response) => response.writeHead(503).end());
  const findings = await examineConfig({
    database: { url },
    ledger: { url: ledger.url },
    registry: { gatewayUrl: ledger.url },
  });
  return findings.find(({ check }) => check === 'database');
}

test('a database that is down is named without its password', async () => {
  const { url, close } = await serve(() => ({}));
  await close();
  const finding = await findingFor(`postgres://worker:hunter2@${new URL(url).host}/tasks`);
  expect(finding).toMatchObject({ status: 'fail', message: expect.stringContaining('ECONNREFUSED') });
  expect(JSON.stringify(finding)).not.toContain('hunter2');
});

describe.runIf(databaseUrl)('on PostgreSQL', () => {
  const changed = (parts) => Object.assign(new URL(databaseUrl), parts).href;

  test('exposed agents are read from the database', async () => {
    const world = await startWorld({ postgres: true });
    onTestFinished(world.close);
    await world.host('mine');
    const findings = await examine({ config: world.fileOf('worker'), dataDir: '', timeout: 60 });
    expect(findings.filter(({ check }) => /database|agent/.test(check))).toMatchObject([
      { status: 'ok', message: expect.stringMatching(/^PostgreSQL \d+/) },
      { status: 'ok', subject: 'mine' },
    ]);
  });

  test('an empty database passes, and stays empty', async () => {
    const name = unique('doctor');
    await query(`create database "${name}"`);
    onTestFinished(() => query(`drop database "${name}" with (force)`));
    expect(await findingFor(changed({ pathname: name }))).toMatchObject({ status: 'ok' });
    const client = new pg.Client(changed({ pathname: name }));
    await client.connect();
    const { rows } = await client.query("select from pg_namespace where nspname like 'canton%'");
    await client.end();
    expect(rows).toEqual([]);
  });

  test('a wrong name, a missing right and a read-only server each have their fix', async () => {
    const user = unique('doctor');
    await query(`create role "${user}" login password 'secret'`);
    onTestFinished(() => query(`drop role "${user}"`));
    const fixFor = async (parts) => (await findingFor(changed(parts))).fix;
    expect(await fixFor({ pathname: 'absent' })).toMatch(/^Create that database/);
    expect(await fixFor({ username: 'absent' })).toMatch(/^Correct the user/);
    expect(await fixFor({ username: user, password: 'secret' })).toMatch(`to "${user}"`);
    expect(await fixFor({ search: 'options=-c default_transaction_read_only=on' })).toMatch(/at the primary/);
  });
});
