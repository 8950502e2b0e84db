/** A provider's parties on one participant and two consumers on the other, with what each can do and see. */
import { Types } from '../../src/bridge/model.js';
import { serviceEventsOf, serviceQuery } from '../../src/bridge/service-events.js';
import type { Command, Ledger, Query, Update } from '../../src/ledger/ledger.js';
import { type TestLedger, type TestParticipant, unique } from '../support/ledger.js';
import { offerRole, requestMany, roleQuery } from './commands.js';

export type Actor = Awaited<ReturnType<typeof createActor>>;
export type World = Awaited<ReturnType<typeof createWorld>>;

export async function history(ledger: Ledger, query: Query, after: number, until: number) {
  const updates: Update[] = [];
  for await (const run of ledger.updates(query, { after, until })) updates.push(...run);
  return updates.filter((update) => update.updateId);
}

/** Follows the live stream until an update fits. */
export async function firstUpdate(ledger: Ledger, query: Query, after: number, fits: (update: Update) => unknown) {
  for await (const run of ledger.updates(query, { after }, AbortSignal.timeout(50_000))) {
    const found = run.find(fits);
    if (found) return found;
  }
  throw new Error('The stream ended.');
}

export async function createActor(participant: TestParticipant, name: string) {
  const { party, userId, ledger } = await participant.createActor(name);
  const start = await ledger.end();
  const everything = { party, interfaces: [], templates: [] };
  const submit = (commands: Command[], commandId = unique('command')) =>
    ledger.submit({ commandId, actAs: party, commands });

  /** The transaction, as this party sees it. Another participant may commit it later, at another offset. */
  const sight = ({ updateId }: Update, query: Query = serviceQuery(party)) =>
    firstUpdate(ledger, query, start, (update) => update.updateId === updateId);

  return {
    party,
    userId,
    ledger,
    start,
    submit,
    sight,
    steps: async (update: Update) => serviceEventsOf((await sight(update)).events),
    active: async (query: Query = everything) => ledger.snapshot(query, await ledger.end()),
    /** Submits, and resolves to the transaction as the submitter sees it. */
    async commit(...commands: Command[]) {
      const offset = await submit(commands);
      const [update] = await history(ledger, { ...everything, choices: true }, offset - 1, offset);
      if (!update) throw new Error(`No transaction at offset ${offset}.`);
      const created = update.events.flatMap((event) => (event.kind === 'created' ? event.contract : []));
      return { ...update, created, ids: created.map((contract) => contract.contractId) };
    },
  };
}

export async function createWorld({ provider, consumer }: TestLedger) {
  const [owner, agent, auditor, alice, bob] = await Promise.all([
    createActor(provider, 'owner'),
    createActor(provider, 'agent'),
    createActor(provider, 'auditor'),
    createActor(consumer, 'alice'),
    createActor(consumer, 'bob'),
  ]);
  const cast = {
    owner: owner.party,
    agent: agent.party,
    consumers: [alice.party, bob.party],
    auditObservers: [auditor.party],
  };

  /** A new role that both consumers may call. */
  async function openRole(changes = {}) {
    const agentId = unique('teller');
    const offered = await owner.commit(...offerRole(agentId, cast, changes));
    await alice.sight(offered, roleQuery(alice.party));
    const [id, ...first] = offered.ids;
    const quotas = new Map([alice, bob].map((caller, index) => [caller, first[index]]));
    const command = (caller: Actor, ...orders: object[]) => requestMany(id, caller.party, quotas.get(caller), orders);

    /** Resolves once the agent can see the requests. */
    async function place(caller: Actor, ...orders: object[]) {
      const placed = await caller.commit(command(caller, ...orders));
      quotas.set(caller, placed.created.find(({ template }) => template === Types.quota).contractId);
      await agent.sight(placed);
      return { ...placed, requests: placed.ids.slice(1) };
    }
    return { id, agentId, offered, quotas, command, place };
  }

  return { owner, agent, auditor, alice, bob, cast, openRole };
}
