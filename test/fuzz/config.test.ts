import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/cli/config.js';
import { ledgerReachOf, reachOf, tlsOf } from '../../src/cli/secrets.js';
import { scratch } from '../cli/doctor/support.js';
import { makeCertificates } from '../support/tls.js';
import { fuzz, mangled, mutated, pumped, valueOrRefusal } from './support.js';

const oauth = { tokenUrl: 'https://login.test/token', clientId: 'worker', clientSecret: 'secret' };
const CONFIG = {
  server: { port: 8080 },
  ledger: { url: 'https://ledger.test', oauth, admin: { token: 'token' } },
  apiKeys: [{ key: 'key', party: 'bank::12', spending: { currency: 'USD', perDay: '5' } }],
  gateway: null,
  worker: { owner: 'bank::12', agents: { fx: { url: 'fx.test', apiKey: 'key', origins: ['https://fx.test:1'] } } },
  networks: { other: { ledger: { url: 'http://other.test' }, registry: {} } },
};

test('a configuration file', async () => {
  const file = join(scratch(), 'config.yaml');
  function read(text) {
    writeFileSync(file, text);
    const { ledger, worker } = loadConfig(file);
    return [ledgerReachOf(ledger), ...Object.entries(worker?.agents ?? {}).map(([id, agent]) => reachOf(id, agent))];
  }
  expect(read(stringify(CONFIG))).toHaveLength(2);
  const loop = 'ledger: { url: "http://a" }\ngateway: &g\n  fees: *g\n';
  const texts = fc.oneof(
    mutated([CONFIG]).map((value) => JSON.stringify(value)),
    mangled([stringify(CONFIG), loop]),
  );
  await fuzz(300, texts, (text) => valueOrRefusal(() => read(text)));
});

test('PEM text', async () => {
  const { client } = makeCertificates();
  const both = [client.cert + client.key];
  const read = (text) => valueOrRefusal(() => tlsOf({ ca: text, cert: text, key: text }, 'ledger.tls'));
  expect(await read(both[0])).toMatchObject(client);
  await fuzz(100, mangled(both), read);
  await fuzz(10, pumped(both), read);
});
