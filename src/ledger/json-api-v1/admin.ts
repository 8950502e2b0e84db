/** The part of a participant's administration that JSON API v1 has. */
import type { PartyInfo, UserRight } from '@daml/ledger';
import type { LedgerAdmin, PartyDetails, Right, RightsChange } from '../admin.js';
import type { Client } from './client.js';
import { unsupported } from './reading.js';

const KINDS = ['CanActAs', 'CanReadAs', 'ParticipantAdmin'];

const detailsOf = ({ identifier: party, isLocal, displayName }: PartyInfo): PartyDetails => ({
  party,
  isLocal,
  displayName,
});

const rightOf = ({ type: kind, ...party }: UserRight): Right => ({ kind, ...party });

function userRightsOf({ rights, identityProviderId }: RightsChange): UserRight[] {
  if (identityProviderId) throw unsupported('name an identity provider');
  return rights.map(({ kind, party }) => {
    if (!KINDS.includes(kind)) throw unsupported(`grant or revoke ${kind}`);
    return { type: kind, party } as UserRight;
  });
}

/** With no `userId`, the caller's own. The library would fail on a kind of right that is newer than it. */
export const rightsOf = async (client: Client, userId?: string): Promise<Right[]> =>
  (await client.call<UserRight[]>('v1/user/rights', userId ? { userId } : undefined)).map(rightOf);

export const allParties = async (client: Client): Promise<PartyDetails[]> =>
  (await (await client.library()).listKnownParties()).map(detailsOf);

export function createAdmin(client: Client): LedgerAdmin {
  const change = (method: 'grantUserRights' | 'revokeUserRights') => async (userId: string, asked: RightsChange) =>
    (await (await client.library())[method](userId, userRightsOf(asked))).map(rightOf);
  const grant = change('grantUserRights');
  const noProviders = () => Promise.reject(unsupported('manage identity providers'));

  return {
    async parties({ pageSize, pageToken = '' }) {
      const rest = (await allParties(client)).filter(({ party }) => party > pageToken);
      const parties = rest.sort((a, b) => (a.party < b.party ? -1 : 1)).slice(0, pageSize);
      return { parties, nextPageToken: rest.length > pageSize ? (parties.at(-1)?.party ?? '') : '' };
    },
    async allocateParty({ hint, displayName, userId, synchronizerId, identityProviderId }) {
      if (synchronizerId || identityProviderId) throw unsupported('name a synchronizer or an identity provider');
      const details = detailsOf(await (await client.library()).allocateParty({ identifierHint: hint, displayName }));
      if (userId) await grant(userId, { rights: [{ kind: 'CanActAs', party: details.party }] });
      return details;
    },
    rights: (userId) => rightsOf(client, userId),
    grant,
    revoke: change('revokeUserRights'),
    identityProviders: noProviders,
    createIdentityProvider: noProviders,
    updateIdentityProvider: noProviders,
    deleteIdentityProvider: noProviders,
  };
}
