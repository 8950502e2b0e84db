/** Amounts are decimal strings in `currency`. */
export interface Spending {
  currency: string;
  perRequest?: string;
  /** In a UTC day. */
  perDay?: string;
  payees?: string[];
}

/** What a key or a token may do, in the form of `scopes` in `schemas/config.schema.json`. */
export interface Scopes {
  /** The party of a call that names none. Unless it is in `readAs`, the caller may act as it. */
  party: string;
  actAs?: string[];
  readAs?: string[];
  /** Without it, only the default network. */
  networks?: string[];
  /** Each as OWNER/AGENT_ID. Without it, any agent. */
  agents?: string[];
  skills?: string[];
  tier?: string;
  requireMandate?: boolean;
  spending?: Spending;
}

/** Who makes one call, once it has been admitted. */
export interface Caller {
  /** The key's id, which a rotation keeps, or `oidc:` and the token's subject. */
  id: string;
  subject: string;
  /** The party of this call. */
  party: string;
  network: string;
  scopes: Scopes;
  /** Fires when the credential is revoked or expires. */
  ended(): AbortSignal;
}

export const mayActAs = ({ party: own, actAs = [], readAs = [] }: Scopes, party: string): boolean =>
  actAs.includes(party) || (party === own && !readAs.includes(party));

export const mayReadAs = (scopes: Scopes, party: string): boolean =>
  mayActAs(scopes, party) || (scopes.readAs?.includes(party) ?? false);

/** The tasks that a caller may see and change, in the gateway's terms. */
export const taskScopeOf = ({ party, scopes: { agents, skills } }: Caller) => ({ consumer: party, agents, skills });
