/** Opens what a configuration names. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Capabilities, loadCapabilities } from '../bridge/capabilities.js';
import { createJsonApiLedger } from '../ledger/json-api/driver.js';
import type { Ledger } from '../ledger/ledger.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import type { Config } from './config.js';
import { readDataFile } from './files.js';
import { ledgerReachOf } from './secrets.js';

export const connectLedger = ({ ledger }: Config): Ledger => createJsonApiLedger(ledgerReachOf(ledger));

export const readCapabilities = ({ capabilities }: Config): Capabilities =>
  loadCapabilities(Object.fromEntries(capabilities.map((path) => [path, readDataFile(path)])));

/** The path of a file in the data folder, which only its user may enter. */
export function dataFile(dataDir: string, name: string): string {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new CantonA2AError('invalid', `Cannot use ${dataDir} as the data folder: ${messageOf(error)}`);
  }
  return join(dataDir, name);
}

/** Closes what was opened, last first, once. */
export function createCleanup() {
  const steps: (() => unknown)[] = [];
  let running: Promise<void> | undefined;
  async function run(): Promise<void> {
    for (const step of steps.reverse()) await step();
  }
  return {
    add: (step: () => unknown) => void steps.push(step),
    run: () => (running ??= run()),
  };
}

export type Cleanup = ReturnType<typeof createCleanup>;
