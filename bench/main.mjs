/** `npm run bench`: prints the tables of docs/speed.md. Progress and what is left out go to standard error. */
import { cpus, totalmem } from 'node:os';
import { Argument, Command } from 'commander';
import { register } from 'tsx/esm/api';
import { figure } from './support/measure.mjs';
import { stopAll } from './support/processes.mjs';

const TABLES = ['canton', 'calls', 'scale', 'flow', 'streams', 'postgres', 'outage', 'cli'];

const program = new Command('npm run bench --')
  .addArgument(new Argument('[tables...]', 'the tables to measure').choices(TABLES).default(TABLES, 'all'))
  .option(
    '--rows <pattern>',
    'in calls, scale, postgres and cli: only the rows whose first cells match',
    (text) => new RegExp(text),
    /./,
  )
  .option('--tasks <count>', 'in flow: how many tasks to run', Number, 20_000)
  .parse();
const { rows: pattern, tasks } = program.opts();
if (!Number.isInteger(tasks) || tasks < 10) program.error('--tasks takes a whole number, 10 or more.');

// The Canton table uses the tests' two institutions, which are in TypeScript.
register();

const isWanted = (...cells) => pattern.test(cells.join(' '));
const printRow = (cells) =>
  console.log(`| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)).join(' | ')} |`);

console.log(`${cpus().length} cores of ${cpus()[0].model}, ${figure(totalmem() / 1e9)} GB, Node ${process.version}`);
for (const name of program.processedArgs[0]) {
  const { title, columns, needs, rows } = await import(`./tables/${name}.mjs`);
  if (needs && !process.env[needs]) {
    console.error(`\n"${title}" is left out, as ${needs} is not set.`);
    continue;
  }
  const began = Date.now();
  console.log(`\n## ${title}\n`);
  printRow(columns);
  console.log(`|${'---|'.repeat(columns.length)}`);
  for await (const row of rows({ isWanted, tasks })) printRow(row);
  await stopAll();
  console.error(`\n${name} took ${Math.round((Date.now() - began) / 1000)} s.`);
}
process.exit();
