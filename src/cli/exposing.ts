/** Puts an existing agent behind the worker, and offers it on the ledger. */
import type { Logger } from 'pino';
import { parseEndpointUrl } from '../a2a/upstream/endpoint.js';
import { assertNoSecret, describeUpstream } from '../a2a/upstream/index.js';
import { registerFeed } from '../bridge/cursor.js';
import { nameOf } from '../bridge/fees/terms.js';
import type { Owner } from '../bridge/owner/owner.js';
import { createOwner } from '../bridge/owner/owner.js';
import type { Revision } from '../bridge/owner/revision.js';
import { serviceQuery } from '../bridge/service-events.js';
import { jobFeed } from '../bridge/worker/worker.js';
import type { Ledger } from '../ledger/ledger.js';
import { CantonA2AError } from '../util/errors.js';
import { type Config, checkName, type WorkerConfig } from './config.js';
import { connectLedger, readCapabilities } from './resources.js';
import { workerFeeSettings } from './roles/fees.js';
import { reachOf } from './secrets.js';
import { openNamedStore } from './stores.js';

export interface Exposure extends Omit<Revision, 'endpoint' | 'profile'> {
  url: string;
  /** By default, made from the agent's name. */
  agentId?: string;
  protocol?: 'a2a' | 'mcp';
  /** Keeps the agent's address off the ledger. An endpoint that is opaque already stays so. */
  opaque?: boolean;
}

export const OPAQUE = 'urn:canton-a2a:agent:';

export function ensureAgentParty(ledger: Ledger, owner: string, agentId: string): Promise<string> {
  const [hint] = owner.split('::');
  return ledger.ensureParty(`${hint}-agent-${agentId}`, `${hint}::agent::${agentId}`);
}

export async function asOwner<T>(
  config: Config,
  log: Logger,
  work: (owner: Owner, worker: WorkerConfig, ledger: Ledger) => Promise<T>,
): Promise<T> {
  const { worker } = config;
  if (!worker) throw new CantonA2AError('invalid', 'This is for an owner, so the configuration needs worker.owner.');
  const instruments = workerFeeSettings(worker)?.instruments.map(nameOf);
  const ledger = connectLedger(config);
  const owner = createOwner({ party: worker.owner, capabilities: readCapabilities(config), ledger, log, instruments });
  return work(owner, worker, ledger).finally(() => ledger.close());
}

const slugOf = (name: string): string =>
  name
    .normalize('NFKD')
    .toLowerCase()
    .match(/[a-z\d]+/g)
    ?.join('-')
    .slice(0, 64) ?? '';

/** Credentials go only to the address that they were configured for. */
function configuredAgent({ agents }: WorkerConfig, url: string, agentId?: string) {
  const isAtUrl = (other?: string) =>
    other !== undefined && parseEndpointUrl(other).href === parseEndpointUrl(url).href;
  const found = Object.entries(agents).find(([id, agent]) => (agentId ? id === agentId : isAtUrl(agent.url)));
  if (found?.[1].url === undefined || isAtUrl(found[1].url)) return found;
  throw new CantonA2AError(
    'invalid',
    `worker.agents.${found[0]}.url is another address. Change it there, or use another id.`,
  );
}

export function expose(config: Config, exposure: Exposure, log: Logger) {
  const { url, agentId: givenId, protocol: givenProtocol, opaque, ...revision } = exposure;
  return asOwner(config, log, async (owner, worker, ledger) => {
    assertNoSecret(url);
    const [knownId, known] = configuredAgent(worker, url, givenId) ?? [];
    const reach = knownId ? reachOf(knownId, known) : undefined;
    const found = await describeUpstream({ ...reach, url, protocol: givenProtocol ?? known?.protocol });
    const agentId = checkName(givenId ?? knownId ?? slugOf(found.profile.name), "The agent's id (set it with --id)");
    configuredAgent(worker, url, agentId);

    const [role] = (await owner.holdings(agentId)).roles;
    if (role && !givenId && !knownId && role.endpoint !== found.url) {
      throw new CantonA2AError(
        'conflict',
        `An agent "${agentId}" exists. Pass --id ${agentId} to replace it, or another id.`,
      );
    }
    const isOpaque = opaque ?? role?.endpoint.startsWith(OPAQUE);
    const change = { ...revision, endpoint: isOpaque ? OPAQUE + agentId : found.url, profile: found.profile };
    owner.check(change, role);
    const party = role?.agent ?? known?.party ?? (await ensureAgentParty(ledger, worker.owner, agentId));

    // The worker must know the feed before any request can exist, or it would hold the first ones.
    const store = await openNamedStore({ config, log }, 'worker');
    try {
      const end = await ledger.end();
      // With no history, a request in the first snapshot may be older than the store, unless there are none now.
      const isIdle = ledger.historyless && (await ledger.snapshot(serviceQuery(party), end)).length === 0;
      await store.write((tx) => registerFeed(tx, jobFeed(party), end, isIdle ? end : 0));
      const row = { party, url: found.url, protocol: found.protocol };
      await store.write(({ db }) =>
        db
          .insertInto('exposures')
          .values({ agent_id: agentId, ...row })
          .onConflict((conflict) => conflict.column('agent_id').doUpdateSet(row))
          .execute(),
      );
    } finally {
      await store.close();
    }
    return owner.revise(agentId, change, party);
  });
}
