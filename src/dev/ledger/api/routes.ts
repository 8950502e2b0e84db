import { ApiError } from '../errors.js';
import { adminRoutes } from './admin.js';
import { objectAt, required, stringsAt } from './body.js';
import type { Call, Routes } from './call.js';
import { submit } from './commands.js';
import { readTransactionFormat, showTransaction } from './events.js';
import { CAUGHT_UP, READS, type Read } from './reads.js';
import { topologyRoutes } from './topology.js';

/** Canton's default `http-list-max-elements-limit`. */
const MAX_LIST_ROWS = 200;

function list(read: Read, call: Call): object[] {
  const limit = Number(call.query.get('limit') ?? Number.POSITIVE_INFINITY);
  const rows: object[] = [];
  for (const row of read(call, call.body, call.caller)) {
    if (row === CAUGHT_UP || rows.length >= limit) break;
    if (rows.push(row) > MAX_LIST_ROWS) {
      const cause = `The number of matching elements (${rows.length}) is greater than the node limit (${MAX_LIST_ROWS}).`;
      throw new ApiError('tooMany', 'JSON_API_MAXIMUM_LIST_ELEMENTS_NUMBER_REACHED', cause);
    }
  }
  return rows;
}

export const routes: Routes = {
  ...adminRoutes,
  ...topologyRoutes,
  ...Object.fromEntries(
    Object.entries(READS).map(([path, read]) => [`POST ${path}`, (call: Call) => list(read, call)]),
  ),

  'GET /v2/state/ledger-end': ({ history }) => ({ offset: history.end() }),

  'GET /v2/state/latest-pruned-offsets': ({ history }) => ({
    participantPrunedUpToInclusive: history.prunedUpTo(),
    allDivulgedContractsPrunedUpToInclusive: history.prunedUpTo(),
  }),

  async 'POST /v2/commands/submit-and-wait'(call) {
    const { updateId, offset } = await submit(call, call.body, call.caller);
    return { updateId, completionOffset: offset };
  },

  async 'POST /v2/commands/submit-and-wait-for-transaction'(call) {
    const commands = required(objectAt, call.body, 'commands');
    const parties = [...(stringsAt(commands, 'actAs') ?? []), ...(stringsAt(commands, 'readAs') ?? [])];
    const asked = objectAt(call.body, 'transactionFormat') ?? {
      transactionShape: 'TRANSACTION_SHAPE_ACS_DELTA',
      eventFormat: { filtersByParty: Object.fromEntries(parties.map((party) => [party, {}])) },
    };
    const format = readTransactionFormat(asked, call.caller);
    const transaction = await submit(call, commands, call.caller);
    return { transaction: showTransaction(transaction, format, call.directory.synchronizerId) };
  },
};
