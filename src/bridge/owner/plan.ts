/** The commands that bring an agent's contracts in line with a revision. */
import { randomUUID } from 'node:crypto';
import type { Command, TypeId } from '../../ledger/ledger.js';
import { CantonA2AError } from '../../util/errors.js';
import { canonicalJson, type JsonObject } from '../../util/json.js';
import type { Capabilities } from '../capabilities.js';
import type { PublicListing, Role } from '../directory.js';
import { type Quota, Types } from '../model.js';
import { NEW_AGENT, type Revision, revised, type Settings } from './revision.js';

/** One agent's active contracts, oldest first. */
export interface Holdings {
  roles: Role[];
  listings: PublicListing[];
  quotas: (Quota & { contractId: string })[];
}

export interface Identity {
  owner: string;
  agent: string;
  agentId: string;
}

export const exercise = (
  template: TypeId,
  { contractId }: { contractId: string },
  choice: string,
  argument: JsonObject = {},
): Command => ({
  kind: 'exercise',
  template,
  contractId,
  choice,
  argument,
});

export const settingsOf = (role: Role | undefined): Settings =>
  role
    ? {
        endpoint: role.endpoint,
        terms: role.terms,
        offer: role.offer ?? NEW_AGENT.offer,
        auditObservers: role.auditObservers,
      }
    : NEW_AGENT;

/** Leaves a role and its quotas. Requests that are open stay open. */
export const retirement = (role: Role, { quotas }: Holdings): Command[] => [
  exercise(Types.role, role, 'AgentRoleContract_Archive'),
  ...quotas
    .filter(({ consumer, quotaId }) =>
      role.grants?.some((grant) => grant.consumer === consumer && grant.quotaId === quotaId),
    )
    .map((quota) => exercise(Types.quota, quota, 'Archive')),
];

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
    return [exercise(Types.role, role, 'AgentRoleContract_UpdateEndpoint', { newEndpoint: endpoint })];
  }
  if (newObserver) return [exercise(Types.role, role, 'AgentRoleContract_AddObserver', { newObserver })];
  return partyToRemove ? [exercise(Types.role, role, 'AgentRoleContract_RemoveObserver', { partyToRemove })] : [];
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

  function newRole(consumer: string | undefined, settings: Settings): Command[] {
    const grants = consumer ? [{ consumer, quotaId: randomUUID() }] : [];
    const quotas = grants.map((grant) => ({ ...grant, owner, day: null, used: '0' }));
    return [
      { kind: 'create', template: Types.agentRole, payload: { ...identity, ...settings, grants } },
      ...quotas.map((payload): Command => ({ kind: 'create', template: Types.quota, payload })),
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
        if (partyToRemove) return exercise(Types.role, role, 'AgentRoleContract_RemoveObserver', { partyToRemove });
        if ((change.only && !role.observers.includes(change.only)) || !isChanged(settingsOf(role))) return [];
        const { endpoint: newEndpoint, terms: newTerms, offer: newOffer, auditObservers } = after(settingsOf(role));
        return exercise(Types.agentRole, role, 'AgentRole_Revise', {
          newEndpoint,
          newTerms,
          newOffer,
          newAuditObservers: auditObservers,
        });
      }),
      ...joining.flatMap((consumer) => newRole(consumer, usual)),
      ...(base ? [] : newRole(undefined, usual)),
    ];
  }

  function listingCommands(): Command[] {
    const [listed] = listings;
    const wanted = change.listing === undefined ? listed : change.listing;
    const removal = listings.map((listing) => exercise(Types.listing, listing, 'Archive'));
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
