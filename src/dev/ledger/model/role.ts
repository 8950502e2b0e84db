/** Mirrors the role, its quota and its public listing. */
import { Types } from '../../../bridge/model.js';
import type { JsonObject } from '../../../util/json.js';
import {
  assertMsg,
  type Choice,
  choice,
  instance,
  sha256,
  type Template,
  template,
  type Update,
} from '../daml/definitions.js';
import * as v from '../daml/values.js';
import { capabilities, variantOfCapabilities } from './capabilities.js';
import { AgentRoleContract, OfferedRole } from './interfaces.js';
import { offer, parties, terms, ticket } from './types.js';

export const PublicListing = template(
  Types.listing,
  { owner: v.party, agentId: v.text, terms, offer, access: v.text, registries: parties },
  {
    signatories: (it) => [it.owner],
    observers: (it) => it.registries,
    ensure: (it) => it.agentId !== '' && it.access !== '',
  },
);

const quotaFields = { owner: v.party, consumer: v.party, quotaId: v.text, day: v.optional(v.date), used: v.int };

export const Quota: Template<v.RecordOf<typeof quotaFields>> = template(Types.quota, quotaFields, {
  signatories: (it) => [it.owner],
  observers: (it) => [it.consumer],
  choices: {
    Quota_Charge: choice(
      { count: v.int, limit: v.int },
      {
        controllers: (it) => [it.owner, it.consumer],
        run(update, it, { count, limit }) {
          const today = update.now.slice(0, 10);
          const isNewDay = today > (it.day ?? '');
          const total = BigInt(count) + (isNewDay ? 0n : BigInt(it.used));
          assertMsg(`maxRequestsPerDay: the limit of ${limit} for this UTC day is used up`, total <= BigInt(limit));
          return update.create(Quota, { ...it, day: isNewDay ? today : it.day, used: String(total) });
        },
      },
    ),
  },
});

const roleFields = {
  owner: v.party,
  agent: v.party,
  agentId: v.text,
  endpoint: v.text,
  terms,
  offer,
  grants: v.list(v.record({ consumer: v.party, quotaId: v.text })),
  auditObservers: parties,
};
const input = variantOfCapabilities('', (capability) => capability.input);
const order = v.record({ ticket, input: input.type });

type Role = v.RecordOf<typeof roleFields>;
type Order = v.Value<typeof order>;

const consumersOf = (role: Role) => role.grants.map((grant) => grant.consumer);
const grantOf = (role: Role, party: string) => role.grants.find((grant) => grant.consumer === party);

function enforceable({ terms, offer }: Role): boolean {
  if (BigInt(terms.maxRequestsPerDay) < 0n || v.units(terms.feePerRequest) < 0n) return false;
  const hasCurrency = typeof offer.capCurrency === 'string';
  if (!terms.maxAmountPerRequest) return !hasCurrency;
  return v.units(terms.maxAmountPerRequest) >= 0n && hasCurrency && !offer.capabilities.includes('exchange');
}

function admit(update: Update, { owner, agentId }: Role, consumer: string) {
  const quotaId = sha256(`${agentId} ${update.now}`);
  update.create(Quota, { owner, consumer, quotaId, used: '0' });
  return { consumer, quotaId };
}

function place(update: Update, role: Role, { consumer, quota }: { consumer: string; quota: string }, orders: Order[]) {
  const grant = grantOf(role, consumer);
  assertMsg('observers: this party may not call the agent', grant);
  assertMsg('orders is empty', orders.length > 0);
  const isPaid = Number(role.terms.feePerRequest) > 0 && 'cip56.instrument' in role.offer.meta;
  assertMsg('feePerRequest: this role takes only funded requests, through its fee desk', !isPaid);
  const counter = update.fetch(Quota, quota);
  assertMsg(
    'maxRequestsPerDay: this is not the quota that the role granted',
    counter.owner === role.owner && counter.consumer === consumer && counter.quotaId === grant.quotaId,
  );
  const charge = { count: String(orders.length), limit: role.terms.maxRequestsPerDay };
  const charged = update.exercise(Quota, quota, 'Quota_Charge', charge);
  return { requests: orders.map((each) => open(update, role, consumer, each)), quota: charged };
}

function open(update: Update, role: Role, consumer: string, { ticket, input: { tag, value } }: Order): string {
  assertMsg('requestId and traceId must not be empty', ticket.requestId !== '' && ticket.traceId !== '');
  const { request, digest } = input.capabilityOf(tag);
  const capability = tag.toLowerCase();
  assertMsg(`capabilities: the role does not offer ${capability}`, role.offer.capabilities.includes(capability));
  if (capability === 'settlement') assertWithinCap(role, value);
  const { owner, agent, auditObservers, agentId } = role;
  const { feeCurrency, feePerRequest } = role.terms;
  const header = {
    ...{ owner, agent, consumer, auditObservers, agentId, capability, ticket, inputHash: digest(value) },
    ...{ latencyTargetMs: role.offer.latencyTargetMs, feeCurrency, feePerRequest },
  };
  return update.create(request, { header, inProgress: false, ...value });
}

function assertWithinCap({ terms, offer }: Role, { amount, currency }: JsonObject): void {
  const cap = terms.maxAmountPerRequest;
  if (!cap) return;
  assertMsg(
    `maxAmountPerRequest: the cap is in ${offer.capCurrency}, so the request must be too`,
    currency === offer.capCurrency,
  );
  assertMsg(
    `maxAmountPerRequest: ${v.showDecimal(String(amount))} is over the cap of ${v.showDecimal(cap)} ${currency}`,
    v.units(amount) <= v.units(cap),
  );
}

const caller = { consumer: v.party, quota: v.contractId };
const byConsumer = { nonconsuming: true, controllers: (_role: Role, given: { consumer: string }) => [given.consumer] };

const requestChoices = capabilities.map(({ name, input }): [string, Choice<Role>] => [
  `Request${name}`,
  choice(
    { ...caller, ticket, input },
    {
      ...byConsumer,
      run: (update, role, given) =>
        place(update, role, given, [{ ticket: given.ticket, input: { tag: name, value: given.input } }]),
    },
  ),
]);

export const AgentRole: Template<Role> = template(Types.agentRole, roleFields, {
  signatories: (role) => [role.owner],
  observers: (role) => [role.agent, ...consumersOf(role), ...role.auditObservers],
  ensure: (role) =>
    role.agentId !== '' &&
    role.endpoint !== '' &&
    new Set(consumersOf(role)).size === role.grants.length &&
    enforceable(role),
  choices: {
    ...Object.fromEntries(requestChoices),
    AgentRole_RequestMany: choice(
      { ...caller, orders: v.list(order) },
      { ...byConsumer, run: (update, role, given) => place(update, role, given, given.orders) },
    ),
    AgentRole_Revise: choice(
      { newEndpoint: v.text, newTerms: terms, newOffer: offer, newAuditObservers: parties },
      {
        controllers: (role) => [role.owner],
        run: (update, role, { newEndpoint: endpoint, newTerms: terms, newOffer: offer, newAuditObservers }) =>
          update.create(AgentRole, { ...role, endpoint, terms, offer, auditObservers: newAuditObservers }),
      },
    ),
  },
  instances: [
    instance(AgentRoleContract, (role: Role) => {
      const { owner, agent, agentId, endpoint, terms, auditObservers } = role;
      return {
        view: { owner, agent, agentId, endpoint, terms, observers: consumersOf(role), auditObservers },
        setEndpoint: (update, endpoint) => update.create(AgentRole, { ...role, endpoint }),
        setObservers(update, observers) {
          const grants = observers.map((party) => grantOf(role, party) ?? admit(update, role, party));
          return update.create(AgentRole, { ...role, grants });
        },
      };
    }),
    instance(OfferedRole, (role: Role) => ({ view: role.offer })),
  ],
});
