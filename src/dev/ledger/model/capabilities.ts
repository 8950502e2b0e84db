/** Mirrors the request and record templates of the four capabilities, with their notes and deliveries. */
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
import { AgentRequest, ServiceRecord, TrackedRecord, TrackedRequest } from './interfaces.js';
import type { Header, Metrics, Outcome, Verdict } from './types.js';
import { header, metrics, outcome, parties, verdict } from './types.js';

type Request = { header: Header; inProgress: boolean } & JsonObject;
type RecordPayload = { header: Header; verdict: Verdict; attested: boolean };

const stakeholders = {
  signatories: ({ header }: { header: Header }) => [header.owner, header.consumer],
  observers: ({ header }: { header: Header }) => [header.agent, ...header.auditObservers],
};

export const RequestNote = template(
  Types.note,
  { header, kind: v.enumeration('Progress', 'Turn', 'CancelAsk'), number: v.int, body: v.text },
  stakeholders,
);

function writeNote(update: Update, header: Header, kind: string, number: string, body: string): void {
  update.create(RequestNote, { header, kind, number, body });
}

function completed(outcome: Outcome, metrics: Metrics): Verdict {
  assertMsg('a completion is Success or Partial; fail the request instead', outcome !== 'Failure');
  return { outcome, metrics, failure: null };
}

function plausible({ metrics }: Verdict): boolean {
  const accuracy = v.units(metrics.accuracyPct ?? 0);
  return BigInt(metrics.latencyMs ?? 0) >= 0n && accuracy >= 0n && accuracy <= v.units(100);
}

interface Row {
  name: string;
  input: v.Fields;
  result: v.Fields;
  ensure(input: JsonObject): boolean;
  choices?: Record<string, Choice<Request>>;
}

const TABLE: Row[] = [
  {
    name: 'Settlement',
    input: { amount: v.decimal, currency: v.text, beneficiary: v.optional(v.text), reference: v.optional(v.text) },
    result: { settlementId: v.text, settledAmount: v.optional(v.decimal) },
    ensure: (input) => v.units(input.amount) > 0n && input.currency !== '',
  },
  {
    name: 'Compliance',
    input: { subject: v.text, jurisdiction: v.optional(v.text) },
    result: { approved: v.bool, riskScore: v.optional(v.decimal), findings: v.optional(v.list(v.text)) },
    ensure: (input) => input.subject !== '',
  },
  {
    name: 'Pricing',
    input: { instrument: v.text, currency: v.optional(v.text) },
    result: { price: v.decimal, priceTimestamp: v.time, priceCurrency: v.optional(v.text) },
    ensure: (input) => input.instrument !== '',
  },
  {
    name: 'Exchange',
    input: { message: v.text },
    result: { events: v.text },
    ensure: (input) => input.message !== '',
    choices: {
      ExchangeRequest_Report: choice(
        { number: v.int, events: v.text },
        {
          nonconsuming: true,
          controllers: (it) => [it.header.agent],
          run(update, it, { number, events }) {
            assertMsg('progress notes are numbered from 1', BigInt(number) > 0n);
            writeNote(update, it.header, 'Progress', number, events);
          },
        },
      ),
      ExchangeRequest_Reply: choice(
        { turn: v.text },
        {
          nonconsuming: true,
          controllers: (it) => [it.header.consumer],
          run: (update, it, { turn }) => writeNote(update, it.header, 'Turn', '0', turn),
        },
      ),
    },
  },
];

const typeId = (module: string, entity: string) => `canton-a2a-capabilities:CantonA2A.${module}:${module}${entity}`;

function recordTemplate({ name, result }: Row) {
  const results = Object.fromEntries(Object.entries(result).map(([field, type]) => [field, v.optional(type)]));
  const self: Template<RecordPayload> = template<v.Fields, RecordPayload>(
    typeId(name, 'Record'),
    { header, verdict, attested: v.bool, ...results },
    {
      ...stakeholders,
      ensure: (it) => plausible(it.verdict),
      instances: [
        instance(ServiceRecord, (it: RecordPayload) => {
          const { owner: provider, consumer, ticket, auditObservers } = it.header;
          const { outcome, metrics } = it.verdict;
          const { attested } = it;
          return {
            view: { provider, consumer, traceId: ticket.traceId, outcome, metrics, attested, auditObservers },
            setAttested: (update) => update.create(self, { ...it, attested: true }),
          };
        }),
        instance(TrackedRecord, (it: RecordPayload) => ({ view: { header: it.header, failure: it.verdict.failure } })),
      ],
    },
  );
  return self;
}

function capability(row: Row) {
  const { name, input, result, ensure } = row;
  const record = recordTemplate(row);
  const close = (update: Update, { header }: Request, verdict: Verdict, fields?: JsonObject) =>
    update.create(record, { header, verdict, attested: false, ...fields });
  const complete: Choice<Request> = choice(
    { outcome, metrics, result: v.record(result) },
    {
      controllers: (it) => [it.header.agent],
      run: (update, it, given) => close(update, it, completed(given.outcome, given.metrics), given.result),
    },
  );

  const request: Template<Request> = template<v.Fields, Request>(
    typeId(name, 'Request'),
    { header, inProgress: v.bool, ...input },
    {
      ...stakeholders,
      ensure,
      choices: { [`${name}Request_Complete`]: complete, ...row.choices },
      instances: [
        instance(AgentRequest, (it: Request) => {
          const { owner, agent, consumer, ticket, auditObservers } = it.header;
          return {
            view: { owner, agent, consumer, traceId: ticket.traceId, inProgress: it.inProgress, auditObservers },
            markInProgress: (update) => update.create(request, { ...it, inProgress: true }),
            completeWith: (update, outcome, metrics) => close(update, it, completed(outcome, metrics)),
            failWith(update, reason, metrics) {
              const failure = { kind: 'Failed', reason, mayHaveRun: true, events: null } as const;
              return close(update, it, { outcome: 'Failure', metrics, failure });
            },
          };
        }),
        instance(TrackedRequest, (it: Request) => ({
          view: it.header,
          askCancel: (update) => writeNote(update, it.header, 'CancelAsk', '0', ''),
          abortWith: (update, failure, metrics) => close(update, it, { outcome: 'Failure', metrics, failure }),
        })),
      ],
    },
  );

  const hashed = Object.keys(input).sort();
  function digest(given: JsonObject): string {
    const hashes = hashed.map((field) => {
      const value = given[field];
      if (typeof value !== 'string') return '-';
      return sha256(input[field] === v.decimal ? v.showDecimal(value) : value);
    });
    return sha256(hashes.join(''));
  }

  return { name, input: v.record(input), complete, request, record, digest };
}

export type Capability = ReturnType<typeof capability>;
export const capabilities: Capability[] = TABLE.map(capability);

/** A variant with one constructor for each capability, and the capability that a tag stands for. */
export function variantOfCapabilities<T>(prefix: string, type: (capability: Capability) => v.Type<T>) {
  const byTag = Object.fromEntries(capabilities.map((each) => [prefix + each.name, each]));
  return {
    type: v.variant(Object.fromEntries(capabilities.map((each) => [prefix + each.name, type(each)]))),
    capabilityOf: (tag: string) => byTag[tag] as Capability,
  };
}

const completion = variantOfCapabilities('Complete', ({ complete }) =>
  v.record({ request: v.contractId, argument: complete.argument }),
);

const deliveryFields = { agent: v.party, consumer: v.party, auditObservers: parties };

export const Delivery = template(Types.delivery, deliveryFields, {
  signatories: (it) => [it.agent],
  observers: (it) => [it.consumer, ...it.auditObservers],
  choices: {
    Delivery_Complete: choice(
      { completions: v.list(completion.type) },
      {
        controllers: (it: v.RecordOf<typeof deliveryFields>) => [it.agent],
        run: (update, it, { completions }) =>
          completions.map(({ tag, value: parcel }) => {
            const { name, request } = completion.capabilityOf(tag);
            const { consumer, auditObservers } = update.fetch(request, parcel.request).header;
            assertMsg(
              'a delivery holds the requests of one consumer, with the same auditors',
              consumer === it.consumer && String(auditObservers) === String(it.auditObservers),
            );
            return update.exercise(request, parcel.request, `${name}Request_Complete`, parcel.argument);
          }),
      },
    ),
  },
});
