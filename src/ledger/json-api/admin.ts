/** The party, user and identity provider services of the JSON Ledger API v2. */
import type { IdentityProvider, LedgerAdmin, PartyDetails, Right, RightsChange } from '../admin.js';

export type AdminCall = <Reply>(
  path: string,
  options?: { method?: 'PATCH' | 'DELETE'; body?: object },
) => Promise<Reply>;

interface WireParty {
  party: string;
  isLocal?: boolean;
  localMetadata?: { annotations?: Record<string, string> } | null;
}

interface WireRight {
  kind: Record<string, { value?: { party?: string } }>;
}

type WireProvider = Omit<IdentityProvider, 'id'> & { identityProviderId: string };
type ProviderReply = { identityProviderConfig: WireProvider };

const decodeParty = ({ party, isLocal = false, localMetadata }: WireParty): PartyDetails => ({
  party,
  isLocal,
  displayName: localMetadata?.annotations?.displayName,
});

const decodeRights = (rights: WireRight[] = []): Right[] =>
  rights.flatMap((right) => Object.entries(right.kind).map(([kind, { value }]) => ({ kind, party: value?.party })));

function decodeProvider({ identityProviderId: id, issuer, jwksUrl, audience, isDeactivated }: WireProvider) {
  return { id, issuer, jwksUrl, audience: audience ?? '', isDeactivated: isDeactivated ?? false };
}

const rightsBody = (userId: string, { rights, identityProviderId }: RightsChange) => ({
  userId,
  rights: rights.map(({ kind, party }) => ({ kind: { [kind]: { value: { party } } } })),
  identityProviderId,
});

const rightsPath = (userId: string) => `/v2/users/${encodeURIComponent(userId)}/rights`;
const providerPath = (id: string) => `/v2/idps/${encodeURIComponent(id)}`;
const protobufName = (field: string) => field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

export function createAdmin(call: AdminCall): LedgerAdmin {
  return {
    async parties({ pageSize, pageToken }) {
      const query = new URLSearchParams({ pageSize: String(pageSize), ...(pageToken && { pageToken }) });
      const page = await call<{ partyDetails: WireParty[]; nextPageToken?: string }>(`/v2/parties?${query}`);
      return { parties: page.partyDetails.map(decodeParty), nextPageToken: page.nextPageToken ?? '' };
    },

    async allocateParty({ hint, displayName = hint, ...rest }) {
      const body = { partyIdHint: hint, localMetadata: { annotations: { displayName } }, ...rest };
      return decodeParty((await call<{ partyDetails: WireParty }>('/v2/parties', { body })).partyDetails);
    },

    rights: async (userId) => decodeRights((await call<{ rights?: WireRight[] }>(rightsPath(userId))).rights),

    async grant(userId, change) {
      const body = rightsBody(userId, change);
      const reply = await call<{ newlyGrantedRights?: WireRight[] }>(rightsPath(userId), { body });
      return decodeRights(reply.newlyGrantedRights);
    },

    async revoke(userId, change) {
      const body = rightsBody(userId, change);
      const reply = await call<{ newlyRevokedRights?: WireRight[] }>(rightsPath(userId), { method: 'PATCH', body });
      return decodeRights(reply.newlyRevokedRights);
    },

    identityProviders: async () =>
      (await call<{ identityProviderConfigs: WireProvider[] }>('/v2/idps')).identityProviderConfigs.map(decodeProvider),

    async createIdentityProvider({ id, ...rest }) {
      const body = { identityProviderConfig: { identityProviderId: id, ...rest } };
      return decodeProvider((await call<ProviderReply>('/v2/idps', { body })).identityProviderConfig);
    },

    async updateIdentityProvider(id, change) {
      const body = {
        // These two must be present, and count only where the mask names them.
        identityProviderConfig: { identityProviderId: id, issuer: '', jwksUrl: '', ...change },
        updateMask: { paths: Object.keys(change).map(protobufName), unknownFields: { fields: {} } },
      };
      const reply = await call<ProviderReply>(providerPath(id), { method: 'PATCH', body });
      return decodeProvider(reply.identityProviderConfig);
    },

    async deleteIdentityProvider(id) {
      await call(providerPath(id), { method: 'DELETE' });
    },
  };
}
