#!/usr/bin/env node
import { Command } from 'commander';
import { CantonA2AError } from '../util/errors.js';
import { packageVersion } from '../util/package.js';
import { agentsCommand } from './commands/agents.js';
import { capabilityCommand } from './commands/capability.js';
import { exposeCommand } from './commands/expose.js';
import { keysCommand } from './commands/keys.js';
import { ledgerCommand } from './commands/ledger.js';
import { devCommand, serveCommand } from './commands/run.js';
import { sendCommand } from './commands/send.js';
import { tasksCommand } from './commands/tasks.js';
import { traceCommand } from './commands/trace.js';
import { watchCommand } from './commands/watch.js';
import { plain } from './output.js';

const program = new Command('canton-a2a')
  .description('Makes existing A2A agents work as Canton services.')
  .version(packageVersion())
  .enablePositionalOptions();
for (const command of [
  devCommand,
  serveCommand,
  exposeCommand,
  agentsCommand,
  sendCommand,
  tasksCommand,
  watchCommand,
  traceCommand,
  keysCommand,
  ledgerCommand,
  capabilityCommand,
]) {
  program.addCommand(command());
}

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CantonA2AError)) throw error;
  process.stderr.write(`canton-a2a: ${plain(error.message)}\n`);
  process.exitCode = 1;
}
