/** A capability that src/ knows nothing about, from its DAR to a confirmed record. */
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { runCli } from '../support/cli.js';
import { factsOf, stateOf } from '../support/client.js';
import { onCanton, unique } from '../support/ledger.js';
import { startStockAgent } from '../support/stock-agent.js';
import { eventually } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { darPath } from './support.js';

const dar = darPath('examples/nav', 'nav-example');
const cash = { tag: 'Cash', value: { currency: 'EUR', amount: '1000000000000000.0000000001' } };
const input = {
  fund: 'Atlas',
  asOf: '2030-01-31',
  basis: 'Mid',
  holdings: [
    { tag: 'Security', value: { isin: 'XS01', units: '9007199254740993' } },
    { tag: 'SubFund', value: [cash] },
  ],
  shares: '250.0',
  fxRates: { EUR: '1.085' },
};

describe.runIf(onCanton)('the NAV example', () => {
  let folder;
  let imported;
  let upstream;
  let world;
  let agent;
  let client;
  let valuation;

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'canton-a2a-nav-'));
    imported = await runCli(['capability', 'import', dar, '--out', folder, '--json']);
    upstream = await startStockAgent({
      execute: (turn) =>
        turn.message.parts[0].data.fund === 'Closed'
          ? turn.status(State.failed, 'The fund is closed.')
          : turn.complete([{ data: valuation }]),
    });
    world = await startWorld();
    const { ledgers, owner, a, b, configs } = world;
    for (const side of [ledgers.consumer, ledgers.provider]) await side.admin.uploadDar(await readFile(dar));
    valuation = { nav: '104.2501', valuedAt: '2030-01-31T17:00:00Z', byCustodian: [[b.party, '4.5']], stalePrices: [] };

    const party = await world.asOwner((_owner, _worker, ledger) => ledger.ensureParty(unique('nav')));
    configs.worker.worker.agents.nav = { party, url: upstream.url };
    configs.worker.capabilities = [join(folder, 'nav.json')];
    await world.restart('worker');
    const terms = { maxRequestsPerDay: '100', feeCurrency: 'CC', feePerRequest: '0' };
    const role = { owner: owner.party, agent: party, agentId: 'nav', endpoint: 'urn:nav', terms };
    const payload = { ...role, observers: [a.party], auditObservers: [] };
    const commands = [{ kind: 'create', template: 'nav-example:Nav:NavRole', payload }];
    await owner.ledger.submit({ commandId: unique('role'), actAs: owner.party, commands });
    agent = world.agent('nav');
    await eventually(async () => (await agent.card()).ok);
  });
  afterAll(async () => {
    await world?.close();
    await upstream?.close();
    await rm(folder, { recursive: true });
  });

  test('imports with nothing to fill in', () => {
    const manifests = [{ id: 'nav', file: join(folder, 'nav.json'), fillIn: [], warnings: [] }];
    expect([imported.code, JSON.parse(imported.stdout)]).toEqual([0, { manifests }]);
  });

  test('is listed without its manifest, and callable with it', async () => {
    const listed = async () => (await world.http('get', '/v1/agents')).body.agents;
    expect(await listed()).toMatchObject([{ agentId: 'nav', callable: false }]);
    world.configs.gateway.capabilities = [join(folder, 'nav.json')];
    await world.restart('gateway');
    expect(await listed()).toMatchObject([{ agentId: 'nav', callable: true }]);
    expect((await agent.card()).body.skills).toMatchObject([{ id: 'nav' }]);
    client = await agent.client();
  });

  test('carries the input to the agent and the result back, digit for digit, and the record can be confirmed', async () => {
    const task = await client.send(input);
    expect(stateOf(task)).toBe('COMPLETED');
    expect(upstream.calls.map(({ parts }) => parts[0].data)).toEqual([input]);
    expect(task.artifacts[0].parts[0].data).toEqual(valuation);

    const { party, ledger } = world.a;
    const query = { party, interfaces: [], templates: ['nav-example:Nav:NavRecord'] };
    const records = await ledger.snapshot(query, await ledger.end());
    expect(records).toMatchObject([{ contractId: factsOf(task).recordId, payload: { nav: '104.2501' } }]);
    expect(factsOf((await world.http('post', `/v1/tasks/${task.id}/confirm`)).body).attested).toBe(true);
    expect((await world.http('get', `/v1/tasks/${task.id}`, world.b)).status).toBe(404);
  });

  test("passes on the agent's failure, and that record can be disputed", async () => {
    const task = await client.send({ ...input, fund: 'Closed' });
    expect([stateOf(task), task.status.message.parts[0].text]).toEqual(['FAILED', 'The fund is closed.']);
    const disputed = await world.http('post', `/v1/tasks/${task.id}/dispute`).send({ reason: 'It is open.' });
    expect(factsOf(disputed.body).disputed).toBeTruthy();
  });

  test("refuses input by the imported schema, and by the model's own rule", async () => {
    const calls = upstream.calls.length;
    await expect(client.send({ ...input, shares: '0.5' })).rejects.toThrow('input.shares');
    const task = await client.send({ ...input, shares: '0' });
    expect(stateOf(task)).toBe('REJECTED');
    expect(task.status.message.parts[0].text).toContain('shares must be positive');
    expect(upstream.calls).toHaveLength(calls);
  });

  test("completes by the standard's own choice, where a manifest names no typed one", async () => {
    const file = join(folder, 'nav.json');
    const manifest = JSON.parse(await readFile(file, 'utf8'));
    const argument = { outcome: '{{outcome}}', metrics: '{{metrics}}' };
    Object.assign(manifest.record, { choice: 'AgentRequest_Complete', argument });
    await writeFile(file, JSON.stringify({ ...manifest, output: { type: 'object', properties: {} } }));
    await world.restart('worker');
    const task = await client.send(input);
    expect([stateOf(task), task.artifacts]).toEqual(['COMPLETED', undefined]);
  });
});
