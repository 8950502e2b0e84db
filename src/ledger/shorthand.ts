import type { JsonObject } from '../util/json.js';
import type { Command, Contract, LedgerEvent, TypeId } from './ledger.js';

export type Exercise = Command & { kind: 'exercise' };

export const exercise = (
  template: TypeId,
  contractId: string,
  choice: string,
  argument: JsonObject = {},
): Exercise => ({
  kind: 'exercise',
  template,
  contractId,
  choice,
  argument,
});

export const createdIn = (events: LedgerEvent[]): Contract[] =>
  events.flatMap((event) => (event.kind === 'created' ? event.contract : []));
