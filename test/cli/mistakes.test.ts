/** What people get wrong in a configuration, and the forms in which they save keys. */
import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig, networkConfigs } from '../../src/cli/config.js';
import { checkSettings } from '../../src/cli/doctor/settings.js';
import { signingKeysOf, tlsOf } from '../../src/cli/secrets.js';
import { makeCertificates } from '../support/tls.js';
import { scratch } from './doctor/support.js';

const SECRET = 'hunter2hunter2hunter2';
const LEDGER = 'ledger:\n  url: http://127.0.0.1:1\n';
const WORKER = 'worker:\n  owner: bank::1220ab\n';
const ledgerWith = (line) => `${WORKER}${LEDGER}  ${line}`;
const agentWith = (line) => `${LEDGER}${WORKER}  agents:\n    fx:\n      url: http://127.0.0.1:2\n      ${line}`;
const mapping = (fields) => agentWith(`capabilities: { settlement: { ${fields} } }`);
const beside = (line) => `${LEDGER}${WORKER}${line}`;
const keyWith = (fields) => beside(`apiKeys: [{ key: ${SECRET}, party: bank::1220ab, ${fields} }]`);
const variable = (name) => `$\{${name}}`;

function saved(content) {
  const file = join(scratch(), 'file');
  writeFileSync(file, content);
  return file;
}

async function start(text) {
  const config = loadConfig(saved(text));
  await checkSettings(config, networkConfigs(config));
}

test.each([
  ['ledger: http://localhost:7575', /ledger must be object, but is text\. Its fields are: url,/],
  ['ledger:\n  URL: http://localhost', /ledger\.url is missing\. Write "URL" as "url"/],
  [`${LEDGER}log_level: info`, /no field "log_level"\. Write it as "logLevel"/],
  ['ledger:\n\turl: http://localhost', /line 2: .* Indent with spaces/],
  [LEDGER + LEDGER, /line 3: .* Keep one of the two/],
  [`${WORKER}ledger: { url: "http://localhost:75750" }`, /ledger\.url has a host or a port that is not valid/],
  [ledgerWith(`token: @${SECRET}`), /line 5: .* in quotes/],
  [ledgerWith(`token: Bearer ${SECRET}`), /ledger\.token must be the token alone/],
  [ledgerWith('token: $LEDGER_TOKEN'), /ledger\.token looks like a variable.* \{ env: NAME \}/],
  [beside(`adminToken: ${variable('CANTON_ADMIN_TOKEN')}`), /adminToken looks like a variable/],
  [beside(`adminToken: ${variable(`TOKEN:-${SECRET}`)}`), /adminToken looks like a variable/],
  [ledgerWith('token: { file: ~/token }'), /ledger\.token: Cannot read .* no such file\. A ~ is not expanded/],
  [ledgerWith('token: { file: . }'), /ledger\.token: Cannot read .* it is a folder/],
  [ledgerWith('tls: { ca: { file: ca.pem } }'), /ledger\.tls is set, so ledger\.url must start with https/],
  [agentWith('tls: { ca: { file: ca.pem } }'), /fx\.tls is set, so worker\.agents\.fx\.url must start with https/],
  [ledgerWith('oauth: { tokenUrl: "http://a", clientId: 7, clientSecret: b }'), /clientId .* Put it in quotes/],
  [beside('server: { port: "8080" }'), /server\.port must be integer, but is text\. Write digits/],
  [beside('  agents: [fx]'), /worker\.agents .* but is a list\. Give each entry under its name/],
  [agentWith('idempotent: yes'), /fx\.idempotent .* Write true or false/],
  [agentWith('workSeconds: 30s'), /fx\.workSeconds .* no quotes or unit/],
  [agentWith('concurrency: 1.5'), /fx\.concurrency must be a whole number/],
  [beside(`  agents: { fx: { url: "http://me:${SECRET}@a" } }`), /worker\.agents\.fx\.url: .* password/],
  [mapping('message: { text: "Pay {{input.amuont}}" }'), /settlement uses \{\{input\.amuont\}\}.* fields are: amount/],
  [mapping('message: { data: { to: ["{{text}}"] } }'), /settlement uses \{\{text\}\}/],
  [mapping('result: { settlementId: "{{mach.ref}}" }'), /settlement uses \{\{mach\.ref\}\}/],
  [keyWith('expires: 90d'), /apiKeys\.0 has no field "expires"\. Its fields are: party, .*expiresAt/],
  [keyWith('expiresAt: 2030-01-31'), /apiKeys\.0\.expiresAt must be a time such as/],
  [keyWith('spending: { currency: USD, perDay: 100.50 }'), /perDay .* Put it in quotes/],
  [keyWith('agents: []'), /apiKeys\.0\.agents must have at least one item/],
  [`${keyWith('')}\ngateway: { allowWebhooks: 10.0.0.0/8 }`, /allowWebhooks .* Write it as \[first, second\]/],
  [`${keyWith('')}\ngateway: { allowWebhooks: [hooks.internal] }`, /gateway\.allowWebhooks: Expected an address/],
  [beside(`database: { url: "postgres://me:${SECRET}/@db/tasks" }`), /database\.url .* Percent-encode/],
  [
    beside(
      'networks: { test: { ledger: { url: "http://a", token: { env: UNSET_TOKEN } }, worker: { owner: a::12 } } }',
    ),
    /networks\.test: ledger\.token comes from the environment variable UNSET_TOKEN/,
  ],
])('mistake %# is answered with its key and its fix', async (text, advice) => {
  const error = await start(text).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'invalid', message: expect.stringMatching(advice) });
  expect(error.message).not.toContain(SECRET);
});

test.each([
  beside('database: { url: "postgres://me@/tasks?host=/run/postgresql" }'),
  beside(`adminToken: $2b$10$${SECRET}`),
  mapping('message: { data: "{{input}}", text: "{{input.amount}}" }, result: { settlementId: "{{data.ids.0}}" }'),
])('lookalike %# is no mistake', (text) => expect(start(text)).resolves.toBeUndefined());

describe('PEM', () => {
  const { ca, otherCa, client, intermediate, stranger } = makeCertificates();
  const read = (tls) => tlsOf(tls, 'ledger.tls');
  const locked = createPrivateKey(client.key).export({
    type: 'pkcs8',
    format: 'pem',
    cipher: 'aes-128-cbc',
    passphrase: 'x',
  });

  test.each([
    ['saved on Windows', (pem) => ({ file: saved(`\uFEFF${pem.replaceAll('\n', '\r\n')}`) })],
    ['folded by YAML', (pem) => pem.replaceAll('\n', ' ')],
    ['escaped in a variable', (pem) => pem.replaceAll('\n', '\\n')],
    ['indented, with notes', (pem) => `Bag Attributes\n${pem.replaceAll('\n', '\n  ')}`],
    ['joined with no line end', (pem) => pem.replaceAll('-\n-', '--')],
  ])('%s is read the same', (_case, save) => {
    const whole = { ca: otherCa + ca, ...client };
    const given = Object.fromEntries(Object.entries(whole).map(([name, pem]) => [name, save(pem)]));
    expect(read(given)).toEqual({ ...whole, setting: 'ledger.tls' });
  });

  test('one file may hold both the key and the chain', () => {
    const both = client.key + client.cert;
    expect(read({ cert: both, key: both })).toMatchObject(client);
  });

  test.each([
    ['a path', { ca: 'certs/ca.pem' }, /ledger\.tls\.ca must hold a certificate .* \{ file: PATH \}/],
    ['a key for an authority', { ca: client.key }, /ledger\.tls\.ca .* It holds a private key/],
    ['a bundle cut short', { ca: ca + otherCa.slice(0, 200) }, /Certificate 2 in ledger\.tls\.ca is damaged/],
    ['the two swapped', { cert: client.key, key: client.cert }, /ledger\.tls\.cert must hold a certificate/],
    ['another key', { ...client, key: stranger.key }, /ledger\.tls\.key is not the key of the first certificate/],
    ['a chain in reverse', { ...client, cert: intermediate + client.cert }, /our own certificate before/],
    ['a passphrase', { ...client, key: locked }, /ledger\.tls\.key has a passphrase/],
    ['a damaged key', { ...client, key: client.key.replace(/\n.*\n/, '\n') }, /key in ledger\.tls\.key is damaged/],
  ])('%s is refused', (_case, tls, advice) => expect(() => read(tls)).toThrow(advice));

  test('DER is refused', () => {
    const file = saved(new X509Certificate(ca).raw);
    expect(() => read({ ca: { file } })).toThrow(/ledger\.tls\.ca: .* convert it to PEM/);
  });

  test('a signing key on another curve is refused', () => {
    const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    expect(() => signingKeysOf([client.key, key], 'registry.signingKeys')).toThrow(/signingKeys\.1 must be a P-256/);
  });
});
