/** What is particular to the stand-in. What it shares with Canton is tested in test/ledger. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { pino } from 'pino';
import { request } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Types } from '../../../src/bridge/model.js';
import { startEmbeddedLedger } from '../../../src/dev/ledger/server.js';
import { createJsonApiLedger } from '../../../src/ledger/json-api/driver.js';
import { submitUntilDecided } from '../../../src/ledger/submit.js';
import { create, exercise, offerRole, requestMany, roleQuery, settlement, terms } from '../../ledger/commands.js';
import { firstUpdate, history } from '../../ledger/world.js';
import { mintToken } from '../../support/token-server.js';

const log = pino({ level: 'silent' });
const DAY_MS = 24 * 3600_000;

function newFile() {
  const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-ledger-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'ledger.db');
}

async function start(options = {}) {
  const node = await startEmbeddedLedger({ file: ':memory:', log, ...options });
  const ledger = createJsonApiLedger({ url: node.url });
  onTestFinished(() => Promise.all([ledger.close(), node.close()]));
  const party = await ledger.ensureParty('bank');
  const query = roleQuery(party);
  const quota = (quotaId) => create(Types.quota, { owner: party, consumer: party, quotaId, used: '0' });
  const submit = (commandId, commands = [quota(commandId)]) => ledger.submit({ commandId, actAs: party, commands });
  const active = async () => ledger.snapshot(query, await ledger.end());
  return { node, ledger, party, query, quota, submit, active, port: Number(new URL(node.url).port) };
}

describe('state', () => {
  test('parties, contracts, history and command ids survive a restart', async () => {
    const file = newFile();
    const first = await start({ file });
    await first.submit('a');
    const end = await first.submit('b');
    const before = [await first.active(), await history(first.ledger, first.query, 0, end)];
    await first.node.close();

    const second = await start({ file });
    expect(second.party).toBe(first.party);
    expect([await second.active(), await history(second.ledger, second.query, 0, end)]).toEqual(before);
    await expect(second.submit('a')).rejects.toMatchObject({ kind: 'duplicate' });
    expect(await second.submit('c')).toBe(end + 1);
  });

  test('while it is down a stream fails as transient, and a submission waits for it', async () => {
    const file = newFile();
    const { node, ledger, party, query, quota, port } = await start({ file });
    const stream = firstUpdate(ledger, query, 0, Boolean).catch((error) => error);
    await node.close();
    expect(await stream).toMatchObject({ kind: 'transient' });
    const submission = { commandId: 'c', actAs: party, commands: [quota('q')] };
    const verdict = submitUntilDecided(submission, { ledger, log, signal: new AbortController().signal });
    const { active } = await start({ file, port });
    expect(await verdict).toMatchObject({ committed: true });
    expect(await active()).toHaveLength(1);
  });

  test('a refused submission spoils none of those that share its commit', async () => {
    const { submit, active } = await start();
    const outcomes = await Promise.allSettled([
      submit('a'),
      submit('b', [create(Types.quota, {})]),
      submit('a'),
      submit('c'),
    ]);
    expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(2);
    expect((await active()).map(({ payload }) => payload.quotaId).sort()).toEqual(['a', 'c']);
  });

  test('pruning forgets history, and keeps active contracts and command ids', async () => {
    const { node, ledger, query, submit, active } = await start();
    await submit('gone');
    await submit('kept');
    const pruned = await submit('archive', [exercise(Types.quota, (await active())[0].contractId, 'Archive')]);
    await node.prune(pruned);
    expect([await ledger.prunedUpTo(), await ledger.end()]).toEqual([pruned, pruned]);
    await expect(history(ledger, query, pruned - 1, pruned)).rejects.toMatchObject({ kind: 'pruned' });
    await expect(ledger.snapshot(query, pruned - 1)).rejects.toMatchObject({ kind: 'pruned' });
    expect(await active()).toMatchObject([{ payload: { quotaId: 'kept' } }]);
    await expect(submit('gone')).rejects.toMatchObject({ kind: 'duplicate' });
    const offset = await submit('later');
    expect(await history(ledger, query, pruned, offset)).toMatchObject([{ offset: pruned + 1 }]);
  });
});

describe('time', () => {
  test('the daily limit starts again at midnight UTC, and not when the clock steps back', async () => {
    let now = Date.parse('2030-05-01T23:59:59.999Z');
    const { party, submit, active } = await start({ now: () => now });
    const cast = { owner: party, agent: party, consumers: [party] };
    await submit('role', offerRole('teller', cast, { terms: terms({ maxRequestsPerDay: '1' }) }));
    async function call(id) {
      const [role, quota] = await active();
      return submit(id, [requestMany(role.contractId, party, quota.contractId, [settlement(id)])]);
    }
    await call('first');
    await expect(call('second')).rejects.toThrow('maxRequestsPerDay');
    now += 1;
    await call('second');
    now -= 1;
    await expect(call('third')).rejects.toThrow('maxRequestsPerDay');
  });

  test('a token that was good is refused once it has expired', async () => {
    let now = Date.now();
    const node = await startEmbeddedLedger({ file: ':memory:', log, authSecret: 'secret', now: () => now });
    onTestFinished(node.close);
    const headers = { authorization: `Bearer ${await mintToken('secret', 'participant_admin', 60)}` };
    const status = async () => (await fetch(`${node.url}/v2/state/ledger-end`, { headers })).status;
    expect(await status()).toBe(200);
    now += 120_000;
    expect(await status()).toBe(401);
  });

  test('a command id is remembered for seven days', async () => {
    let now = Date.now();
    const { submit } = await start({ now: () => now });
    await submit('a');
    now += 7 * DAY_MS;
    await expect(submit('a')).rejects.toMatchObject({ kind: 'duplicate' });
    now += 1;
    expect(await submit('a')).toBe(2);
  });
});

describe('limits', () => {
  async function post(url, body, headers = {}) {
    const response = await request(url, { method: 'POST', headers, body });
    return [response.statusCode, await response.body.text()];
  }

  test('a list of over 200 rows is refused, unless a limit cuts it', async () => {
    const { node, party, quota, submit } = await start();
    const activeAtOffset = await submit('many', Array(201).fill(quota('q')));
    const body = JSON.stringify({ activeAtOffset, eventFormat: { filtersByParty: { [party]: {} } } });
    const url = `${node.url}/v2/state/active-contracts`;
    expect(await post(url, body)).toEqual([413, expect.stringContaining('MAXIMUM_LIST_ELEMENTS')]);
    expect(JSON.parse((await post(`${url}?limit=200`, body))[1])).toHaveLength(200);
  });

  test.each(['', '{', '[]', '{"commandId":7}', '{"commandId":"c","commands":[{}]}', '['.repeat(100_000)])(
    'a malformed body is refused (%#)',
    async (body) => {
      const { node } = await start();
      expect(await post(`${node.url}/v2/commands/submit-and-wait`, body)).toEqual([
        400,
        expect.stringContaining('Invalid value for: body'),
      ]);
    },
  );

  test('without authentication it serves neither web pages nor other host names', async () => {
    const { node } = await start();
    for (const headers of [{ origin: 'https://example.test' }, { host: 'example.test' }]) {
      expect(await post(`${node.url}/v2/parties`, '{}', headers)).toEqual([403, expect.stringContaining('browsers')]);
    }
  });

  test('it says that it is not Canton', async () => {
    const { node, ledger } = await start();
    expect((await (await fetch(`${node.url}/v2/version`)).json()).version).toContain('not Canton');
    await expect(ledger.uploadDar(new Uint8Array(1))).rejects.toThrow('stand-in for Canton');
  });
});

describe('starting', () => {
  test('a file or a port that is in use is named', async () => {
    const file = newFile();
    const { port } = await start({ file });
    await expect(start({ file })).rejects.toThrow('another process is using it');
    await expect(start({ port })).rejects.toThrow(`cannot listen on port ${port}`);
  });

  test('a file that is no database, or one of a newer format, is refused', async () => {
    const [text, newer] = [newFile(), newFile()];
    writeFileSync(text, 'notes of the meeting '.repeat(100));
    await expect(start({ file: text })).rejects.toThrow('not a database');
    new Sqlite(newer).exec('PRAGMA user_version = 99').close();
    await expect(start({ file: newer })).rejects.toThrow('has format 99');
  });
});
