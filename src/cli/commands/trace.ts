/** The auditor's view of one workflow. */
import { Command, Option } from 'commander';
import type { Step } from '../../audit/step.js';
import type { History } from '../../audit/traces.js';
import { excerpt } from '../../util/json.js';
import { connect } from '../client.js';
import { type ServerOptions, withServer } from '../options.js';
import { plain, print, printJson, printTable, shortParty } from '../output.js';

function printSteps({ history, steps }: { history: History; steps: Step[] }): void {
  const rows = steps.map((step) => [
    step.time ?? '',
    step.kind,
    step.agentId ?? shortParty(step.owner),
    shortParty(step.consumer),
    excerpt(step.requestId ?? '', 12),
    step.updateId ?? '(pruned)',
    excerpt([step.outcome, step.reason].filter(Boolean).join(': '), 80),
  ]);
  if (rows.length === 0) print('This party sees nothing under that trace id.');
  else printTable([['TIME', 'STEP', 'AGENT', 'CONSUMER', 'REQUEST', 'UPDATE', 'DETAIL'], ...rows]);
  for (const warning of history.warnings) print(warning);
}

async function trace(traceId: string, options: ServerOptions & { csv?: boolean }): Promise<void> {
  const client = await connect(options);
  const path = `/v1/traces/${encodeURIComponent(traceId)}`;
  if (!options.csv) return (options.json ? printJson : printSteps)(await client.call(path));
  // Nothing is printed until all has come, so that a broken connection leaves no file that looks whole.
  const csv = await client.bytes(path, { query: { format: 'csv' } });
  process.stdout.write(process.stdout.isTTY ? plain(csv.toString()) : csv);
}

export const traceCommand = (): Command =>
  withServer(new Command('trace').description('as an auditor: print everything under one trace id'))
    .argument('<trace-id>', "the workflow's id")
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .action(trace);
