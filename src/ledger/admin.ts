/** The participant's own administration. Rights and identity providers have Canton's names. */

export interface PartyDetails {
  party: string;
  /** This participant hosts it. */
  isLocal: boolean;
  displayName?: string;
}

export interface NewParty {
  hint: string;
  displayName?: string;
  /** This user may then act as the party. */
  userId?: string;
  /** Needed where the participant is connected to several. */
  synchronizerId?: string;
  identityProviderId?: string;
}

export interface Right {
  /** Such as `CanActAs` or `ParticipantAdmin`. */
  kind: string;
  party?: string;
}

export interface RightsChange {
  rights: Right[];
  /** The user's, unless that is the default one. */
  identityProviderId?: string;
}

export interface IdentityProvider {
  id: string;
  issuer: string;
  jwksUrl: string;
  /** Empty where any will do. */
  audience: string;
  isDeactivated: boolean;
}

export interface LedgerAdmin {
  parties(page: { pageSize: number; pageToken?: string }): Promise<{ parties: PartyDetails[]; nextPageToken: string }>;
  /** Fails if the hint is taken. */
  allocateParty(party: NewParty): Promise<PartyDetails>;
  rights(userId: string): Promise<Right[]>;
  /** Resolves to the rights that the user lacked. */
  grant(userId: string, change: RightsChange): Promise<Right[]>;
  /** Resolves to the rights that the user had. */
  revoke(userId: string, change: RightsChange): Promise<Right[]>;
  identityProviders(): Promise<IdentityProvider[]>;
  createIdentityProvider(provider: IdentityProvider): Promise<IdentityProvider>;
  updateIdentityProvider(id: string, change: Partial<Omit<IdentityProvider, 'id'>>): Promise<IdentityProvider>;
  deleteIdentityProvider(id: string): Promise<void>;
}
