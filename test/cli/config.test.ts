import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import request from 'supertest';
import { afterAll, expect, it } from 'vitest';
import { loadConfig } from '../../src/cli/config.js';
import { startNode } from '../../src/cli/node.js';
import { startStockAgent } from '../support/stock-agent.js';

const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-config-'));
const file = join(folder, 'config.yaml');
afterAll(() => rmSync(folder, { recursive: true }));

/** A server of our own that is no ledger. */
const notLedger = await startStockAgent();
afterAll(() => notLedger.close());

const KEY = 'a-key-of-enough-length';
const BASE = `server: { port: 0 }\nledger:\n  url: ${notLedger.url}\n`;
const GATEWAY = `${BASE}gateway:\napiKeys:\n  - party: bank::1220ab\n    key: ${KEY}\n`;
const WORKER = `${BASE}worker:\n  owner: bank::1220ab\n  agents:\n    fx:\n`;

function load(content) {
  writeFileSync(file, content);
  return loadConfig(file);
}
const start = async (content) => startNode(load(content), { log: pino({ level: 'silent' }) });

it('reads a file the same with a BOM, CRLF and blank lines, or as JSON', () => {
  const clean = load(GATEWAY);
  expect(load(`\uFEFF\r\n${GATEWAY.replaceAll('\n', '\r\n\r\n')}`)).toEqual(clean);
  expect(load(GATEWAY.replaceAll('\n', '\r'))).toEqual(clean);
  expect(load(`\uFEFF${JSON.stringify(clean, null, '\t')}`)).toEqual(clean);
});

it('takes a key from a file beside it, and starts while the ledger is away', async () => {
  writeFileSync(join(folder, 'key.txt'), `\uFEFF${KEY}\r\n`);
  const node = await start(GATEWAY.replace(KEY, '{ file: key.txt }'));
  await request(node.url).get('/healthz').expect(200);
  await request(node.url).get('/readyz').expect(503);
  await request(node.url).get('/v1/tasks/x').set('x-api-key', KEY).expect(503).expect('retry-after', '1');
  await request(node.url).get('/v1/tasks').set('x-api-key', KEY).expect(503);
  await request(node.url).get('/v1/tasks').expect(401);
  await request(node.url).get('/openapi.json').expect(200);
  await node.stop();
});

it.each([
  ['no role', BASE, /Nothing would run/],
  ['no authentication', `${BASE}gateway:\n`, /does not start without authentication/],
  [
    'anonymous calls off loopback',
    `${GATEWAY}anonymousParty: a::12\n`.replace('port: 0', 'host: 0.0.0.0'),
    /anonymousParty/,
  ],
  ['a short key', GATEWAY.replace(KEY, 'short'), /apiKeys\.0\.key must be at least 16/],
  ['one key twice', `${GATEWAY}adminToken: ${KEY}\n`, /same as an earlier key/],
  ['an unset variable', GATEWAY.replace(KEY, '{ env: CANTON_A2A_UNSET }'), /apiKeys\.0\.key.*CANTON_A2A_UNSET/],
  ['a party hint for a party', GATEWAY.replace('::1220ab', ''), /apiKeys\.0\.party must be a whole party id/],
  ['a misspelt setting', GATEWAY.replace('apiKeys', 'apikeys'), /no field "apikeys".*apiKeys/],
  ['a setting twice', `${GATEWAY}gateway:\n`, /line 8.*duplicate key/],
  ['broken YAML', GATEWAY.replace(KEY, `"${KEY}`), /line \d+: not valid YAML/],
  ['UTF-16', Buffer.from(`\uFEFF${GATEWAY}`, 'utf16le'), /Save it as UTF-8/],
  ['nothing', '', /is empty/],
  ['credentials for no address', `${WORKER}      token: ${KEY}\n`, /agents\.fx must have property url/],
  ['a bad agent id', `${WORKER.replace('fx', '"a b"')}      idempotent: true\n`, /"a b".*letters, digits/],
  [
    'a mapping of no capability',
    `${WORKER}      capabilities: { setlement: {} }\n`,
    /setlement is no typed capability/,
  ],
  ['a mapping to no field', `${WORKER}      capabilities: { pricing: { result: { prise: x } } }\n`, /no field "prise"/],
  ['a broken pattern', `${WORKER}      capabilities: { pricing: { pattern: "(" } }\n`, /pricing\.pattern/],
  [
    'a template without quotes',
    `${WORKER}      capabilities: { pricing: { result: { price: {{text}} } } }\n`,
    /needs quotes/,
  ],
])('refuses %s, and names the cause but no secret', async (_name, content, cause) => {
  const error = await start(content).then(
    (node) => node.stop(),
    (fault) => fault,
  );
  expect(error?.message).toMatch(cause);
  expect(error.message).not.toContain(KEY);
});
