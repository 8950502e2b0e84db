/** The options that several commands share. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { CantonA2AError } from '../util/errors.js';
import type { Config } from './config.js';

export const DEV_DATA_DIR = '.canton-a2a';
export const DEV_CONFIG = 'config.json';

export interface ConfigOptions {
  config?: string;
  dataDir: string;
  network?: string;
  json?: boolean;
}

export interface ServerOptions extends ConfigOptions {
  url?: string;
  key?: string;
  as?: string;
  adminToken?: string;
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function wholeNumber(text: string): string {
  if (/^\d{1,18}$/.test(text)) return BigInt(text).toString();
  throw new InvalidArgumentError('Expected a whole number, such as 5000.');
}

export interface Money {
  amount: string;
  currency: string;
}

export function money(text: string): Money {
  const [, amount, currency] = /^(\d+(?:\.\d+)?) ?([A-Za-z][A-Za-z0-9]{1,11})$/.exec(text.trim()) ?? [];
  if (amount && currency && !/^e\d/i.test(currency)) return { amount, currency: currency.toUpperCase() };
  throw new InvalidArgumentError('Expected an amount and a currency, such as "1250.50 USD".');
}

export const withConfig = (command: Command): Command =>
  command
    .addOption(new Option('--config <file>', 'the configuration file').env('CANTON_A2A_CONFIG'))
    .option('--data-dir <dir>', 'without --config: the data folder of a running `dev`', DEV_DATA_DIR)
    .addOption(new Option('--network <name>', 'the network, where there are several').env('CANTON_A2A_NETWORK'))
    .option('--json', 'print JSON');

export const withServer = (command: Command): Command =>
  withConfig(command)
    .option('--as <party>', "another of the key's parties")
    .addOption(new Option('--url <url>', "the server's address, in place of the configuration's").env('CANTON_A2A_URL'))
    .addOption(new Option('--key <key>', "an API key, in place of the configuration's first").env('CANTON_A2A_KEY'));

export const withAdmin = (command: Command): Command =>
  withServer(command).addOption(new Option('--admin-token <token>', 'the admin token').env('CANTON_A2A_ADMIN_TOKEN'));

/** With every network. */
export async function wholeConfigOf({ config, dataDir }: ConfigOptions): Promise<Config> {
  const file = config ?? join(dataDir, DEV_CONFIG);
  if (!config && !existsSync(file)) {
    throw new CantonA2AError(
      'invalid',
      `There is no ${file}. Start \`canton-a2a dev\` first, or pass --config or --url.`,
    );
  }
  return (await import('./config.js')).loadConfig(file);
}

/** For a command that goes to a ledger itself. */
export async function configOf(options: ConfigOptions): Promise<Config> {
  const all = (await import('./config.js')).networkConfigs(await wholeConfigOf(options));
  const [chosen, ...others] = all.filter(({ ledger }) => ledger.network === (options.network ?? ledger.network));
  if (chosen && others.length === 0) return chosen;
  throw new CantonA2AError(
    'invalid',
    `Pass --network with one of: ${all.map(({ ledger }) => ledger.network).join(', ')}.`,
  );
}
