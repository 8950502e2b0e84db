/** The routes that go straight to one network's ledger: watching a party, the auditor's view, and administration. */
import type { Host, RunningRole } from './role.js';

export async function startLedgerRoutes(_host: Host): Promise<RunningRole> {
  return { feeds: () => [], backlog: () => 0 };
}
