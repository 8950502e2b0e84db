/** The two reads that are served both as a stream and as a list. */
import type { JsonObject } from '../../../util/json.js';
import { ApiError, missingField } from '../errors.js';
import type { Caller } from './auth.js';
import { integerAt, objectAt, required, stringAt } from './body.js';
import { createdEvent, readEventFormat, readTransactionFormat, showTransaction } from './events.js';
import type { Participant } from './participant.js';

/** A read has caught up with the ledger, and has more only after the next commit. */
export const CAUGHT_UP = Symbol('caught up');

export type Read = (participant: Participant, body: JsonObject, caller: Caller) => Iterable<object | typeof CAUGHT_UP>;

function checkOffset({ history }: Participant, name: string, offset: number): void {
  if (offset < 0) {
    throw new ApiError('invalid', 'NEGATIVE_OFFSET', `Offset ${offset} in ${name} is a negative integer`);
  }
  if (offset > history.end()) {
    const cause = `${name} offset (${offset}) is after ledger end (${history.end()})`;
    throw new ApiError('afterEnd', 'OFFSET_AFTER_LEDGER_END', cause);
  }
}

function checkUnpruned({ history }: Participant, offset: number): void {
  const pruned = history.prunedUpTo();
  if (offset >= pruned) return;
  const cause = `The request from offset ${offset} precedes pruned offset ${pruned}`;
  throw new ApiError('state', 'PARTICIPANT_PRUNED_DATA_ACCESSED', cause, { earliest_offset: String(pruned) });
}

const activeContracts: Read = function* (participant, body, caller) {
  const { history, directory } = participant;
  const offset = required(integerAt, body, 'activeAtOffset');
  const filters = readEventFormat(objectAt(body, 'eventFormat'), caller);
  checkOffset(participant, 'active_at_offset', offset);
  checkUnpruned(participant, offset);
  const rows = filters.flatMap(({ party, templates }) =>
    [...templates].flatMap(({ name }) => history.activeRows(party, name, offset)),
  );
  const done = Number(atob(stringAt(body, 'streamContinuationToken') ?? ''));
  for (const row of [...new Set(rows)].filter((each) => each > done).sort((a, b) => a - b)) {
    checkUnpruned(participant, offset);
    const creation = history.creationAt(row);
    if (!creation) continue;
    const JsActiveContract = {
      createdEvent: createdEvent(creation.node, creation, { filters, ledgerEffects: false }),
      synchronizerId: directory.synchronizerId,
      reassignmentCounter: 0,
    };
    yield {
      workflowId: creation.workflowId,
      contractEntry: { JsActiveContract },
      streamContinuationToken: btoa(String(row)),
    };
  }
};

const updates: Read = function* (participant, body, caller) {
  const { history, directory } = participant;
  let after = required(integerAt, body, 'beginExclusive');
  const until = integerAt(body, 'endInclusive');
  const updateFormat = objectAt(body, 'updateFormat');
  if (!updateFormat) throw missingField('update_format');
  const transactions = objectAt(updateFormat, 'includeTransactions');
  const format = transactions ? readTransactionFormat(transactions, caller) : { filters: [], ledgerEffects: false };
  checkOffset(participant, 'Begin', after);
  if (until !== undefined) checkOffset(participant, 'End', until);

  while (until === undefined || after < until) {
    checkUnpruned(participant, after);
    const next = Math.min(...format.filters.map(({ party }) => history.nextOffset(party, after)));
    const transaction = next <= (until ?? Number.MAX_SAFE_INTEGER) && history.transactionAt(next);
    if (transaction) {
      after = next;
      const value = showTransaction(transaction, format, directory.synchronizerId);
      if (value.events.length > 0) yield { update: { Transaction: { value } } };
    } else if (until === undefined) {
      after = history.end();
      yield CAUGHT_UP;
      for (const { party } of format.filters) caller.mustReadAs(party);
    } else return;
  }
};

export const READS: Record<string, Read> = {
  '/v2/state/active-contracts': activeContracts,
  '/v2/updates': updates,
};
