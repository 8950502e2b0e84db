/** Reads ledger events as steps in the life of a request. Whatever the parties that it names did not sign is dropped here. */
import type { Contract, LedgerEvent, Query } from '../ledger/ledger.js';
import {
  type Dispute,
  type Failure,
  type Header,
  type Note,
  type RecordView,
  type RequestView,
  Types,
} from './model.js';

interface Created<View> {
  contract: Contract;
  view: View;
  /** Absent on templates that implement only the standard's interfaces. Those are matched by `predecessor`. */
  header?: Header;
  predecessor?: string;
}

export type RequestEvent = { kind: 'request' } & Created<RequestView>;
export type RecordEvent = {
  kind: 'record';
  failure?: Failure;
  /** On a funded request's record, where its reader sees receipts. With no receipt, nothing was paid. */
  payment?: { receiptId?: string };
} & Created<RecordView>;

export type ServiceEvent =
  | RequestEvent
  | RecordEvent
  | { kind: 'note'; note: Note }
  | { kind: 'dispute'; dispute: Dispute; contract: Contract }
  /** Archived, with nothing in its place. The standard's Cancel says by whom and why. */
  | { kind: 'withdrawn'; contractId: string; by?: string; reason?: string };

export const serviceQuery = (party: string): Query => ({
  party,
  interfaces: [Types.request, Types.trackedRequest, Types.record, Types.trackedRecord],
  templates: [Types.note, Types.dispute],
  choices: true,
});

export function serviceEventOf(contract: Contract, predecessor?: string): ServiceEvent | undefined {
  const { template, payload, views, signatories } = contract;
  if (template === Types.note) return { kind: 'note', note: payload as unknown as Note };
  if (template === Types.dispute) {
    // Either side can create one alone, about a record that still stands.
    const dispute = payload as unknown as Dispute;
    const bothSigned = signatories.includes(dispute.provider) && signatories.includes(dispute.consumer);
    return predecessor === dispute.recordId || bothSigned ? { kind: 'dispute', dispute, contract } : undefined;
  }

  const trusted = (header: Header | undefined, owner: string, consumer: string) =>
    header?.owner === owner && header.consumer === consumer && signatories.includes(consumer) ? header : undefined;

  const request = views[Types.request] as RequestView | undefined;
  if (request && signatories.includes(request.owner)) {
    const header = trusted(views[Types.trackedRequest] as Header | undefined, request.owner, request.consumer);
    return { kind: 'request', contract, view: request, header, predecessor };
  }
  const record = views[Types.record] as RecordView | undefined;
  if (record && signatories.includes(record.provider)) {
    const tracked = views[Types.trackedRecord] as { header: Header; failure?: Failure | null } | undefined;
    const header = trusted(tracked?.header, record.provider, record.consumer);
    return { kind: 'record', contract, view: record, header, failure: tracked?.failure ?? undefined, predecessor };
  }
  return undefined;
}

/** The steps of one transaction. */
export function serviceEventsOf(events: LedgerEvent[]): ServiceEvent[] {
  const steps = events.map((event) =>
    event.kind === 'created' ? serviceEventOf(event.contract, event.predecessor) : undefined,
  );
  const replaced = new Set(
    steps.map((step) =>
      step?.kind === 'dispute' ? step.dispute.recordId : step && 'view' in step && step.predecessor,
    ),
  );
  // A record that implements only the standard's interface does not say why it failed, but the choice does.
  const failures = new Map<string | undefined, Failure>();
  return events.flatMap((event, index): ServiceEvent | ServiceEvent[] => {
    const step = steps[index];
    if (step?.kind === 'record') return { ...step, failure: step.failure ?? failures.get(step.predecessor) };
    if (event.kind === 'created') return step ?? [];
    if (event.choice === 'AgentRequest_Fail') {
      failures.set(event.contractId, { kind: 'Failed', reason: String(event.argument?.reason), mayHaveRun: true });
    }
    if (replaced.has(event.contractId)) return [];
    const cancel = event.choice === 'AgentRequest_Cancel' ? (event.argument as Record<string, string>) : undefined;
    return { kind: 'withdrawn', contractId: event.contractId, by: cancel?.party, reason: cancel?.reason };
  });
}

/** The steps of a snapshot, kind by kind. Offsets do not order them, since a re-created contract has a later one. */
export function snapshotEvents(contracts: Contract[], kinds: ServiceEvent['kind'][]) {
  const steps = contracts.flatMap((contract) => {
    const event = serviceEventOf(contract);
    return event ? { event, contract } : [];
  });
  return kinds.flatMap((kind) => steps.filter(({ event }) => event.kind === kind));
}
