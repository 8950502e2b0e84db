/** The routes that go straight to one network's ledger: watching a party, the auditor's view, and administration. */
import { ledgerAdminRoutes } from '../../api/ledger-admin.js';
import { createReaders } from '../../api/reader.js';
import { traceRoutes } from '../../api/traces.js';
import { watchRoutes } from '../../api/watch.js';
import { startTraces, type Traces } from '../../audit/traces.js';
import { schemaCheck } from '../../util/schemas.js';
import { checkParty } from '../config.js';
import { type Host, type RunningRole, takeStore } from './role.js';

const checkAuditor = schemaCheck<{ parties: string[] }>('auditor.schema.json');

export const auditorParties = (auditor: unknown): string[] =>
  checkAuditor(auditor, 'auditor').parties.map((party, index) => checkParty(party, `auditor.parties.${index}`));

async function startAuditor(host: Host): Promise<Traces> {
  const { config, ledger, log, cleanup } = host;
  const parties = auditorParties(config.auditor);
  const traces = await startTraces({ parties, ledger, log, store: await takeStore(host, 'auditor') });
  cleanup.add(traces.stop);
  return traces;
}

export async function startLedgerRoutes(host: Host): Promise<RunningRole> {
  const { config, access, ledger, log, routes } = host;
  const traces = config.auditor && (await startAuditor(host));
  const openRead = createReaders(host);
  routes.routers.push(
    watchRoutes({ ledger, openRead, log }),
    traceRoutes({ traces, access, openRead }),
    ledgerAdminRoutes({ ledger, access }),
  );
  return { feeds: () => traces?.feeds() ?? [], backlog: () => 0 };
}
