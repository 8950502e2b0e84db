/** The names and JSON shapes of the Daml model in `daml/`. The ledger omits a trailing `None`, and sends others as null. */

const standard = 'canton-a2a-interfaces:Cantor8.AgentService';
const companions = 'canton-a2a-interfaces:CantonA2A';
const templates = 'canton-a2a-capabilities:CantonA2A';

export const Types = {
  role: `${standard}.AgentRoleContract:AgentRoleContract`,
  request: `${standard}.ServiceRequest:AgentRequest`,
  record: `${standard}.ServiceRecord:ServiceRecord`,
  dispute: 'canton-a2a-dispute:Cantor8.AgentService.DisputeRecord:DisputeRecord',
  offeredRole: `${companions}.Offer:OfferedRole`,
  trackedRequest: `${companions}.Tracking:TrackedRequest`,
  trackedRecord: `${companions}.Tracking:TrackedRecord`,
  agentRole: `${templates}.Role:AgentRole`,
  quota: `${templates}.Quota:Quota`,
  listing: `${templates}.Listing:PublicListing`,
  note: `${templates}.Note:RequestNote`,
  delivery: `${templates}.Delivery:Delivery`,
  exchangeRequest: `${templates}.Exchange:ExchangeRequest`,
} as const;

/** The id of the general capability, which carries any A2A exchange. */
export const EXCHANGE = 'exchange';

/** In an offer's `meta` it says that requests need an AP2 mandate, and in a ticket's it holds the mandate's hash. */
export const MANDATE_META = 'ap2.mandate';

type Optional<T> = T | null | undefined;

export type Outcome = 'Success' | 'Partial' | 'Failure';

export interface Metrics {
  latencyMs?: Optional<string>;
  accuracyPct?: Optional<string>;
  slaConformance: boolean;
}

export interface Terms {
  maxRequestsPerDay: string;
  maxAmountPerRequest?: Optional<string>;
  feeCurrency: string;
  feePerRequest: string;
}

export interface Skill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
  inputModes: string[];
  outputModes: string[];
  /** JSON Schema, as text. */
  inputSchema?: Optional<string>;
}

export interface Profile {
  name: string;
  description: string;
  version: string;
  inputModes: string[];
  outputModes: string[];
  skills: Skill[];
}

export interface Offer {
  profile: Profile;
  capabilities: string[];
  capCurrency?: Optional<string>;
  latencyTargetMs?: Optional<string>;
  meta: Record<string, string>;
}

export interface RoleView {
  owner: string;
  agent: string;
  agentId: string;
  endpoint: string;
  terms: Terms;
  observers: string[];
  auditObservers: string[];
}

export interface Grant {
  consumer: string;
  quotaId: string;
}

export interface Quota extends Grant {
  owner: string;
  day?: Optional<string>;
  used: string;
}

export interface Listing {
  owner: string;
  agentId: string;
  terms: Terms;
  offer: Offer;
  access: string;
  registries: string[];
}

export interface Ticket {
  requestId: string;
  traceId: string;
  contextId?: Optional<string>;
  messageId?: Optional<string>;
  deadline?: Optional<string>;
  meta: Record<string, string>;
}

export interface Header {
  owner: string;
  agent: string;
  consumer: string;
  auditObservers: string[];
  agentId: string;
  capability: string;
  ticket: Ticket;
  inputHash: string;
  latencyTargetMs?: Optional<string>;
  feeCurrency: string;
  feePerRequest: string;
}

export interface RequestView {
  owner: string;
  agent: string;
  consumer: string;
  traceId: string;
  inProgress: boolean;
  auditObservers: string[];
}

export interface RecordView {
  provider: string;
  consumer: string;
  traceId: string;
  outcome: Outcome;
  metrics: Metrics;
  attested: boolean;
  auditObservers: string[];
}

export interface Failure {
  kind: 'Failed' | 'Declined' | 'Canceled' | 'Duplicate';
  reason: string;
  mayHaveRun: boolean;
  events?: Optional<string>;
}

export interface Note {
  header: Header;
  kind: 'Progress' | 'Turn' | 'CancelAsk';
  number: string;
  body: string;
}

export interface Dispute {
  provider: string;
  consumer: string;
  disputingParty: string;
  reason: string;
  recordId: string;
}
