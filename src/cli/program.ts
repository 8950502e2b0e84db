import { Command } from 'commander';
import { packageVersion } from '../util/package.js';
import { addExamples } from './examples.js';

const COMMANDS: Record<string, () => Promise<Command>> = {
  dev: async () => (await import('./commands/run.js')).devCommand(),
  serve: async () => (await import('./commands/run.js')).serveCommand(),
  expose: async () => (await import('./commands/expose.js')).exposeCommand(),
  agents: async () => (await import('./commands/agents.js')).agentsCommand(),
  send: async () => (await import('./commands/send.js')).sendCommand(),
  tasks: async () => (await import('./commands/tasks.js')).tasksCommand(),
  watch: async () => (await import('./commands/watch.js')).watchCommand(),
  trace: async () => (await import('./commands/trace.js')).traceCommand(),
  keys: async () => (await import('./commands/keys.js')).keysCommand(),
  ledger: async () => (await import('./commands/ledger.js')).ledgerCommand(),
  capability: async () => (await import('./commands/capability.js')).capabilityCommand(),
  store: async () => (await import('./commands/store.js')).storeCommand(),
  doctor: async () => (await import('./commands/doctor.js')).doctorCommand(),
};

const EXIT_CODES = `
The exit code is 0 on success and 1 on an error. A command that has other codes lists them in its own help.`;

/** Loads only the command that is named, where there is such a one. */
export async function createProgram(name = ''): Promise<Command> {
  const program = new Command('canton-a2a')
    .description('Makes existing A2A agents work as Canton services.')
    .version(packageVersion())
    .enablePositionalOptions();
  const named = Object.entries(COMMANDS).filter(([each]) => each === name || !Object.hasOwn(COMMANDS, name));
  for (const command of await Promise.all(named.map(([, load]) => load()))) program.addCommand(command);
  addExamples(program);
  return program.addHelpText('after', EXIT_CODES);
}
