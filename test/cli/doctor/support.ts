import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { examine } from '../../../src/cli/doctor/doctor.js';

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-doctor-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function configFile(config, folder = scratch()) {
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  return join(folder, 'config.json');
}

export const examineConfig = (config, options = {}) =>
  examine({ config: configFile(config), dataDir: '', timeout: 60, ...options });

/** Each finding that is not ok, as one line. */
export const troubles = (findings) =>
  findings
    .filter(({ status }) => status !== 'ok')
    .map(({ status, check, subject, message, fix }) =>
      [status, check, subject, message, fix].filter(Boolean).join(' | '),
    );

/** A manifest file for a capability whose templates are in this package. */
export function manifestIn(packageName) {
  const text = readFileSync(new URL('../../../schemas/capabilities/pricing.json', import.meta.url), 'utf8');
  const manifest = JSON.parse(text.replace(/canton-a2a-capabilities:[\w.:]+/g, `${packageName}:Main:Note`));
  return configFile({ ...manifest, id: 'imported' });
}
