/** Puts a program's functions behind the worker, and offers them on the ledger. */
import type { Logger } from 'pino';
import { createFunctionUpstream } from '../a2a/upstream/function.js';
import type { CapabilityFunction, FunctionAgent } from '../a2a/upstream/function-agent.js';
import { profileOf } from '../a2a/upstream/profile.js';
import { EXCHANGE, Types } from '../bridge/model.js';
import type { Owner } from '../bridge/owner/owner.js';
import { CantonA2AError } from '../util/errors.js';
import { type Config, checkName, checkParty, networkConfigs } from './config.js';
import { asOwner, ensureAgentParty, OPAQUE } from './exposing.js';
import { readCapabilities } from './resources.js';

const invalid = (message: string) => new CantonA2AError('invalid', message);

function checked(agentId: string, agent: FunctionAgent, config: Config) {
  const setting = `agents.${checkName(agentId, 'An id in agents')}.capabilities`;
  const known = readCapabilities(config);
  const functions = new Map<string, CapabilityFunction<never>>();
  for (const [id, run] of Object.entries(agent.capabilities ?? {})) {
    if (id === EXCHANGE || !known.get(id))
      throw invalid(`${setting}.${id} is no typed capability. Check its spelling, or add its manifest to the config.`);
    if (typeof run !== 'function') throw invalid(`${setting}.${id} must be a function.`);
    functions.set(id, run);
  }
  if (functions.size === 0) throw invalid(`${setting} needs a function, such as { pricing(input) { … } }.`);
  const builtIn = [...functions.keys()].filter((id) => known.get(id)?.manifest.role === Types.agentRole);
  for (const party of agent.consumers ?? []) checkParty(party, `Each of agents.${agentId}.consumers`);
  if (agent.consumers && builtIn.length < functions.size)
    throw invalid(`agents.${agentId}.consumers is for built-in capabilities. An imported one's role is yours to make.`);
  return { functions, builtIn };
}

/** Adds the agent to the worker's settings. The result offers it, and is for when the worker has started. */
async function add(agentId: string, agent: FunctionAgent, config: Config, log: Logger) {
  const { functions, builtIn } = checked(agentId, agent, config);
  const party = await asOwner(config, log, async (owner, worker, ledger) => {
    const settings = worker.agents[agentId] ?? {};
    if (settings.url || Object.keys(settings.capabilities ?? {}).length > 0)
      throw invalid(`worker.agents.${agentId} is served by functions, so it takes no url and no capabilities.`);
    const [role] = (await owner.holdings(agentId)).roles;
    // A message of that kind names its own skill, and so could reach a function with an input that nobody checked.
    if (role?.offer?.capabilities.includes(EXCHANGE))
      throw new CantonA2AError('conflict', `The agent "${agentId}" exists, and takes any message. Use another id.`);
    const party = settings.party ?? role?.agent ?? (await ensureAgentParty(ledger, worker.owner, agentId));
    // Not in place: in YAML, two networks may share one list of agents.
    worker.agents = {
      ...worker.agents,
      [agentId]: { ...settings, party, upstream: createFunctionUpstream(functions) },
    };
    return party;
  });
  const { name = agentId, description, version = '1.0.0', consumers } = agent;
  const offer = {
    endpoint: OPAQUE + agentId,
    capabilities: builtIn,
    profile: profileOf({ name, description, version }, []),
  };

  async function revise(owner: Owner) {
    const present = (await owner.holdings(agentId)).roles.flatMap(({ observers }) => observers);
    const removeConsumers = consumers && present.filter((each) => !consumers.includes(each));
    return owner.revise(agentId, { ...offer, addConsumers: consumers, removeConsumers }, party);
  }
  // An imported capability has a role template of its own, which its owner creates.
  return async () => builtIn.length > 0 && asOwner(config, log, revise);
}

export async function addFunctionAgents(config: Config, agents: Record<string, FunctionAgent>, log: Logger) {
  const networks = networkConfigs(config).filter(({ worker }) => worker);
  const offers: (() => Promise<unknown>)[] = [];
  for (const [agentId, agent] of Object.entries(agents)) {
    if (networks.length === 0) throw invalid('Functions are served by a worker, so the config needs worker.owner.');
    for (const network of networks) offers.push(await add(agentId, agent, network, log));
  }
  return offers;
}
