/** What the gateway and the worker each give the outbox. */
import type { LedgerError } from '../ledger/errors.js';
import type { Command } from '../ledger/ledger.js';
import type { Tx } from '../store/store.js';
import type { JsonObject } from '../util/json.js';
import type { Follower } from './follower.js';

export type Feed = Pick<Follower, 'ready' | 'reached' | 'sync' | 'behindMs'>;

/** One party's writes to one counterparty, so that an offline co-signer stalls no one else. */
export interface Lane {
  id: string;
  party: string;
}

export interface Item<Intent> {
  /** The task or job. A batch holds one item of each, since a command cannot use another's result. */
  subject: string;
  intent: Intent;
}

/** A command that could not be made from the store alone. */
export interface Prepared {
  command: Command;
  disclosed: JsonObject[];
}

export interface Preparing {
  /** Resolves when the batch has committed or failed. */
  decided: Promise<void>;
  signal: AbortSignal;
}

export interface Draft<Intent, Errand = never> {
  /**
   * `moot`: the ledger shows it done, or pointless. `later`: it does not go with what the draft holds.
   * A `stale` error says that something it needs is not in the store.
   */
  add(item: Item<Intent>): Promise<'added' | 'moot' | 'later' | LedgerError>;
  /** Each errand becomes one more command, through `prepare`. */
  finish(): { commands: Command[]; errands?: Errand[]; commandIdSuffix?: string; traceIds: Set<string> };
}

/** Intents hold no contract ids: those are found at the last moment. */
export interface Courier<Intent, Errand = never> {
  feed(party: string): Feed | undefined;
  draft(tx: Tx, party: string): Draft<Intent, Errand>;
  /** Runs outside any write, since it calls others. A `rejected` error counts as the ledger's refusal of the batch. */
  prepare?(errand: Errand, preparing: Preparing): Promise<Prepared>;
  /** On a `historyless` ledger, where the feed has passed this item's commit and may still have missed it. */
  committed?(tx: Tx, item: Item<Intent>): Promise<void>;
  /** The ledger will not take this item. Returns an intent to put in its place, if any. */
  refused(tx: Tx, item: Item<Intent>, error: LedgerError): Promise<Intent | undefined>;
}
