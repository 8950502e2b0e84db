/** Browsing, for callers, and the changes that an owner makes on the ledger. */
import { Command } from 'commander';
import type { Owner } from '../../bridge/owner/owner.js';
import type { Holdings } from '../../bridge/owner/plan.js';
import { excerpt } from '../../util/json.js';
import { connectCaller } from '../client.js';
import {
  type ConfigOptions,
  configOf,
  repeated,
  type ServerOptions,
  wholeNumber,
  withConfig,
  withServer,
} from '../options.js';
import { print, printJson, printTable, shortParty } from '../output.js';
import { waitingFor } from '../progress.js';
import { revisionOf, type TermsOptions, withTerms } from './terms.js';

async function asOwner<T>(options: ConfigOptions, work: (owner: Owner) => Promise<T>): Promise<T> {
  const [exposing, { createLog }] = await Promise.all([import('../exposing.js'), import('../../util/log.js')]);
  waitingFor('the ledger');
  return exposing.asOwner(await configOf(options), createLog('warn'), work);
}

async function showHoldings(options: ConfigOptions, work: (owner: Owner) => Promise<Holdings>): Promise<void> {
  (await import('./holdings.js')).printHoldings(await asOwner(options, work), options.json);
}

export function agentsCommand(): Command {
  const agents = new Command('agents').description('browse agents, or manage your own');
  const sub = (name: string, description: string, isDefault = false) =>
    agents.command(name, { isDefault }).description(description);

  withServer(sub('list', 'list or search the agents that you can see', true))
    .option('-q, --query <words>', 'search for these words')
    .option('--limit <n>', 'the most to list', wholeNumber, '100')
    .action(async (options: ServerOptions & { query?: string; limit: string }) => {
      const found = await (await connectCaller(options)).agents({ q: options.query, limit: Number(options.limit) });
      if (options.json) return printJson({ agents: found });
      if (found.length === 0) return print('No agents were found.');
      const rows = found.map((agent) => [
        agent.agentId,
        shortParty(agent.owner),
        excerpt(agent.name, 40),
        excerpt(agent.description, 80),
      ]);
      printTable([['AGENT', 'OWNER', 'NAME', 'DESCRIPTION'], ...rows]);
    });

  withServer(sub('show', "print an agent's terms, skills and track record"))
    .argument('<agent>', 'AGENT_ID, or OWNER/AGENT_ID')
    .action(async (name: string, options: ServerOptions) => {
      const agent = await (await connectCaller(options)).agent(name);
      if (options.json) printJson(agent);
      else print((await import('yaml')).stringify(agent));
    });

  withConfig(sub('mine', 'as the owner: list your roles, with their consumers and terms')).action(
    (options: ConfigOptions) => showHoldings(options, (owner) => owner.holdings()),
  );

  withConfig(withTerms(sub('update', "as the owner: change an agent's terms, consumers, auditors or listing")))
    .argument('<id>')
    .option('--remove-consumer <party>', 'stop this party from calling the agent (repeatable)', repeated)
    .option('--remove-auditor <party>', 'stop this party from reading new requests (repeatable)', repeated)
    .option('--only <party>', "change only this consumer's terms")
    .option('--endpoint <url>', 'the endpoint on the ledger; to move the agent itself, run `expose` again')
    .action(async (id: string, options: ConfigOptions & TermsOptions & { endpoint?: string }) => {
      const { endpoint } = options;
      if (endpoint !== undefined && !endpoint.startsWith('urn:'))
        (await import('../../a2a/upstream/endpoint.js')).assertNoSecret(endpoint);
      const revision = { ...(await revisionOf(options)), endpoint };
      await showHoldings(options, (owner) => owner.revise(id, revision));
    });

  withConfig(sub('retire', "as the owner: archive an agent's roles and listing; open requests are still served"))
    .argument('<id>')
    .action(async (agentId: string, options: ConfigOptions) => {
      await asOwner(options, (owner) => owner.retire(agentId));
      if (options.json) printJson({ agentId });
      else print(`Retired ${agentId}.`);
    });

  for (const [action, what, done] of [
    ['cancel', 'an open request', 'Cancelled'],
    ['dispute', 'a Service Record', 'Disputed'],
  ] as const) {
    withConfig(sub(action, `as the owner: ${action} ${what}`))
      .argument('<id>', "the task's id, or the contract's")
      .requiredOption('--reason <text>', 'it goes on the ledger')
      .action(async (id: string, options: ConfigOptions & { reason: string }) => {
        const contractId = await asOwner(options, (owner) => owner[action](id, options.reason));
        if (options.json) printJson({ contractId });
        else print(`${done} ${contractId}.`);
      });
  }
  return agents;
}
