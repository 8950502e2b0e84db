import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createSortedSet } from '../../src/registry/search/sorted-set.js';
import { ALICE, awkwardAgents, BANK, listing, role, skill } from './harness.js';
import { detailPath, registryWith } from './support.js';

const FUND = 'fund::1220aa';
const capped = (cap, capCurrency) => ({
  capabilities: ['settlement'],
  capCurrency,
  terms: { maxAmountPerRequest: cap },
});
const market = () => [
  listing('fx', {
    name: 'Currency converter',
    description: 'Converts between currencies at the Zürich fixing.',
    skills: [skill('getQuote', { tags: ['FX', 'Rates'] })],
    terms: { feePerRequest: '0.2500000000' },
  }),
  listing('desk', {
    owner: FUND,
    name: 'Help desk',
    description: 'Answers questions on currency. 為替レート',
    skills: [skill('answer', { tags: ['rates'] })],
    terms: { feePerRequest: '0.2500000001', feeCurrency: 'EUR' },
  }),
  listing('pay-small', capped('100.0000000000', 'USD')),
  listing('pay-large', capped('9007199254740993.0000000000', 'USD')),
  listing('pay-euro', capped('5000.0000000000', 'EUR')),
  role('nav', [ALICE], { foreign: true }),
];

describe('search', () => {
  test.each([
    ['q=currency', ['fx', 'desk']],
    ['q=CURRENCIES', ['fx', 'desk']],
    ['q=conv', ['fx']],
    ['q=zurich', ['fx']],
    ['q=quote', ['fx']],
    ['q=the+currency+questions', ['desk']],
    [`q=${encodeURIComponent('為替')}`, ['desk']],
    ['q=currency+unicorn', []],
    ['q=%22%28*', []],
    [`owner=${FUND}`, ['desk']],
    ['skill=answer&skill=getQuote', ['desk', 'fx']],
    ['tag=RATES', ['desk', 'fx']],
    ['tag=rates&skill=answer', ['desk']],
    ['tag=rates&network=testnet', ['desk', 'fx']],
    ['network=mainnet', []],
    ['tag=rates&maxFee=0.25&feeCurrency=usd', ['fx']],
    ['maxFee=0.25&feeCurrency=EUR', []],
    ['maxFee=0.2500000001&feeCurrency=EUR', ['desk']],
    ['maxFee=0', ['nav', 'pay-euro', 'pay-large', 'pay-small']],
    ['skill=settlement&minCap=100&capCurrency=USD', ['pay-large', 'pay-small']],
    ['minCap=9007199254740993&capCurrency=usd', ['desk', 'fx', 'nav', 'pay-large']],
    ['skill=settlement&minCap=9007199254740993.0000000001&capCurrency=USD', []],
    ['callable=false', ['nav']],
    ['granted=true', ['nav']],
    ['q=&pageSize=&pageToken=&tag=fx', ['fx']],
  ])('%s', async (query, expected) => {
    expect(await (await registryWith(market())).ids(query, ALICE)).toEqual(expected);
  });

  test.each([
    ['tags=fx', 'no field "tags"'],
    ['pageSize=0', 'pageSize'],
    ['pageSize=ten', 'pageSize'],
    ['q=a&q=b', 'query.q'],
    [`q=${'a'.repeat(1001)}`, '1000'],
    ['maxFee=1', 'feeCurrency'],
    ['maxFee=1e3&feeCurrency=USD', 'a decimal'],
    ['minCap=1', 'capCurrency'],
    ['callable=maybe', 'callable'],
    ['pageToken=nonsense', 'pageToken'],
  ])('refuses query %#', async (query, cause) => {
    const { status, body } = await (await registryWith()).get(`/v1/agents?${query}`);
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(cause)]);
  });

  test('an edit takes the old words out of the index and the counts', async () => {
    const { ledger, contracts, sync, ids, get } = await registryWith(market());
    const counted = async () => (await get('/v1/facets?q=currency')).body;
    expect(await counted()).toEqual({
      total: 2,
      facets: {
        owner: [BANK, FUND].map((value) => ({ value, count: 1 })),
        skill: ['answer', 'getQuote'].map((value) => ({ value, count: 1 })),
        tag: [
          { value: 'rates', count: 2 },
          { value: 'fx', count: 1 },
        ],
        network: [{ value: 'testnet', count: 2 }],
        feeCurrency: ['EUR', 'USD'].map((value) => ({ value, count: 1 })),
      },
    });
    ledger.replace(contracts[0], listing('fx', { name: 'Metals' }));
    await sync();
    expect([await ids('q=currency'), await ids('q=metal'), (await counted()).total]).toEqual([['desk'], ['fx'], 1]);
  });
});

describe('paging', () => {
  const idAt = (n) => `agent-${String(n).padStart(4, '0')}`;
  const draftAt = (n) => {
    const fields = { [n % 3 ? 'description' : 'name']: 'bonds' };
    return n % 5 ? listing(idAt(n), fields) : role(idAt(n), [ALICE], fields);
  };

  test.each(['', 'skill=pricing', 'q=bonds'])(
    'shows each lasting agent once while others change: %s',
    async (query) => {
      const numbers = Array.from({ length: 2600 }, (_, n) => n);
      const { ledger, contracts, sync, get } = await registryWith([...numbers.map(draftAt), listing(idAt(5))]);
      const seen = [];
      let [token, round] = ['', 0];
      do {
        const { body } = await get(`/v1/agents?${query}&pageSize=5000&pageToken=${token}`, ALICE);
        expect(body.agents.length).toBeLessThanOrEqual(100);
        seen.push(...body.agents.map(({ agentId }) => agentId));
        token = body.nextPageToken;
        ledger.archive(contracts[round * 3]);
        ledger.create(listing(`aaa-${round++}`, { name: 'bonds' }));
        await sync();
      } while (token);
      const ranked = query === 'q=bonds' ? numbers.toSorted((a, b) => Math.sign(a % 3) - Math.sign(b % 3)) : numbers;
      expect(seen).toEqual(ranked.map(idAt));
    },
  );

  test('a token is good only for its own query', async () => {
    const { get } = await registryWith(market());
    const { nextPageToken } = (await get('/v1/agents?q=currency&pageSize=1')).body;
    expect((await get(`/v1/agents?q=currency&pageToken=${nextPageToken}`)).body.agents).toHaveLength(1);
    expect((await get(`/v1/agents?q=pay&pageToken=${nextPageToken}`)).status).toBe(400);
  });

  test('the ordered set agrees with a sorted array', async () => {
    const span = fc.record({ add: fc.boolean(), start: fc.nat(4000), length: fc.nat(2500) });
    const agrees = fc.property(fc.array(span, { maxLength: 8 }), fc.nat(6000), (spans, from) => {
      const [set, model] = [createSortedSet(), new Set()];
      for (const { add, start, length } of spans) {
        for (let n = start; n < start + length; n++) {
          for (const each of [set, model]) each[add ? 'add' : 'delete'](idAt(n));
        }
      }
      expect([...set.from(idAt(from))].join()).toBe(
        [...model]
          .filter((id) => id >= idAt(from))
          .sort()
          .join(),
      );
    });
    await fc.assert(agrees, { seed: 4, numRuns: 40 });
  });
});

describe('an agent in full', () => {
  test('has its terms, schemas, examples and provenance', async () => {
    const { get, contracts } = await registryWith([role('pay', [ALICE], capped('100.0000000000', 'USD'))]);
    const { body } = await get(detailPath('pay'), ALICE);
    expect(body).toMatchObject({
      public: false,
      access: { granted: true },
      terms: { maxAmountPerRequest: '100.0000000000', capCurrency: 'USD', maxRequestsPerDay: '100' },
      skills: [{ id: 'settlement', typed: true, inputSchema: { required: ['amount', 'currency'] } }],
      provenance: { kind: 'role', contractId: contracts[0].contractId, packageId: 'package-1', signatory: BANK },
    });
    expect(body.skills[0].inputExamples[0]).toHaveProperty('amount');
  });

  test('a conforming role with no manifest is listed as not callable', async () => {
    const { body } = await (await registryWith(market())).get(detailPath('nav'), ALICE);
    expect(body).toMatchObject({ callable: false, skills: [], provenance: { template: 'nav:Nav:NavRole' } });
  });

  test('an oversized profile is cut, and says how many skills it lost', async () => {
    const skills = Array.from({ length: 500 }, (_, n) => skill(`skill-${n}`, { description: 'x'.repeat(9000) }));
    const { get } = await registryWith([listing('huge', { name: '💶'.repeat(5000), skills })]);
    const { body, text } = await get(detailPath('huge'));
    expect(text.length).toBeLessThan(300_000);
    expect(body.name.isWellFormed()).toBe(true);
    expect(body.skills.length + body.omittedSkills).toBe(500);
  });

  test('a schema that is broken, or that the SDKs would read differently, is left out', async () => {
    const { body } = await (await registryWith(awkwardAgents())).get(detailPath('größe-💶'));
    expect(body.skills.filter((each) => each.inputSchema).map(({ id }) => id)).toEqual(['convert', 'deep-schema']);
  });

  test('an id that no URL can hold is left out', async () => {
    const { ids } = await registryWith(['..', 'x'.repeat(300), 'fine'].map((id) => listing(id)));
    expect(await ids('')).toEqual(['fine']);
  });
});
