/** Opens the door that the configuration describes. */
import type { Logger } from 'pino';
import { type Door, openDoor } from '../access/door.js';
import { createPolicy } from '../access/policy.js';
import type { Store } from '../store/store.js';
import { CantonA2AError } from '../util/errors.js';
import type { Config, Secret } from './config.js';
import { readSecret } from './secrets.js';

const MIN_KEY_LENGTH = 16;

export function doorSettingsOf(config: Config) {
  const { ledger, networks, tiers, oidc, adminToken, anonymousParty } = config;
  const policy = createPolicy([ledger.network, ...Object.keys(networks)], tiers);
  const seen = new Set<string>();

  function read(secret: Secret, setting: string): string {
    const key = readSecret(secret, setting);
    if (key.length < MIN_KEY_LENGTH || !/^[!-~]+$/.test(key)) {
      throw new CantonA2AError(
        'invalid',
        `${setting} must be at least ${MIN_KEY_LENGTH} ASCII characters, with no spaces.`,
      );
    }
    if (seen.has(key))
      throw new CantonA2AError('invalid', `${setting} is the same as an earlier key. Each must be its own.`);
    seen.add(key);
    return key;
  }

  for (const [index, rule] of (oidc?.rules ?? []).entries()) policy.check(rule, `oidc.rules.${index}`);
  const apiKeys = config.apiKeys.map((key, index) => {
    policy.check(key, `apiKeys.${index}`);
    return { ...key, key: read(key.key, `apiKeys.${index}.key`) };
  });
  return { policy, apiKeys, oidc, anonymousParty, adminToken: adminToken && read(adminToken, 'adminToken') };
}

export const openConfiguredDoor = (config: Config, store: Store, log: Logger): Promise<Door> =>
  openDoor({ ...doorSettingsOf(config), store, log });
