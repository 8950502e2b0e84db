import { Command, Option } from 'commander';
import { type ConfigOptions, configOf, repeated, withConfig } from '../options.js';
import { print } from '../output.js';
import { waitingFor } from '../progress.js';
import { revisionOf, type TermsOptions, withTerms } from './terms.js';

interface Options extends ConfigOptions, TermsOptions {
  id?: string;
  protocol?: 'a2a' | 'mcp';
  capability?: string[];
  opaque?: boolean;
}

const WHO_SEES =
  'Consumers and auditors see the endpoint above. Each request and its result stay on the ledger, where the owner,\n' +
  "the agent's party, that one consumer and the auditors can read them, as can the operators of their participants.";

export const exposeCommand = (): Command =>
  withConfig(
    withTerms(
      new Command('expose')
        .description('offer an existing A2A agent or MCP server on the ledger, or bring its offer up to date')
        .argument('<url>', "any address of the agent, such as its card's")
        .option('--id <id>', "the agent's id; by default made from its name")
        .addOption(new Option('--protocol <name>', 'by default A2A is tried, then MCP').choices(['a2a', 'mcp']))
        .option('--capability <id>', 'exchange (the default), settlement, compliance or pricing (repeatable)', repeated)
        .option('--opaque', "keep the agent's address off the ledger")
        .option('--no-opaque', 'put the address of an opaque agent on the ledger'),
    ),
  ).action(async (url: string, options: Options) => {
    const { id: agentId, protocol, opaque, capability: capabilities } = options;
    const [config, revision] = [await configOf(options), await revisionOf(options)];
    const [{ expose }, { createLog }, { printHoldings }] = await Promise.all([
      import('../exposing.js'),
      import('../../util/log.js'),
      import('./holdings.js'),
    ]);
    const exposure = { ...revision, url, agentId, protocol, opaque, capabilities };
    waitingFor('the agent and the ledger');
    printHoldings(await expose(config, exposure, createLog('warn')), options.json);
    if (!options.json) print(WHO_SEES);
  });
