/** What an institution does as the owner of its agents. It keeps no store: each action reads the ledger afresh. */

import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { LedgerError } from '../../ledger/errors.js';
import type { Command, Contract, Ledger, TypeId } from '../../ledger/ledger.js';
import { exercise } from '../../ledger/shorthand.js';
import { submitUntilDecided } from '../../ledger/submit.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import { entryOf, ROLE_INTERFACES, type Role } from '../directory.js';
import { FeeTypes, INSTRUMENT_META } from '../fees/terms.js';
import { taskIdOf } from '../ids.js';
import { type Quota, Types } from '../model.js';
import { serviceEventOf } from '../service-events.js';
import { type Holdings, inSafeOrder, plan, retirement, settingsOf } from './plan.js';
import { type Revision, revised } from './revision.js';

interface OwnerOptions {
  party: string;
  capabilities: Capabilities;
  ledger: Ledger;
  log: Logger;
  /** The tokens that its worker can be paid in, each as `ADMIN/ID`. */
  instruments?: string[];
}

export type Owner = ReturnType<typeof createOwner>;

const PATIENCE_MS = 120_000;
/** For contracts that change under us: a quota does with every request. */
const MAX_CONFLICTS = 10;

export function createOwner({ party, capabilities, ledger, log, instruments = [] }: OwnerOptions) {
  const active = async (interfaces: TypeId[], templates: TypeId[] = []): Promise<Contract[]> =>
    ledger.snapshot({ party, interfaces, templates }, await ledger.end());

  async function holdings(agentId?: string): Promise<Holdings> {
    const contracts = await active(ROLE_INTERFACES, [Types.listing, Types.quota]);
    const entries = contracts
      .flatMap((contract) => entryOf(contract) ?? [])
      .filter((entry) => entry.owner === party && entry.agentId === (agentId ?? entry.agentId));
    const quotas = contracts
      .filter(({ template, payload }) => template === Types.quota && payload.owner === party)
      .map(({ contractId, payload }) => ({ ...(payload as unknown as Quota), contractId }));
    return {
      roles: entries.filter((entry) => entry.kind === 'role'),
      listings: entries.filter((entry) => entry.kind === 'listing'),
      quotas,
    };
  }

  /** A ledger needs the fee package only where a role names an instrument, or is about to. */
  async function withDesks(now: Holdings, { instrument }: Revision): Promise<Holdings> {
    if (!instrument && !now.roles.some(({ offer }) => offer?.meta[INSTRUMENT_META])) return now;
    const desks = await active([], [FeeTypes.desk]).catch((error) => {
      if (!(error instanceof LedgerError && error.ledgerCode?.includes('PACKAGE'))) throw error;
      throw new CantonA2AError(
        'conflict',
        'Paying fees needs the canton-a2a-fees DAR on the participant. See docs/fees.md.',
      );
    });
    return { ...now, desks: desks.flatMap(({ payload }) => (payload.owner === party ? String(payload.consumer) : [])) };
  }

  /** Resolves to false where a contract had been replaced, and the commands must be made again. */
  async function submit(all: Command[], mayRetry: boolean): Promise<boolean> {
    for (const commands of ledger.singleCommand ? inSafeOrder(all).map((command) => [command]) : [all]) {
      const submission = { commandId: randomUUID(), actAs: party, commands };
      const verdict = await submitUntilDecided(submission, { ledger, log, signal: AbortSignal.timeout(PATIENCE_MS) });
      if (verdict.committed) continue;
      if (mayRetry && verdict.error.kind === 'stale' && /CONTRACT/.test(verdict.error.ledgerCode ?? '')) return false;
      throw verdict.error;
    }
    return true;
  }

  async function converge(
    agentId: string,
    commandsFor: (now: Holdings, isFirst: boolean) => Command[] | Promise<Command[]>,
  ): Promise<Holdings> {
    for (let conflicts = 0, isFirst = true; ; isFirst = false) {
      const now = await holdings(agentId);
      const commands = await commandsFor(now, isFirst);
      if (commands.length === 0) return now;
      if (!(await submit(commands, conflicts < MAX_CONFLICTS))) conflicts++;
    }
  }

  const noAgent = (agentId: string) => new CantonA2AError('not-found', `${party} has no agent "${excerpt(agentId)}".`);

  /** `id` is a task's, or the contract's own. */
  async function end(kind: 'request' | 'record', id: string, choice: string, reason: string): Promise<string> {
    const interfaces = kind === 'request' ? [Types.request, Types.trackedRequest] : [Types.record, Types.trackedRecord];
    for (let conflicts = 0; ; conflicts++) {
      const contract = (await active(interfaces)).find((each) => {
        const event = serviceEventOf(each);
        const header = event && 'header' in event ? event.header : undefined;
        return each.contractId === id || (header?.owner === party && taskIdOf(header, header.ticket.requestId) === id);
      });
      if (!contract) throw new CantonA2AError('not-found', `${party} has no active ${kind} for ${excerpt(id, 200)}.`);
      const command = exercise(Types[kind], contract.contractId, choice, { party, reason });
      if (await submit([command], conflicts < MAX_CONFLICTS)) return contract.contractId;
    }
  }

  function check(change: Revision, role: Role | undefined): void {
    revised(settingsOf(role), change, capabilities);
    if (change.instrument && !instruments.includes(change.instrument)) {
      const problem = `${excerpt(change.instrument, 400)} is not among worker.fees.instruments`;
      throw new CantonA2AError('invalid', `${problem}, so the worker could not collect the fee.`);
    }
    const both =
      change.addConsumers?.find((each) => change.removeConsumers?.includes(each)) ??
      change.addAuditors?.find((each) => change.removeAuditors?.includes(each));
    if (both) throw new CantonA2AError('invalid', `${both} cannot be both added and removed.`);
  }

  return {
    holdings,
    /** Fails as `revise` would on a revision that cannot work, and changes nothing. */
    check,
    /** `newParty` is the party of an agent that has no role yet. */
    revise: (agentId: string, change: Revision, newParty?: string) =>
      converge(agentId, async (now, isFirst) => {
        const agent = now.roles[0]?.agent ?? newParty;
        if (!agent) throw noAgent(agentId);
        check(change, now.roles[0]);
        const named = [change.only ?? [], isFirst ? (change.removeConsumers ?? []) : []].flat();
        const stranger = named.find((each) => !now.roles.some((role) => role.observers.includes(each)));
        if (stranger) throw new CantonA2AError('not-found', `${stranger} is not a consumer of "${agentId}".`);
        return plan({ owner: party, agent, agentId }, await withDesks(now, change), change, capabilities);
      }),
    retire: (agentId: string) =>
      converge(agentId, (now, isFirst) => {
        if (isFirst && now.roles.length + now.listings.length === 0) throw noAgent(agentId);
        const listings = now.listings.map((listing) => exercise(Types.listing, listing.contractId, 'Archive'));
        return [...now.roles.flatMap((role) => retirement(role, now)), ...listings];
      }),
    cancel: (id: string, reason: string) => end('request', id, 'AgentRequest_Cancel', reason),
    dispute: (id: string, reason: string) => end('record', id, 'ServiceRecord_Dispute', reason),
  };
}
