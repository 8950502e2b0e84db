#!/usr/bin/env node
import { CantonA2AError } from '../util/errors.js';
import { printError } from './output.js';
import { createProgram } from './program.js';
import { endProgress } from './progress.js';

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
);
process.on('exit', endProgress);

let json = false;
const program = (await createProgram(process.argv[2])).hook('preAction', (_program, command) => {
  json = Boolean(command.opts().json);
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CantonA2AError)) throw error;
  printError(error, json);
  process.exitCode = 1;
}
