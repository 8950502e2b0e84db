/** Checks a configuration and all that it names. It writes to no ledger, store or agent. */
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { type AgentConfig, type Config, networkConfigs } from '../config.js';
import { type ConfigOptions, configOf, wholeConfigOf } from '../options.js';
import { type Cleanup, createCleanup } from '../resources.js';
import { type Finding, fail, type InTime, ok, skipped, timeLimit, withoutTokens } from './findings.js';
import { checkParticipant } from './participant.js';
import { needsOf } from './rights.js';
import { checkSettings } from './settings.js';
import { checkDatabase, checkFolder } from './stores.js';
import { checkUpstream } from './upstream.js';

function checkAgents(agents: Map<string, AgentConfig>, inTime: InTime): Promise<Finding[]> {
  const checks = [...agents].map(async ([agentId, agent]) => {
    const verdict = await inTime((signal) => checkUpstream(agentId, agent, signal)).catch((error) => {
      const saysHow = error instanceof CantonA2AError && error.code === 'invalid';
      const fix = `Start the agent, or correct its address: in worker.agents.${agentId}.url, or with \`canton-a2a expose\`.`;
      return fail(messageOf(error), saysHow ? undefined : fix);
    });
    return { check: 'agent', subject: agentId, ...verdict };
  });
  return Promise.all(checks);
}

async function checkNetwork(whole: Config, config: Config, inTime: InTime, cleanup: Cleanup): Promise<Finding[]> {
  const { database } = config;
  const { verdict, exposures } = database ? await checkDatabase(config, database, inTime) : checkFolder(config);
  const findings: Finding[] = [{ check: database ? 'database' : 'data folder', ...verdict }];
  const agents = new Map(Object.entries(config.worker?.agents ?? {}));
  for (const { agent_id: id, protocol, ...exposed } of (config.worker && exposures) ?? []) {
    agents.set(id, { ...exposed, protocol: protocol as AgentConfig['protocol'], ...agents.get(id) });
  }
  const upstreams = checkAgents(agents, inTime);
  const needs = needsOf(whole, config, agents);
  for await (const finding of checkParticipant({ config, needs, inTime, cleanup })) findings.push(finding);
  findings.push(...(await upstreams));
  if (config.worker && !exposures) {
    findings.push({ check: 'agent', ...skipped('Exposed agents are checked once the store can be read.') });
  }
  return findings.map((finding) => ({ network: config.ledger.network, ...finding }));
}

async function readConfigs(options: ConfigOptions) {
  const whole = await wholeConfigOf(options);
  const configs = options.network ? [await configOf(options)] : networkConfigs(whole);
  await checkSettings(whole, configs);
  return { whole, configs };
}

export async function examine(options: ConfigOptions & { timeout: number }): Promise<Finding[]> {
  const read = await readConfigs(options).catch((error) => {
    if (error instanceof CantonA2AError) return error;
    throw error;
  });
  if (read instanceof CantonA2AError) return [{ check: 'config', ...fail(read.message) }];
  const cleanup = createCleanup();
  const inTime = timeLimit(options.timeout);
  const networks = await Promise.all(read.configs.map((config) => checkNetwork(read.whole, config, inTime, cleanup)));
  await cleanup.run();
  return [{ check: 'config', ...ok('It is valid, and its secrets can be read.') }, ...networks.flat()].map(
    (finding) => ({
      ...finding,
      message: withoutTokens(finding.message),
    }),
  );
}
