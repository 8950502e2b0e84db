/** Starts the worker: the provider's side. It serves the agents that are configured or exposed, and no others. */
import { assertNoSecret, createUpstream } from '../../a2a/upstream/index.js';
import { jobRoutes } from '../../api/jobs.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import { EXCHANGE } from '../../bridge/model.js';
import type { Upstream } from '../../bridge/upstream.js';
import { DEFAULT_SETTINGS } from '../../bridge/worker/agent.js';
import { strayPath } from '../../bridge/worker/mapping.js';
import { createWorker } from '../../bridge/worker/worker.js';
import { repeat } from '../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { about } from '../about.js';
import type { AgentConfig, WorkerConfig } from '../config.js';
import { reachOf } from '../secrets.js';
import { workerFeesOf } from './fees.js';
import { type Host, type RunningRole, takeLeases, takeStore } from './role.js';

/** `expose` is another process, which leaves its word in the store. */
const EXPOSURE_POLL_MS = 500;

/** A mistake here would show only after an agent had done the work, so it stops the start. */
export function checkAgent(agentId: string, agent: AgentConfig, capabilities: Capabilities): void {
  const { url } = agent;
  if (url) about(`worker.agents.${agentId}.url`, () => assertNoSecret(url));
  reachOf(agentId, agent);
  for (const [id, mapping] of Object.entries(agent.capabilities ?? {})) {
    const { pattern = '', result = {} } = mapping;
    const fault = (problem: string) =>
      new CantonA2AError('invalid', `worker.agents.${agentId}.capabilities.${id}${problem}`);
    const manifest = id === EXCHANGE ? undefined : capabilities.get(id)?.manifest;
    if (!manifest) throw fault(' is no typed capability. Check its spelling, or add its manifest to "capabilities".');
    const fields = manifest.output.properties;
    const stray = Object.keys(result).find((field) => !Object.hasOwn(fields, field));
    if (stray) throw fault(`.result has no field "${stray}". Its fields are: ${Object.keys(fields).join(', ')}.`);
    const inputs = Object.keys(manifest.input.properties);
    const path = strayPath(mapping, inputs);
    if (path) {
      const known = `The input's fields are: ${inputs.join(', ')}. A reply also has text, data, match and metadata.`;
      throw fault(` uses {{${path}}}, which would always be empty. ${known}`);
    }
    try {
      new RegExp(pattern, 'u');
    } catch (error) {
      throw fault(`.pattern: ${messageOf(error)}`);
    }
  }
}

export async function startProviderRole(host: Host, settings: WorkerConfig): Promise<RunningRole> {
  const { capabilities, access, ledger, log, routes, cleanup } = host;
  const { owner, progress: pace, shutdownSeconds } = settings;
  const configured = new Map(Object.entries(settings.agents));
  for (const [agentId, agent] of configured) checkAgent(agentId, agent, capabilities);

  const fees = workerFeesOf(settings);
  const store = await takeStore(host, 'worker');
  const leases = await takeLeases(host, store);
  const worker = createWorker({ owner, capabilities, pace, shutdownSeconds, ledger, store, leases, log, fees });
  const upstreams: Upstream[] = [];
  cleanup.add(() => Promise.all(upstreams.map((upstream) => upstream.close())));
  cleanup.add(worker.stop);
  const served = new Map<string, string>();

  async function serveAll(): Promise<void> {
    const agents = new Map(configured);
    for (const { agent_id: id, party, url, protocol } of await store.db.selectFrom('exposures').selectAll().execute()) {
      agents.set(id, { party, url, protocol: protocol as AgentConfig['protocol'], ...configured.get(id) });
    }
    for (const [agentId, agent] of agents) {
      const { party, url, protocol } = agent;
      const address = JSON.stringify([party, url, protocol]);
      if (!party || served.get(agentId) === address) continue;
      const endpoint = url && { ...reachOf(agentId, agent), url, protocol };
      const upstream = agent.upstream ?? (endpoint && createUpstream({ endpoint, log: log.child({ agentId }) }));
      if (!upstream) continue;
      upstreams.push(upstream);
      served.set(agentId, address);
      await worker.serve({ ...DEFAULT_SETTINGS, ...agent, agentId, party, upstream });
      log.info({ agentId, party }, 'serving an agent');
    }
  }

  await serveAll();
  for (const agentId of configured.keys()) {
    if (!served.has(agentId)) log.warn({ agentId }, 'this agent has no party yet: run `canton-a2a expose` for it');
  }
  cleanup.add(repeat(EXPOSURE_POLL_MS, serveAll, (err) => log.error({ err }, 'an exposed agent could not be served')));
  routes.routers.push(jobRoutes({ worker, access }));
  const feeds = () => [...worker.feeds.values()];
  return { feeds, writerFeeds: feeds, backlog: worker.backlog, jobs: worker.load, store };
}
