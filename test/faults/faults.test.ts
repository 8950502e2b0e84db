/** A short run with every kind of fault. docs/faults.md has the long ones. */
import { expect, it } from 'vitest';
import { onCanton } from '../support/ledger.js';
import { runFaults } from './run.js';

const { TEST_DATABASE_URL } = process.env;
const databases = [['SQLite', 1], ...(TEST_DATABASE_URL ? [['PostgreSQL replicas', 2, TEST_DATABASE_URL]] : [])];

it.skipIf(onCanton).for(databases)(
  'nothing is lost, run twice, overspent or shown to the wrong party, on %s',
  { timeout: 900_000 },
  async ([_name, seed, databaseUrl]) => {
    const { violations, reasons, ends, faults, folder } = await runFaults({ seed, tasks: 300, databaseUrl });
    expect(violations, `The logs and the history are in ${folder}`).toEqual({});
    // A limit that no task reached, or an end that none had, would have been checked for nothing.
    for (const limit of ['maxRequestsPerDay', 'spending_policy', 'maxAmountPerRequest']) {
      expect(Object.keys(reasons).join()).toContain(limit);
    }
    expect(Object.keys(ends)).toEqual(expect.arrayContaining(['COMPLETED', 'FAILED', 'CANCELED', 'REJECTED']));
    expect(faults).toMatchObject({ 'the participant restarts': 1, 'the ledger is reset': 1 });
  },
);
