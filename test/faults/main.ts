/** The command line for long runs. docs/faults.md describes it. */
import { Command, InvalidArgumentError } from 'commander';
import { runFaults } from './run.js';

function whole(text) {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number.');
}

const options = new Command('test:faults')
  .description('run tasks under faults, on PostgreSQL where TEST_DATABASE_URL is set and on Canton where CANTON_URL is')
  .option('--seed <n>', 'decides the tasks, and the order and length of the faults', whole, 1)
  .option('--tasks <n>', 'the least number of tasks', whole, 1000)
  .option('--faults <n>', 'how many faults; by default one of each kind', whole)
  .option('--only <pattern>', 'only the faults whose names match')
  .option('--callers <n>', 'tasks in flight at once', whole, 16)
  .option('--replicas <n>', 'processes of each role, on PostgreSQL; by default 2', whole)
  .option('--keep', 'keep the logs and the history of a sound run too')
  .parse()
  .opts();

const { TEST_DATABASE_URL: databaseUrl, CANTON_RESTART_COMMAND: restart, CANTON_PRUNE_COMMAND: prune } = process.env;
if (options.replicas > 1 && !databaseUrl) throw new Error('Replicas need PostgreSQL. Set TEST_DATABASE_URL.');

// The agents' SDK prints a stack for each error that it answers with, and the faults cause many.
console.error = console.warn = () => {};
const say = (line) => process.stderr.write(`${new Date().toISOString()} ${line}\n`);
const report = await runFaults({ ...options, databaseUrl, commands: { restart, prune }, say });
console.log(JSON.stringify(report, null, 2));
process.exitCode = Object.keys(report.violations).length > 0 ? 1 : 0;
