/** Commands on our Daml model, as a plain ledger client would write them. */
import { Types } from '../../src/bridge/model.js';
import type { Command, Query } from '../../src/ledger/ledger.js';
import type { JsonObject } from '../../src/util/json.js';

export const create = (template: string, payload: JsonObject): Command => ({ kind: 'create', template, payload });

export const exercise = (template: string, contractId: string, choice: string, argument: JsonObject = {}): Command => ({
  kind: 'exercise',
  template,
  contractId,
  choice,
  argument,
});

export const templateOf = (capability: string, entity: 'Request' | 'Record') =>
  `canton-a2a-capabilities:CantonA2A.${capability}:${capability}${entity}`;

export const roleQuery = (party: string): Query => ({
  party,
  interfaces: [Types.role, Types.offeredRole],
  templates: [Types.quota, Types.listing],
});

export const terms = (changes = {}) => ({
  maxRequestsPerDay: '1000',
  maxAmountPerRequest: null,
  feeCurrency: 'USD',
  feePerRequest: '0.25',
  ...changes,
});

export const offer = (changes = {}) => ({
  profile: { name: 'Teller', description: 'Settles', version: '1', inputModes: [], outputModes: [], skills: [] },
  capabilities: ['settlement', 'compliance', 'pricing', 'exchange'],
  capCurrency: null,
  latencyTargetMs: '500',
  meta: {},
  ...changes,
});

export const capped = (cap: string) => ({
  terms: terms({ maxAmountPerRequest: cap }),
  offer: offer({ capabilities: ['settlement'], capCurrency: 'USD' }),
});

interface Cast {
  owner: string;
  agent: string;
  consumers: string[];
  auditObservers?: string[];
}

/** A role, and a quota for each of its consumers. */
export const offerRole = (agentId: string, { consumers, auditObservers = [], ...sides }: Cast, changes = {}) => [
  create(Types.agentRole, {
    ...sides,
    agentId,
    endpoint: 'opaque:teller',
    terms: terms(),
    offer: offer(),
    grants: consumers.map((consumer) => ({ consumer, quotaId: agentId })),
    auditObservers,
    ...changes,
  }),
  ...consumers.map((consumer) => create(Types.quota, { owner: sides.owner, consumer, quotaId: agentId, used: '0' })),
];

export const order = (requestId: string, tag: string, value: JsonObject, ticket = {}) => ({
  ticket: { requestId, traceId: `trace-${requestId}`, meta: {}, ...ticket },
  input: { tag, value },
});

export const settlement = (requestId: string, amount = '10.5', currency = 'USD') =>
  order(requestId, 'Settlement', { amount, currency });

export const requestMany = (role: string, consumer: string, quota: string, orders: object[]) =>
  exercise(Types.agentRole, role, 'AgentRole_RequestMany', { consumer, quota, orders });

export const metrics = { latencyMs: '12', accuracyPct: null, slaConformance: true };

export const success = (result: JsonObject) => ({ outcome: 'Success', metrics, result });

export const deliver = (
  payload: { agent: string; consumer: string; auditObservers: string[] },
  parcels: [capability: string, request: string, result: JsonObject][],
): Command => ({
  kind: 'createAndExercise',
  template: Types.delivery,
  payload,
  choice: 'Delivery_Complete',
  argument: {
    completions: parcels.map(([capability, request, result]) => ({
      tag: `Complete${capability}`,
      value: { request, argument: success(result) },
    })),
  },
});
