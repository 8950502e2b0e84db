/** Mirrors `daml/dispute` and `daml/interfaces`. The getters of an interface are read from its view. */
import { Types } from '../../../bridge/model.js';
import { assertMsg, choice, damlInterface, template, type Update } from '../daml/definitions.js';
import { bool, contractId, optional, party, type RecordOf, text } from '../daml/values.js';
import type { Failure, Header, Metrics, Outcome } from './types.js';
import { failure, header, headerFields, metrics, offerFields, outcome, parties, terms } from './types.js';

export const DisputeRecord = template(
  Types.dispute,
  {
    provider: party,
    consumer: party,
    disputingParty: party,
    traceId: text,
    reason: text,
    auditObservers: parties,
    recordId: contractId,
    recordSignatories: parties,
    outcome,
    metrics,
    attested: bool,
  },
  {
    signatories: (it) => [it.disputingParty, ...it.recordSignatories],
    observers: (it) => [it.provider, it.consumer, ...it.auditObservers],
    ensure: (it) => it.reason !== '' && [it.provider, it.consumer].includes(it.disputingParty),
  },
);

const roleView = {
  owner: party,
  agent: party,
  agentId: text,
  endpoint: text,
  terms,
  observers: parties,
  auditObservers: parties,
};

interface RoleMethods {
  view: RecordOf<typeof roleView>;
  setEndpoint(update: Update, endpoint: string): string;
  setObservers(update: Update, observers: string[]): string;
}

const byOwner = ({ view }: RoleMethods) => [view.owner];

export const AgentRoleContract = damlInterface<RoleMethods>(Types.role, roleView, {
  AgentRoleContract_UpdateEndpoint: choice(
    { newEndpoint: text },
    {
      controllers: byOwner,
      run(update, it, { newEndpoint }) {
        assertMsg('newEndpoint is empty', newEndpoint !== '');
        return it.setEndpoint(update, newEndpoint);
      },
    },
  ),
  AgentRoleContract_AddObserver: choice(
    { newObserver: party },
    {
      controllers: byOwner,
      run(update, it, { newObserver }) {
        assertMsg('newObserver observes this role already', !it.view.observers.includes(newObserver));
        return it.setObservers(update, [newObserver, ...it.view.observers]);
      },
    },
  ),
  AgentRoleContract_RemoveObserver: choice(
    { partyToRemove: party },
    {
      controllers: byOwner,
      run(update, it, { partyToRemove }) {
        assertMsg('partyToRemove does not observe this role', it.view.observers.includes(partyToRemove));
        const rest = it.view.observers.filter((observer) => observer !== partyToRemove);
        return it.setObservers(update, rest);
      },
    },
  ),
  AgentRoleContract_Archive: choice({}, { controllers: byOwner, run: () => ({}) }),
});

const requestView = {
  owner: party,
  agent: party,
  consumer: party,
  traceId: text,
  inProgress: bool,
  auditObservers: parties,
};

interface RequestMethods {
  view: RecordOf<typeof requestView>;
  markInProgress(update: Update): string;
  completeWith(update: Update, outcome: Outcome, metrics: Metrics): string;
  failWith(update: Update, reason: string, metrics: Metrics): string;
}

const byAgent = ({ view }: { view: { agent: string } }) => [view.agent];
const assertReason = (reason: string) => assertMsg('reason is empty', reason !== '');

export const AgentRequest = damlInterface<RequestMethods>(Types.request, requestView, {
  AgentRequest_MarkInProgress: choice(
    {},
    {
      controllers: (it) => byAgent(it),
      run(update, it) {
        assertMsg('the request is in progress already', !it.view.inProgress);
        return it.markInProgress(update);
      },
    },
  ),
  AgentRequest_Complete: choice(
    { outcome, metrics },
    {
      controllers: (it) => byAgent(it),
      run: (update, it, argument) => it.completeWith(update, argument.outcome, argument.metrics),
    },
  ),
  AgentRequest_Fail: choice(
    { reason: text, metrics },
    {
      controllers: (it) => byAgent(it),
      run(update, it, argument) {
        assertReason(argument.reason);
        return it.failWith(update, argument.reason, argument.metrics);
      },
    },
  ),
  AgentRequest_Cancel: choice(
    { party, reason: text },
    {
      controllers: (_it, argument) => [argument.party],
      run(_update, { view }, argument) {
        assertMsg('only the consumer or the owner may cancel', [view.consumer, view.owner].includes(argument.party));
        assertReason(argument.reason);
      },
    },
  ),
});

const recordView = {
  provider: party,
  consumer: party,
  traceId: text,
  outcome,
  metrics,
  attested: bool,
  auditObservers: parties,
};

interface RecordMethods {
  view: RecordOf<typeof recordView>;
  setAttested(update: Update): string;
}

export const ServiceRecord = damlInterface<RecordMethods>(Types.record, recordView, {
  ServiceRecord_Confirm: choice(
    {},
    {
      controllers: ({ view }) => [view.consumer],
      run(update, it) {
        assertMsg('the record is attested already', !it.view.attested);
        return it.setAttested(update);
      },
    },
  ),
  ServiceRecord_Dispute: choice(
    { party, reason: text },
    {
      controllers: (_it, argument) => [argument.party],
      run(update, { view }, { party: disputingParty, reason }, self) {
        const entitled = [view.provider, view.consumer].includes(disputingParty);
        assertMsg('only the provider or the consumer may dispute', entitled);
        assertReason(reason);
        const origin = { recordId: self.id, recordSignatories: self.signatories };
        return update.create(DisputeRecord, { ...view, ...origin, disputingParty, reason });
      },
    },
  ),
});

interface TrackedRequestMethods {
  view: Header;
  askCancel(update: Update): void;
  abortWith(update: Update, failure: Failure, metrics: Metrics): string;
}

export const TrackedRequest = damlInterface<TrackedRequestMethods>(Types.trackedRequest, headerFields, {
  TrackedRequest_AskCancel: choice(
    {},
    { nonconsuming: true, controllers: ({ view }) => [view.consumer], run: (update, it) => it.askCancel(update) },
  ),
  TrackedRequest_Abort: choice(
    { failure, metrics },
    {
      controllers: (it) => byAgent(it),
      run(update, it, argument) {
        assertReason(argument.failure.reason);
        return it.abortWith(update, argument.failure, argument.metrics);
      },
    },
  ),
});

export const TrackedRecord = damlInterface<{ view: object }>(Types.trackedRecord, {
  header,
  failure: optional(failure),
});

export const OfferedRole = damlInterface<{ view: object }>(Types.offeredRole, offerFields);
