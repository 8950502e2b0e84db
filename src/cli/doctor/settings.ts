import { createGuard } from '../../a2a/outbound/guard.js';
import type { Capabilities } from '../../bridge/capabilities.js';
import { about, aboutNetwork } from '../about.js';
import type { Config } from '../config.js';
import { doorSettingsOf } from '../door.js';
import { assertServable } from '../node.js';
import { connectLedger, readCapabilities } from '../resources.js';
import { feeOptionsOf, workerFeesOf } from '../roles/fees.js';
import { mandateSettingsOf } from '../roles/mandates.js';
import { checkAgent } from '../roles/provider.js';
import { auditorParties } from '../roles/reading.js';
import { databaseUrlOf, signingKeysOf } from '../secrets.js';

async function checkNetwork(config: Config, capabilities: Capabilities): Promise<void> {
  const { registry, gateway, worker, auditor } = config;
  await connectLedger(config).close();
  signingKeysOf(registry?.signingKeys, 'registry.signingKeys');
  await about('gateway.allowWebhooks', () => createGuard({ allow: gateway?.allowWebhooks })).close();
  mandateSettingsOf(gateway?.mandates);
  feeOptionsOf({ config });
  if (worker) workerFeesOf(worker);
  for (const [agentId, agent] of Object.entries(worker?.agents ?? {})) checkAgent(agentId, agent, capabilities);
  if (auditor) auditorParties(auditor);
}

/** Reads the settings and their secrets as `serve` does when it starts, and fails with its errors. */
export async function checkSettings(whole: Config, configs: Config[]): Promise<void> {
  const capabilities = readCapabilities(whole);
  doorSettingsOf(whole);
  if (whole.database) databaseUrlOf(whole.database);
  for (const config of configs) {
    assertServable(config, whole);
    await checkNetwork(config, capabilities).catch(aboutNetwork(config));
  }
}
