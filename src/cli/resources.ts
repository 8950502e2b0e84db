/** Opens what a configuration names. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Capabilities, loadCapabilities } from '../bridge/capabilities.js';
import { OWN_TEMPLATES } from '../bridge/own-templates.js';
import { createJsonApiLedger } from '../ledger/json-api/driver.js';
import { createJsonApiV1Ledger } from '../ledger/json-api-v1/driver.js';
import type { Ledger } from '../ledger/ledger.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import type { Config } from './config.js';
import { readDataFile } from './files.js';
import { ledgerReachOf } from './secrets.js';

/** The first setting that needs what only JSON API v2 has. */
function needsV2({ capabilities, gateway, worker, auditor }: Config): string | undefined {
  if (capabilities.length > 0) return 'capabilities';
  if (gateway?.fees) return 'gateway.fees';
  if (worker?.fees) return 'worker.fees';
  return auditor && 'auditor';
}

export function connectLedger(config: Config): Ledger {
  const { tokens, ...reach } = ledgerReachOf(config.ledger);
  if (config.ledger.api !== 'v1') return createJsonApiLedger({ ...reach, tokens });
  const setting = needsV2(config);
  if (setting) {
    throw new CantonA2AError('invalid', `${setting} does not work with ledger.api: v1. See docs/json-api-v1.md.`);
  }
  if (!tokens) {
    throw new CantonA2AError(
      'invalid',
      'JSON API v1 learns its parties from a token. Set ledger.token or ledger.oauth.',
    );
  }
  return createJsonApiV1Ledger({ ...reach, tokens, model: OWN_TEMPLATES });
}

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
