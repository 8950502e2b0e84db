/** The token in daml/test-token, with its registry on loopback, and a wallet that acts beside the gateway. */
import { once } from 'node:events';
import express from 'express';
import { FeeTypes } from '../../src/bridge/fees/terms.js';
import { toDecimal, unitsOf } from '../../src/bridge/values.js';
import { unique } from '../support/ledger.js';

const COIN = 'canton-a2a-test-token:TestToken:Coin';
const RULES = 'canton-a2a-test-token:TestToken:Rules';
const ALLOCATION = 'canton-a2a-test-token:TestToken:CoinAllocation';

export const active = async ({ party, ledger }, templates, interfaces = []) =>
  ledger.snapshot({ party, interfaces, templates }, await ledger.end());

export const submit = ({ party, ledger }, command, disclosed = undefined) =>
  ledger.submit({ commandId: unique('test'), actAs: party, commands: [command], disclosed });

export async function startToken(participant) {
  const admin = await participant.createActor('token-admin');
  const instrument = { admin: admin.party, id: 'Test/Coin' };
  const secret = unique('registry');
  await submit(admin, { kind: 'create', template: RULES, payload: { admin: admin.party } });
  const [rules] = await active(admin, [RULES]);

  async function read(contractId) {
    const cumulative = [{ identifierFilter: { WildcardFilter: { value: { includeCreatedEventBlob: true } } } }];
    const eventFormat = { filtersByParty: { [admin.party]: { cumulative } }, verbose: true };
    const response = await fetch(`${participant.url}/v2/events/events-by-contract-id`, {
      method: 'POST',
      headers: { authorization: `Bearer ${await participant.token(admin.userId)}`, 'content-type': 'application/json' },
      body: JSON.stringify({ contractId, eventFormat }),
    });
    const { created, archived } = await response.json();
    if (!created || archived) return undefined;
    const { templateId, createdEventBlob, createArgument: debugPayload } = created.createdEvent;
    return { templateId, contractId, createdEventBlob, synchronizerId: created.synchronizerId, debugPayload };
  }

  const disclosedRules = await read(rules.contractId);
  const contextOf = (action, ...more) => ({
    choiceContextData: { values: { [action]: { tag: 'AV_ContractId', value: rules.contractId } } },
    disclosedContracts: [disclosedRules, ...more],
  });
  async function allocationContext(id, action) {
    const allocation = await read(id);
    const held = allocation && (await read(allocation.debugPayload.held));
    return held && contextOf(action, held);
  }

  /** `down` holds the actions that the registry now fails, and `failed` counts those calls. */
  const registry = { down: new Set(), failed: 0, factoryCalls: [] };
  const app = express().use(express.json());
  app.use((request, response, next) => {
    if (request.headers.authorization !== `Bearer ${secret}`) return response.status(401).json({ error: 'who?' });
    if (!registry.down.has(request.path.split('/').at(-1))) return next();
    registry.failed++;
    response.status(503).json({ error: 'down' });
  });
  app.post('/registry/allocation-instruction/v1/allocation-factory', (request, response) => {
    registry.factoryCalls.push(request.body.choiceArguments);
    response.json({ factoryId: rules.contractId, choiceContext: contextOf('allocate') });
  });
  app.post('/registry/allocations/v1/:id/choice-contexts/:action', async ({ params }, response) => {
    const context = await allocationContext(params.id, params.action);
    response.status(context ? 200 : 404).json(context ?? { error: 'no such allocation' });
  });
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');

  return {
    name: `${instrument.admin}/${instrument.id}`,
    settings: { ...instrument, registryUrl: `http://127.0.0.1:${server.address().port}`, token: secret },
    registry,
    mint: (owner, amount) =>
      submit(admin, { kind: 'create', template: COIN, payload: { instrument, owner, amount, locked: false } }),
    /** In the admin's books: what each of these parties can spend, and then what is locked. */
    async balances(...parties) {
      const coins = (await active(admin, [COIN])).map(({ payload }) => payload);
      const total = (fits) => coins.filter(fits).reduce((sum, { amount }) => sum + unitsOf(toDecimal(amount)), 0n);
      const free = parties.map((party) => total(({ owner, locked }) => owner === party && !locked));
      return [...free, total(({ locked }) => locked)];
    },
    allocations: () => active(admin, [ALLOCATION]),
    /** What a consumer's own wallet can do at any time. */
    async withdraw(consumer, contractId) {
      const { choiceContextData: context, disclosedContracts } = await allocationContext(contractId, 'withdraw');
      const argument = { extraArgs: { context, meta: { values: {} } } };
      const command = { kind: 'exercise', template: FeeTypes.allocation, contractId, choice: 'Allocation_Withdraw' };
      const disclosed = disclosedContracts.map(({ debugPayload: _, ...contract }) => contract);
      await submit(consumer, { ...command, argument }, disclosed);
    },
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}
