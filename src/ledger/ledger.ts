import type { JsonObject } from '../util/json.js';
import type { LedgerAdmin } from './admin.js';

/** A template or interface, as `package-name:Module:Entity`. */
export type TypeId = string;

export interface Contract {
  contractId: string;
  template: TypeId;
  packageId: string;
  payload: JsonObject;
  /** The views that the query asked for and the ledger could compute. A view is only a claim: check `signatories`. */
  views: Record<TypeId, JsonObject>;
  signatories: string[];
  synchronizerId: string;
  /** Where the contract came into this participant's sight. In a `whole` update, the earliest that a new one can have. */
  offset: number;
  /** On a `historyless` ledger, when it was read. */
  createdAt: string;
}

export type LedgerEvent =
  | {
      kind: 'created';
      contract: Contract;
      /** The contract whose consuming choice made this one. Known only where the query asked for choices. */
      predecessor?: string;
    }
  | { kind: 'archived'; contractId: string; template: TypeId; choice?: string; argument?: JsonObject };

/** A transaction, a reassignment (an arrival is a `created` event) or a checkpoint (no events). */
export interface Update {
  offset: number;
  events: LedgerEvent[];
  updateId?: string;
  /** Present only for the party that submitted the transaction. */
  commandId?: string;
  recordTime?: string;
  /** The contracts came from another synchronizer, where the party may have seen them already. */
  reassigned?: true;
  /** In bytes of traffic. Present only for the party that submitted the transaction. */
  trafficCost?: number;
  /** It stands for all updates up to its offset, and its events create every contract that was active there. */
  whole?: true;
  /** It merges what came after this offset, so it fits only a reader who is exactly there. */
  follows?: number;
}

export interface SnapshotRun {
  contracts: Contract[];
  /** Absent where the participant cannot resume a snapshot. */
  resume?: string;
}

export interface Query {
  party: string;
  interfaces: TypeId[];
  templates: TypeId[];
  /** Contracts of every other template too, which may be of packages that the participant does not have yet. */
  others?: boolean;
  /** Also tell which choice consumed a contract. The stream then carries every choice's arguments. */
  choices?: boolean;
}

export type Command =
  | { kind: 'create'; template: TypeId; payload: JsonObject }
  | { kind: 'exercise'; template: TypeId; contractId: string; choice: string; argument: JsonObject }
  | { kind: 'createAndExercise'; template: TypeId; payload: JsonObject; choice: string; argument: JsonObject };

/** Commits whole or not at all, and at most once for each `commandId`. */
export interface Submission {
  commandId: string;
  actAs: string;
  commands: Command[];
  /** Contracts that the commands need and `actAs` cannot see, as their holder gave them. */
  disclosed?: JsonObject[];
  /** For the participant's own tracing, where all the commands belong to one trace. */
  traceId?: string;
}

/** Every method fails with a `LedgerError`, and makes one attempt: callers decide what to retry. */
export interface Ledger {
  /** A submission may hold only one command. */
  singleCommand?: true;
  /**
   * It can tell only the present and what follows. A snapshot may be of a later offset than was asked for, and updates
   * may merge transactions, go past `until`, or be `whole`. It knows only the bridge's own templates, and no choices.
   */
  historyless?: true;
  end(): Promise<number>;
  /** History at and before this offset is gone. It is 0 where nothing was pruned. */
  prunedUpTo(): Promise<number>;
  /** The contracts that were active at an offset, oldest first. */
  snapshot(query: Query, offset: number, signal?: AbortSignal): Promise<Contract[]>;
  /** The same contracts in no order, in runs, of which only one is held. `resume` goes on after an earlier run. */
  snapshotRuns(query: Query, at: { offset: number; resume?: string }, signal?: AbortSignal): AsyncIterable<SnapshotRun>;
  /** Updates in order, in runs of whatever has arrived. It ends normally only after it has reached `until`. */
  updates(query: Query, range: { after: number; until?: number }, signal?: AbortSignal): AsyncIterable<Update[]>;
  /** Resolves to the offset of the commit. */
  submit(submission: Submission, signal?: AbortSignal): Promise<number>;
  /** Finds or allocates the participant's party with this hint, and lets our ledger user act as it. */
  ensureParty(hint: string, displayName?: string): Promise<string>;
  uploadDar(dar: Uint8Array): Promise<void>;
  admin: LedgerAdmin;
  close(): Promise<void>;
}
