/** The first error's words are Canton's, from a role that was revised under a submission. The rest follow its source. */
import pino from 'pino';
import { expect, test, vi } from 'vitest';
import { toLedgerError } from '../../src/ledger/errors.js';
import { submitUntilDecided } from '../../src/ledger/submit.js';

const archived = ['UNKNOWN_CONTRACT_SYNCHRONIZERS', 9, 'The following contracts have been archived: List(00a3) on s.'];
const moving = [
  'UNKNOWN_CONTRACT_SYNCHRONIZERS',
  9,
  'The synchronizers for the contracts (00a3) are currently unknown',
];
const unstored = ['UNKNOWN_CONTRACT_SYNCHRONIZER', 9, 'Not all receiving participants have the contract'];
const notFound = ['CONTRACT_NOT_FOUND', 11, 'Contract could not be found with id 00a3'];
const stale = { committed: false, error: { kind: 'stale' } };

test.each([
  ['an archival waits until the API shows it', [archived, archived, notFound], stale],
  ['so does a contract that left the store', [unstored, notFound], stale],
  ['a reassignment waits until it ends', [moving, moving], { committed: true, offset: 7 }],
])('%s', async (_title, answers, verdict) => {
  const submit = vi.fn().mockResolvedValue(7);
  for (const [code, errorCategory, cause] of answers) {
    submit.mockRejectedValueOnce(toLedgerError({ code, errorCategory, cause }));
  }
  const submission = { commandId: 'c', actAs: 'party', commands: [] };
  const options = { ledger: { submit }, log: pino({ level: 'silent' }), signal: AbortSignal.timeout(20_000) };
  expect(await submitUntilDecided(submission, options)).toMatchObject(verdict);
});
