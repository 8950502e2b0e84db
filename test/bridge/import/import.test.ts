import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadCapabilities } from '../../../src/bridge/capabilities.js';
import { draftManifests } from '../../../src/bridge/import/manifests.js';
import { readDar } from '../../../src/ledger/dar/dar.js';
import { darOf, lfPackage, saved } from '../../ledger/dar/build.js';
import { runCli } from '../../support/cli.js';

const [ROLE, REQUEST, RECORD, OUTCOME, METRICS] = [
  'AgentRoleContract:AgentRoleContract',
  'ServiceRequest:AgentRequest',
  'ServiceRecord:ServiceRecord',
  'Types:ServiceOutcome',
  'Types:ServiceMetrics',
].map((name) => `Cantor8.AgentService.${name}`);
const standard = [
  lfPackage('canton-a2a-interfaces', { data: { [ROLE]: {}, [REQUEST]: {}, [RECORD]: {} } }),
  lfPackage('canton-a2a-dispute', { data: { [OUTCOME]: { constructors: ['Success'] }, [METRICS]: { record: {} } } }),
];

const caller = { consumer: 'Party', traceId: 'Text' };
const asking = (takes, returns = REQUEST) => ({ takes, returns: ['ContractId', returns] });
const completing = (takes) => ({ takes: { how: OUTCOME, stats: METRICS, ...takes }, returns: ['ContractId', RECORD] });
const role = (choices) => ({ instances: [ROLE], choices });
const request = (record, choices = {}) => ({ instances: [REQUEST], record, choices });
const record = (fields) => ({ instances: [RECORD], record: fields });

const fx = {
  Desk: role({ AskForRate: asking({ ...caller, pair: 'Text' }), Rename: { takes: { name: 'Text' }, returns: 'Unit' } }),
  FXRateRequest: request({ pair: 'Text' }, { Answer: completing({ rate: ['Numeric', 6] }) }),
  FXRateRecord: record({ rate: ['Optional', ['Numeric', 6]] }),
};

const darWith = (changes = {}, data = {}) =>
  saved(darOf(lfPackage('fx', { data, templates: { ...fx, ...changes } }, standard), ...standard));
const draftsOf = async (changes, data?) => draftManifests(await readDar(await darWith(changes, data)), () => false);

describe('a draft', () => {
  test('names the templates and choices, and fills their arguments', async () => {
    expect(await draftsOf({})).toMatchObject([
      {
        fillIn: [],
        warnings: [],
        manifest: {
          id: 'fx-rate',
          role: 'fx:Main:Desk',
          request: {
            template: 'fx:Main:FXRateRequest',
            choice: 'AskForRate',
            argument: { consumer: '{{consumer}}', traceId: '{{traceId}}', pair: '{{input.pair}}' },
          },
          record: {
            template: 'fx:Main:FXRateRecord',
            choice: 'Answer',
            argument: { how: '{{outcome}}', stats: '{{metrics}}', rate: '{{result.rate}}' },
          },
          input: { required: ['pair'] },
          output: { properties: { rate: { 'x-daml': 'Numeric 6' } } },
        },
      },
    ]);
  });

  test('unwraps an input record, unless the request holds it whole', async () => {
    const data = { Query: { record: { pair: 'Text' } }, Opened: { record: { id: ['ContractId', REQUEST] } } };
    const Desk = role({ Ask: { takes: { ...caller, query: 'Query' }, returns: 'Opened' } });
    const [spread] = await draftsOf({ Desk }, data);
    expect([spread.manifest.request.argument.query, spread.manifest.input.required]).toEqual(['{{input}}', ['pair']]);
    const [whole] = await draftsOf({ Desk, FXRateRequest: request({ query: 'Query' }) }, data);
    expect(whole.manifest.request.argument.query).toBe('{{input.query}}');
  });

  test('tells like templates apart by return type, then by fields, then by name', async () => {
    const takes = { ...caller, pair: 'Text' };
    const choices = { A: asking(takes, 'Twin'), B: asking({ ...caller, pair: 'Int64' }), RequestFXRate: asking(takes) };
    const drafts = await draftsOf({
      Desk: role(choices),
      Twin: request({ pair: 'Text' }),
      Other: request({ pair: 'Int64' }),
    });
    const templates = drafts.map(({ manifest }) => manifest.request.template);
    expect(templates).toEqual(['fx:Main:Twin', 'fx:Main:Other', 'fx:Main:FXRateRequest']);
  });

  test('leaves out a batch choice', async () => {
    const Desk = role({ ...fx.Desk.choices, AskMany: asking({ ...caller, pairs: ['List', 'Text'] }) });
    expect((await draftsOf({ Desk })).map(({ manifest }) => manifest.request.choice)).toEqual(['AskForRate']);
  });

  const askedBy = (takes) => ({ Desk: role({ Ask: asking({ ...takes, pair: 'Text' }) }) });
  const answeredBy = (choices) => ({ FXRateRequest: request({ pair: 'Text' }, choices) });
  test.each([
    [{ Twin: request({ pair: 'Text' }) }, 'name the request template (fx:Main:FXRateRequest, fx:Main:Twin)'],
    [{ FXRateRequest: request({ symbol: 'Text' }) }, 'input.properties.pair: FXRateRequest has no field'],
    [{ FXRateRecord: record({ rate: ['Numeric', 4] }) }, 'output.properties.rate: FXRateRecord has no field'],
    [{ FXRateRecord: {} }, 'name the record template (none implements'],
    [askedBy({ bank: 'Party', traceId: 'Text' }), 'if bank is the caller, set it to {{consumer}}'],
    [askedBy({ consumer: 'Party' }), 'trace id to {{traceId}}'],
    [answeredBy({ A: completing({}), B: completing({}) }), 'check that A completes a request, and not B'],
    [answeredBy({ Refuse: { takes: {}, returns: ['ContractId', RECORD] } }), 'Refuse takes no outcome'],
    [{ Desk2: role({ Ask: asking({ ...caller, pair: 'Text' }) }) }, '2 manifests name fx:Main:FXRateRequest'],
  ])('says what to fill in (%#)', async (changes, advice) => {
    expect((await draftsOf(changes))[0].fillIn.join('\n')).toContain(advice);
  });

  test('warns of a leaking choice and of a result that goes nowhere', async () => {
    const Desk = role({ Ask: { ...fx.Desk.choices.AskForRate, consuming: true } });
    const [{ manifest, fillIn, warnings }] = await draftsOf({ Desk, ...answeredBy({}) });
    expect(warnings).toEqual([expect.stringContaining('is consuming'), expect.stringContaining('no typed completion')]);
    expect([manifest.record.choice, manifest.output.properties, fillIn]).toEqual(['AgentRequest_Complete', {}, []]);
  });

  test('needs a role with a capability', async () => {
    await expect(draftsOf({ Desk: {} })).rejects.toThrow("No template in the DAR's main package implements");
    await expect(draftsOf({ Desk: role({}) })).rejects.toThrow('No choice of Desk returns');
  });
});

describe('capability import', () => {
  async function importing(changes?) {
    const dar = await darWith(changes);
    const run = (...flags) => runCli(['capability', 'import', dar, ...flags], { cwd: dirname(dar) });
    const fileOf = (id) => join(dirname(dar), 'capabilities', `${id}.json`);
    const load = (id) => loadCapabilities({ [id]: JSON.parse(readFileSync(fileOf(id), 'utf8')) }).get(id);
    return { dar, run, fileOf, load };
  }

  test('writes a manifest that loads, and keeps an edited one unless forced', async () => {
    const { run, fileOf, load } = await importing();
    expect(await run()).toMatchObject({ code: 0, stdout: expect.stringContaining('Wrote capabilities/fx-rate.json.') });
    expect(load('fx-rate').result.check({ rate: 1.25 }, 'result')).toEqual({ rate: '1.25' });
    expect((await run()).code).toBe(0);

    writeFileSync(fileOf('fx-rate'), 'edited');
    expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('Pass --force') });
    expect(readFileSync(fileOf('fx-rate'), 'utf8')).toBe('edited');
    await run('--force');
    expect(load('fx-rate').manifest.role).toBe('fx:Main:Desk');
  });

  test('a manifest with something to fill in does not load', async () => {
    const { run, load } = await importing({ FXRateRequest: request({ symbol: 'Text' }) });
    expect(await run()).toMatchObject({ code: 2, stdout: expect.stringContaining('input.properties.pair') });
    expect(() => load('fx-rate')).toThrow('fillIn');
  });

  test("does not take a built-in capability's id", async () => {
    const { run, load } = await importing({ FXRateRequest: {}, PricingRequest: fx.FXRateRequest });
    expect(JSON.parse((await run('--json')).stdout).manifests).toMatchObject([{ id: 'pricing-2' }]);
    expect(load('pricing-2').manifest.request.template).toBe('fx:Main:PricingRequest');
  });

  test('refuses a corrupt DAR in one line, and writes nothing', async () => {
    const { dar, run, fileOf } = await importing();
    writeFileSync(dar, readFileSync(dar).subarray(0, 200));
    expect(await run()).toMatchObject({ code: 1, stderr: expect.stringMatching(/^canton-a2a: Cannot read .*\n$/) });
    expect(existsSync(dirname(fileOf('any')))).toBe(false);
  });
});
