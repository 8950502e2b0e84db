/** One line of a trace, and how a contract becomes one. */
import { FeeTypes } from '../bridge/fees/terms.js';
import type { Dispute, Failure, Header, Metrics, Outcome } from '../bridge/model.js';
import { serviceEventOf } from '../bridge/service-events.js';
import type { Contract } from '../ledger/ledger.js';
import type { JsonObject } from '../util/json.js';

/** Which request a step belongs to. A template that has only the standard's interfaces gives no ids. */
export interface Subject {
  traceId: string;
  owner: string;
  consumer: string;
  agent?: string;
  agentId?: string;
  capability?: string;
  requestId?: string;
}

export type StepKind =
  | 'request'
  | 'start'
  | 'progress'
  | 'turn'
  | 'cancel-ask'
  | 'record'
  | 'fee-paid'
  | 'confirmation'
  | 'dispute'
  | 'cancel'
  | 'archive';

export interface Step extends Subject {
  kind: StepKind;
  offset: number;
  /** Absent on a step that was recovered from a snapshot, after its transaction had been pruned. */
  updateId?: string;
  time?: string;
  contractId: string;
  template: string;
  /** The contract that this one replaced. */
  predecessor?: string;
  /** The choice that consumed the predecessor, or on a cancel or an archive the contract itself. */
  choice?: string;
  signatories?: string[];
  outcome?: Outcome;
  metrics?: Metrics;
  attested?: boolean;
  failure?: Pick<Failure, 'kind' | 'mayHaveRun'>;
  /** Who cancelled or disputed. */
  by?: string;
  reason?: string;
  /** The contract as the ledger holds it, with its input, result or note. */
  payload?: JsonObject;
}

const NOTE_KINDS = { Progress: 'progress', Turn: 'turn', CancelAsk: 'cancel-ask' } as const;

export function subjectOf({ traceId, owner, consumer, agent, agentId, capability, requestId }: Subject): Subject {
  return { traceId, owner, consumer, agent, agentId, capability, requestId };
}

const subjectIn = (header: Header) => subjectOf({ ...header, ...header.ticket });

/** What a contract says, unless the parties that it names did not sign it. `earlier` is the step of its predecessor. */
function factsOf(contract: Contract, earlier?: Step): (Subject & Partial<Step> & Pick<Step, 'kind'>) | undefined {
  if (contract.template === FeeTypes.receipt)
    return { kind: 'fee-paid', ...subjectIn(contract.payload.header as Header) };
  const event = serviceEventOf(contract, earlier?.contractId);
  const inherited = earlier && subjectOf(earlier);
  switch (event?.kind) {
    case 'note':
      return { kind: NOTE_KINDS[event.note.kind], ...subjectIn(event.note.header) };
    case 'request': {
      const { traceId, owner, consumer, agent, inProgress } = event.view;
      const ids = event.header && subjectIn(event.header);
      return { kind: earlier && inProgress ? 'start' : 'request', ...ids, traceId, owner, consumer, agent };
    }
    case 'record': {
      const { traceId, provider: owner, consumer, outcome, metrics, attested } = event.view;
      const { failure, header } = event;
      return {
        kind: earlier?.attested === false && attested ? 'confirmation' : 'record',
        ...(header ? subjectIn(header) : inherited),
        ...{ traceId, owner, consumer, outcome, metrics, attested },
        ...(failure && { failure: { kind: failure.kind, mayHaveRun: failure.mayHaveRun }, reason: failure.reason }),
      };
    }
    case 'dispute': {
      const { traceId, provider, consumer, disputingParty, reason } = event.dispute as Dispute & { traceId: string };
      return { kind: 'dispute', ...inherited, traceId, owner: provider, consumer, by: disputingParty, reason };
    }
  }
  return undefined;
}

export function stepOf(contract: Contract, earlier?: Step): Step | undefined {
  const facts = factsOf(contract, earlier);
  const { offset, createdAt: time, contractId, template, signatories, payload } = contract;
  const predecessor = earlier?.contractId;
  return facts && { ...facts, offset, time, contractId, template, predecessor, signatories, payload };
}
