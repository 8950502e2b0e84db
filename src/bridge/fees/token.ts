/** What the bridge needs of a token: its registry, which says how each of the token's choices must be exercised. */

import { LedgerError } from '../../ledger/errors.js';
import type { Exercise } from '../../ledger/shorthand.js';
import type { JsonObject } from '../../util/json.js';
import type { Prepared } from '../courier.js';
import { type Instrument, nameOf } from './terms.js';

export interface ChoiceContext {
  data: JsonObject;
  disclosed: JsonObject[];
}

export type AllocationAction = 'execute-transfer' | 'cancel' | 'withdraw';

/** Both fail with a `LedgerError`: from `registryDown` where a later try may work. */
export interface TokenRegistry {
  factory(choiceArguments: JsonObject, signal: AbortSignal): Promise<{ factory: string; context: ChoiceContext }>;
  context(allocation: string, action: AllocationAction, signal: AbortSignal): Promise<ChoiceContext>;
}

export interface Token extends Instrument {
  registry: TokenRegistry;
}

export interface FeeOptions<Kind extends Token = Token> {
  tokens: Kind[];
  /** How long a write is tried again while the token's registry is down, or its contracts keep changing. */
  retrySeconds: number;
}

/** A command on an allocation, which still lacks its `extraArgs`. */
export interface AllocationErrand {
  instrument: string;
  allocation: string;
  action: AllocationAction;
  command: Exercise;
}

/** Each needs a call to the registry, and a token's own transaction is large. */
export const MAX_BATCH_FEES = 20;

const REGISTRY_DOWN = 'TOKEN_REGISTRY_DOWN';

export const registryDown = (message: string) => new LedgerError('rejected', message, REGISTRY_DOWN);

/** A holding may be spent, or a contract of the context replaced, between the registry's answer and the commit. */
export const mayPass = ({ kind, ledgerCode = '' }: LedgerError): boolean =>
  ledgerCode === REGISTRY_DOWN || (kind === 'stale' && ledgerCode.includes('CONTRACT'));

/** The intent to try next, unless it has been failing for too long. */
export function retried<Intent extends { failingSince?: number }>(intent: Intent, { retrySeconds }: FeeOptions) {
  const { failingSince = Date.now() } = intent;
  return Date.now() - failingSince < retrySeconds * 1000 ? { ...intent, failingSince } : undefined;
}

export const findToken = <Kind extends Token>(options: FeeOptions<Kind> | undefined, name: string) =>
  options?.tokens.find((token) => nameOf(token) === name);

export function requireToken<Kind extends Token>(options: FeeOptions<Kind>, name: string): Kind {
  const token = findToken(options, name);
  if (!token) throw new LedgerError('rejected', `The instrument ${name} is no longer configured.`);
  return token;
}

export const NO_VALUES = { values: {} };

export const extraArgsOf = ({ data }: ChoiceContext) => ({ context: data, meta: NO_VALUES });

export async function prepareAllocationErrand(
  options: FeeOptions,
  { instrument, allocation, action, command }: AllocationErrand,
  signal: AbortSignal,
): Promise<Prepared> {
  const context = await requireToken(options, instrument).registry.context(allocation, action, signal);
  const argument = { ...command.argument, extraArgs: extraArgsOf(context) };
  return { command: { ...command, argument }, disclosed: context.disclosed };
}
