/** The commands that bring an agent's contracts in line with a revision. */

import { randomUUID } from 'node:crypto';
import type { Command } from '../../ledger/ledger.js';
import { exercise } from '../../ledger/shorthand.js';
import { CantonA2AError } from '../../util/errors.js';
import { canonicalJson } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import type { PublicListing, Role } from '../directory.js';
import { FeeTypes, paidIn, quotaIdOf } from '../fees/terms.js';
import { type Quota, Types } from '../model.js';
import { NEW_AGENT, type Revision, revised, type Settings } from './revision.js';

/** One agent's active contracts, oldest first. */
export interface Holdings {
  roles: Role[];
  listings: PublicListing[];
  quotas: (Quota & { contractId: string })[];
  /** The consumers that have a fee desk. It is read only where a fee may be paid. */
  desks?: string[];
}

export interface Identity {
  owner: string;
  agent: string;
  agentId: string;
}

export const settingsOf = (role: Role | undefined): Settings =>
  role
    ? {
        endpoint: role.endpoint,
        terms: role.terms,
        offer: role.offer ?? NEW_AGENT.offer,
        auditObservers: role.auditObservers,
      }
    : NEW_AGENT;

const quotasOf = ({ grants = [] }: Role, { quotas }: Holdings, isPaid: boolean) =>
  grants.flatMap((grant) =>
    quotas
      .filter(({ consumer, quotaId }) => consumer === grant.consumer && quotaId === quotaIdOf(grant, isPaid))
      .map((quota) => ({ grant, quota })),
  );

/** Leaves a role and its quotas. Requests that are open stay open. */
export const retirement = (role: Role, holdings: Holdings): Command[] => [
  exercise(Types.role, role.contractId, 'AgentRoleContract_Archive'),
  ...[false, true]
    .flatMap((isPaid) => quotasOf(role, holdings, isPaid))
    .map(({ quota }) => exercise(Types.quota, quota.contractId, 'Archive')),
];

/** A quota's id decides whether its consumer can call without funding. The day's count is carried over. */
const quotaChanges = (role: Role, holdings: Holdings, isPaid: boolean): Command[] =>
  quotasOf(role, holdings, !isPaid).flatMap(({ grant, quota: { contractId, day = null, ...quota } }) => [
    exercise(Types.quota, contractId, 'Archive'),
    { kind: 'create', template: Types.quota, payload: { ...quota, day, quotaId: quotaIdOf(grant, isPaid) } },
  ]);

/** For commands that commit one by one: wherever they stop, no role lacks its quota and no listing is lost. */
export function inSafeOrder(commands: Command[]): Command[] {
  const rankOf = (command: Command) =>
    command.kind === 'create' ? Number(command.template !== Types.quota) : command.choice === 'Archive' ? 2 : 1;
  return commands.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** The next step for a role of another package, which has only the standard's choices, and each replaces it. */
function standardStep(
  role: Role,
  { endpoint, addConsumers, removeConsumers, listing: _listing, ...rest }: Revision,
): Command[] {
  const other = Object.entries(rest).find(([, value]) => value !== undefined)?.[0];
  if (other) throw new CantonA2AError('invalid', `${role.template} has no standard choice that changes ${other}.`);
  const newObserver = addConsumers?.find((party) => !role.observers.includes(party));
  const partyToRemove = removeConsumers?.find((party) => role.observers.includes(party));
  if (endpoint && endpoint !== role.endpoint) {
    return [exercise(Types.role, role.contractId, 'AgentRoleContract_UpdateEndpoint', { newEndpoint: endpoint })];
  }
  if (newObserver) return [exercise(Types.role, role.contractId, 'AgentRoleContract_AddObserver', { newObserver })];
  return partyToRemove
    ? [exercise(Types.role, role.contractId, 'AgentRoleContract_RemoveObserver', { partyToRemove })]
    : [];
}

/** Empty once nothing is left to do. A command cannot use another's result, so some revisions take a second round. */
export function plan(identity: Identity, holdings: Holdings, change: Revision, capabilities: Capabilities): Command[] {
  const { roles, listings } = holdings;
  const { owner, agentId } = identity;
  const after = (before: Settings, by = change) => revised(before, by, capabilities);
  const isChanged = (before: Settings, by = change) =>
    canonicalJson(after(before, by)) !== canonicalJson(after(before, {}));

  // Each consumer has a role of its own, so that none learns of another. One with no consumer keeps the usual terms.
  const base = roles.find((role) => role.observers.length === 0);
  const usual = after(settingsOf(base ?? roles[0]), change.only ? {} : change);

  const desks = new Set(holdings.desks);
  const newDesks = (consumers: string[], settings: Settings): Command[] =>
    consumers
      .filter((consumer) => paidIn(settings) && !desks.has(consumer) && desks.add(consumer))
      .map((consumer) => ({ kind: 'create', template: FeeTypes.desk, payload: { owner, consumer } }));

  function newRole(consumer: string | undefined, settings: Settings): Command[] {
    const grants = consumer ? [{ consumer, quotaId: randomUUID() }] : [];
    const quotas = grants.map((grant) => ({
      ...grant,
      quotaId: quotaIdOf(grant, Boolean(paidIn(settings))),
      owner,
      day: null,
      used: '0',
    }));
    return [
      { kind: 'create', template: Types.agentRole, payload: { ...identity, ...settings, grants } },
      ...quotas.map((payload): Command => ({ kind: 'create', template: Types.quota, payload })),
      ...newDesks(consumer ? [consumer] : [], settings),
    ];
  }

  function roleCommands(): Command[] {
    if (roles.some((role) => role.template !== Types.agentRole))
      return roles.flatMap((role) => standardStep(role, change));
    const isLeaving = (party: string) => change.removeConsumers?.includes(party) ?? false;
    const joining = [...new Set(change.addConsumers)].filter(
      (party) => !roles.some((role) => role.observers.includes(party)),
    );
    return [
      ...roles.flatMap((role) => {
        if (role.observers.length > 0 && role.observers.every(isLeaving)) return retirement(role, holdings);
        const partyToRemove = role.observers.find(isLeaving);
        if (partyToRemove)
          return exercise(Types.role, role.contractId, 'AgentRoleContract_RemoveObserver', { partyToRemove });
        if (change.only && !role.observers.includes(change.only)) return [];
        const settings = after(settingsOf(role));
        const funding = [
          ...quotaChanges(role, holdings, Boolean(paidIn(settings))),
          ...newDesks(role.observers, settings),
        ];
        if (!isChanged(settingsOf(role))) return funding;
        const { endpoint: newEndpoint, terms: newTerms, offer: newOffer, auditObservers: newAuditObservers } = settings;
        const revision = { newEndpoint, newTerms, newOffer, newAuditObservers };
        return [exercise(Types.agentRole, role.contractId, 'AgentRole_Revise', revision), ...funding];
      }),
      ...joining.flatMap((consumer) => newRole(consumer, usual)),
      ...(base ? [] : newRole(undefined, usual)),
    ];
  }

  function listingCommands(): Command[] {
    const [listed] = listings;
    const wanted = change.listing === undefined ? listed : change.listing;
    const removal = listings.map((listing) => exercise(Types.listing, listing.contractId, 'Archive'));
    if (!wanted) return removal;
    const before = listed && { ...NEW_AGENT, terms: listed.terms, offer: listed.offer };
    const forAll = change.only ? {} : { ...change, endpoint: undefined, addAuditors: undefined };
    const { access, registries } = wanted;
    const isSame =
      before &&
      !isChanged(before, forAll) &&
      listed.access === access &&
      String(listed.registries) === String(registries);
    if (isSame) return [];
    const { terms, offer } = before ? after(before, forAll) : usual;
    return [
      ...removal,
      { kind: 'create', template: Types.listing, payload: { owner, agentId, terms, offer, access, registries } },
    ];
  }

  return [...roleCommands(), ...listingCommands()];
}
