/** The ledger user's rights, against what the configured parties need. */
import { mayActAs, type Scopes } from '../../access/scopes.js';
import type { Right } from '../../ledger/admin.js';
import type { Synchronizer } from '../../ledger/json-api/inspector.js';
import type { AgentConfig, Config } from '../config.js';
import { fail, ok, type Verdict } from './findings.js';

export interface Need {
  party: string;
  acts: boolean;
  /** The setting that names the party. */
  source: string;
  /** Its key serves several networks, so the party may belong to another. */
  isDoubtful?: boolean;
}

export interface User {
  id: string;
  rights: Right[];
}

/** `whole` has every network, and `config` is one of them. Of a party's needs, the strongest is kept. */
export function needsOf(whole: Config, config: Config, agents: Map<string, AgentConfig>): Need[] {
  const { ledger, registry, gateway, worker, auditor, anonymousParty } = config;
  const needs: Need[] = [];
  const add = (parties: unknown, source: string, acts: boolean, isDoubtful = false) => {
    for (const party of [parties ?? []].flat()) needs.push({ party: String(party), acts, source, isDoubtful });
  };
  function addScopes(scopes: Scopes, source: string): void {
    const { party, actAs = [], readAs = [], networks = [whole.ledger.network] } = scopes;
    if (!networks.includes(ledger.network)) return;
    for (const each of [party, ...actAs, ...readAs]) {
      add(each, source, Boolean(gateway) && mayActAs(scopes, each), networks.length > 1);
    }
  }
  for (const [index, key] of whole.apiKeys.entries()) addScopes(key, `apiKeys.${index}`);
  for (const [index, rule] of (whole.oidc?.rules ?? []).entries()) addScopes(rule, `oidc.rules.${index}`);
  add(anonymousParty, 'anonymousParty', Boolean(gateway));
  add(registry?.parties, 'registry.parties', false);
  add(auditor?.parties, 'auditor.parties', false);
  add(worker?.owner, 'worker.owner', true);
  for (const [agentId, { party }] of agents) add(party, `the agent ${agentId}`, true);

  const strength = ({ acts, isDoubtful }: Need) => (isDoubtful ? 0 : 2) + (acts ? 1 : 0);
  const strongest = new Map<string, Need>();
  for (const need of needs) {
    const known = strongest.get(need.party);
    if (!known || strength(need) > strength(known)) strongest.set(need.party, need);
  }
  return [...strongest.values()];
}

export const mayRead = ({ rights }: User, party: string): boolean =>
  rights.some(
    (right) => right.kind === 'CanReadAsAnyParty' || (right.party === party && /^Can(Act|Read)As$/.test(right.kind)),
  );

const mayAct = ({ rights }: User, party: string) =>
  rights.some((right) => right.party === party && right.kind === 'CanActAs');

/** There is no `user` where the participant has no authentication, and no `hosts` where it cannot tell. */
export async function checkNeed(need: Need, user?: User, hosts?: () => Promise<Synchronizer[]>): Promise<Verdict> {
  const { party, acts, source } = need;
  const [verb, right, option] = acts ? ['act', 'CanActAs', '--act-as'] : ['read', 'CanReadAs', '--read-as'];
  if (user && !(acts ? mayAct : mayRead)(user, party)) {
    return fail(
      `The user "${user.id}" may not ${verb} as this party, which ${source} needs.`,
      `Have the participant's administrator grant it ${right}, or run: canton-a2a ledger rights grant '${user.id}' ${option} '${party}'`,
    );
  }
  const synchronizers = await hosts?.();
  if (synchronizers?.length === 0) {
    return fail(
      'The participant hosts this party on no connected synchronizer.',
      `Check the id in ${source}, with its part after "::", or allocate the party on this participant.`,
    );
  }
  if (acts && synchronizers?.every(({ permission }) => permission !== 'PARTICIPANT_PERMISSION_SUBMISSION')) {
    return fail(
      `The participant hosts this party, but may not submit for it, which ${source} needs.`,
      'Give the participant the Submission permission for the party, or use the participant that has it.',
    );
  }
  return ok(`Can ${verb} as it, for ${source}.`);
}
