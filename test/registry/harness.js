/** A registry on loopback. Tests run it from `src`, and the scripts and the benchmark from `dist`. */
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { pino } from 'pino';

const load = (path) => import(new URL(`../../${process.env.VITEST ? 'src' : 'dist'}/${path}.js`, import.meta.url).href);
const { access } = await load('access/access');
const { openDoor } = await load('access/door');
const { createPolicy } = await load('access/policy');
const { createFront } = await load('api/front');
const { createListener } = await load('api/app');
const { loadCapabilities } = await load('bridge/capabilities');
const { startDirectory } = await load('bridge/directory');
const { Types } = await load('bridge/model');
const { newSigningKey, startRegistry } = await load('registry/registry');
const { openStore } = await load('store/sqlite');

export const keyFor = (party) => `key-of-${party}`;

/** `options` go to `startRegistry`. A `store` that is given stays open. */
export async function serveRegistry({ ledger, parties, listedAt, store: given, routers = [], ...options }) {
  const log = pino({ level: 'error' });
  const store = given ?? (await openStore(':memory:'));
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const directory = await startDirectory({ parties: [listedAt, ...parties], ledger, store, log });
  const registry = await startRegistry({
    ...{ directory, store, ledger, log, parties },
    capabilities: loadCapabilities(),
    access,
    network: 'testnet',
    publicUrl: url,
    gatewayUrl: url,
    signingKeys: [newSigningKey()],
    ...options,
  });
  const network = options.network ?? 'testnet';
  const apiKeys = parties.map((party) => ({ party, key: keyFor(party), tier: 'test' }));
  const door = await openDoor({ policy: createPolicy([network], { test: { perMinute: 1e9 } }), apiKeys, store, log });
  const listener = createListener({ hot: [registry.serveCard], routers: [registry.router, ...routers] }, log);
  server.on('request', createFront(door, new Map([[network, { listener, welcome() {} }]]), log));
  const feeds = [...directory.feeds.values(), ...registry.feeds.values()];
  return {
    url,
    registry,
    /** Resolves when the registry holds everything that the ledger does. */
    sync: () => Promise.all(feeds.map((feed) => feed.sync())),
    async close() {
      server.close();
      server.closeAllConnections();
      await directory.stop();
      await registry.stop();
      await door.close();
      if (!given) await store.close();
    },
  };
}

/** A ledger that shows whatever contracts it is given, so it can play other people's templates. */
export function scriptedLedger() {
  const history = [];
  const commits = new EventEmitter().setMaxListeners(0);
  let [made, pruned] = [0, 0];

  const sees = ({ party, templates, interfaces }, { template, views, signatories, observers }) =>
    (signatories.includes(party) || observers.includes(party)) &&
    (templates.includes(template) || interfaces.some((id) => id in views));

  function commit(events) {
    history.push({ offset: history.length + 1, events });
    commits.emit('commit');
    return events.flatMap((event) => (event.kind === 'created' ? event.contract : []));
  }

  const created = (draft, predecessor) => ({
    kind: 'created',
    predecessor,
    contract: {
      ...{ packageId: 'package-1', synchronizerId: 'sync::1220', createdAt: '2026-03-01T10:00:00.123456Z' },
      ...{ payload: {}, views: {}, ...draft, contractId: `contract-${++made}`, offset: history.length + 1 },
    },
  });
  const archived = (contract, how) => {
    const { contractId, template } = contract;
    return { kind: 'archived', contractId, template, contract, ...how };
  };

  return {
    create: (...drafts) => commit(drafts.map((draft) => created(draft))),
    /** A consuming choice. `how` is its `choice` and `argument`. */
    replace: (old, draft, how) => commit([archived(old, how), created(draft, old.contractId)])[0],
    archive: (old, how) => commit([archived(old, how)]),
    prune() {
      pruned = history.length;
    },

    end: async () => history.length,
    prunedUpTo: async () => pruned,
    async snapshot(query, offset) {
      const active = new Set();
      for (const { kind, contract } of history.slice(0, offset).flatMap(({ events }) => events)) {
        active[kind === 'created' ? 'add' : 'delete'](contract);
      }
      return [...active].filter((contract) => sees(query, contract));
    },
    async *updates(query, { after, until = Number.POSITIVE_INFINITY }, signal) {
      for (let offset = after; offset < until; offset++) {
        if (offset === history.length) await once(commits, 'commit', { signal });
        yield [{ offset: offset + 1, events: history[offset].events.filter(({ contract }) => sees(query, contract)) }];
      }
    },
  };
}

export const [BANK, ALICE, BOB, AUDITOR, REGISTRY] = ['bank', 'alice', 'bob', 'auditor', 'registry'].map(
  (name) => `${name}::1220${name.length}f`,
);
export const ENDPOINT = 'http://upstream.invalid/secret-endpoint';

export const skill = (id, fields) => ({
  ...{ id, name: id, description: '', tags: [], examples: [], inputModes: [], outputModes: [] },
  ...fields,
});

/** The terms and the offer of an agent, as the ledger takes them. */
export function offerOf({ terms, capabilities, capCurrency, latencyTargetMs, ...profile } = {}) {
  const { name = '', description = '', version = '1.0.0', skills = [] } = profile;
  return {
    terms: { maxRequestsPerDay: '100', feeCurrency: 'USD', feePerRequest: '0.0000000000', ...terms },
    offer: {
      profile: { name, description, version, inputModes: [], outputModes: [], skills },
      capabilities: capabilities ?? [skills.length > 0 ? 'exchange' : 'pricing'],
      ...{ capCurrency, latencyTargetMs, meta: {} },
    },
  };
}

export function listing(agentId, { owner = BANK, contract, ...fields } = {}) {
  const payload = { owner, agentId, ...offerOf(fields), access: 'Write to the desk.', registries: [REGISTRY] };
  return { template: Types.listing, payload, signatories: [owner], observers: [REGISTRY], ...contract };
}

/** With `foreign`, a role of someone else's template that implements only the standard's interface. */
export function role(agentId, consumers, { owner = BANK, foreign, contract, ...fields } = {}) {
  const { terms, offer } = offerOf(fields);
  const parties = { owner, agent: `${agentId}-agent::1220`, observers: consumers, auditObservers: [AUDITOR] };
  const views = { [Types.role]: { ...parties, agentId, endpoint: ENDPOINT, terms } };
  return {
    template: foreign ? 'nav:Nav:NavRole' : Types.agentRole,
    payload: { grants: consumers.map((consumer) => ({ consumer, quotaId: agentId })) },
    views: foreign ? views : { ...views, [Types.offeredRole]: offer },
    signatories: [owner],
    observers: [...consumers, AUDITOR],
    ...contract,
  };
}

/** Text and schemas on which two readers of a card, or a URL and a URN, are most likely to disagree. */
export const awkwardAgents = () => [
  listing('settlement', { capabilities: ['settlement', 'compliance', 'pricing'] }),
  listing('no manifest/100%?', { capabilities: ['nav'] }),
  listing('größe-💶', {
    name: 'Größe </script> 💶 \u2028 "quoted" \\ \u007f',
    description: '為替レート\n\ttabs',
    skills: [
      skill('convert', {
        tags: ['FX', 'Währung'],
        examples: ['Convert 10 EUR', 'What is a yen worth?'],
        inputSchema:
          '{"type":"object","required":[],"properties":{"€":{"minimum":1e15,"multipleOf":1e-7,"default":0},' +
          '"💶":{"enum":[null,"",false,1.5,-0,100]},"\\uffff":{},"10":{"const":9007199254740991},"9":true}}',
      }),
      skill('bare'),
      skill('inexact-schema', { inputSchema: '{"maximum":9223372036854775807}' }),
      skill('broken-schema', { inputSchema: '{"type":' }),
      skill('deep-schema', { inputSchema: `${'{"a":'.repeat(24)}1${'}'.repeat(24)}` }),
      skill('too-deep-schema', { inputSchema: `${'{"a":'.repeat(60)}1${'}'.repeat(60)}` }),
      skill('proto-schema', { inputSchema: '{"properties":{"__proto__":{"type":"string"}}}' }),
    ],
  }),
];

/** A registry over a new scripted ledger that holds these contracts. */
export async function serveScripted(drafts = [], { ledger = scriptedLedger(), ...options } = {}) {
  const contracts = ledger.create(...drafts);
  const served = await serveRegistry({ ledger, parties: [ALICE, BOB, AUDITOR], listedAt: REGISTRY, ...options });
  await served.sync();
  return { ...served, ledger, contracts };
}
