/** `dev` and `serve`: the two commands that keep running. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { CARD_PATH } from '../../bridge/agent-path.js';
import { pause } from '../../util/backoff.js';
import type { DevOptions, DevReport } from '../dev.js';
import { DEV_DATA_DIR, repeated } from '../options.js';
import { print, printJson, printTable } from '../output.js';
import { showProgress } from '../progress.js';

/** A stop may wait for ever on a database that has gone. */
const LOST_STOP_MS = 3000;

/** A second signal finds no listener, and so ends the process at once. */
function runUntilStopped({ stop, lost }: { stop(): Promise<void>; lost: Promise<unknown> }): void {
  lost.then(() => Promise.race([stop(), pause(LOST_STOP_MS)]).finally(() => process.exit(1)));
  const signals = ['SIGINT', 'SIGTERM'] as const;
  function onSignal(): void {
    for (const signal of signals) process.off(signal, onSignal);
    showProgress('Stopping. Press Ctrl-C again to stop at once.');
    stop().then(() => process.exit(0));
  }
  for (const signal of signals) process.on(signal, onSignal);
}

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('Expected a port from 0 to 65535.');
}

function welcome({ url, ledgerUrl, consumers, agents }: DevReport, isEmbedded: boolean): void {
  const message = {
    messageId: `first-${Date.now()}`,
    role: 'ROLE_USER',
    parts: [{ data: { amount: '1250.50', currency: 'USD' } }],
  };
  print(`canton-a2a is running at ${url}`);
  print(`Ledger: ${ledgerUrl}${isEmbedded ? ' (the embedded stand-in, which is not Canton)' : ''}\n`);
  printTable([
    ['CONSUMER', 'API KEY'],
    ...consumers.map(({ party, apiKey = '' }) => [party.replace(/::.*/, ''), apiKey]),
  ]);
  print('');
  printTable([['AGENT', 'CARD'], ...agents.map(({ agentId, cardUrl }) => [agentId, cardUrl])]);
  print(`\nTry it:\n\ncurl '${agents[0]?.cardUrl.replace(CARD_PATH, '/message:send')}' \\
  -H 'Authorization: Bearer ${consumers[0]?.apiKey}' -H 'A2A-Version: 1.0' -H 'Content-Type: application/json' \\
  -d '${JSON.stringify({ message })}'\n`);
}

export const devCommand = (): Command =>
  new Command('dev')
    .description('run everything on loopback, with an embedded ledger and sample agents')
    .option('--expose <id=url>', 'also expose an existing agent (repeatable)', repeated)
    .option('--port <n>', 'the HTTP port; 0 picks a free one', port, 8080)
    .option('--grpc-port <n>', 'also serve gRPC, on this port', port)
    .option('--data-dir <dir>', 'where state is kept', DEV_DATA_DIR)
    .option('--ledger-url <url>', 'use a Canton sandbox with no authentication, in place of the embedded ledger')
    .option('--dar <file>', 'upload this DAR to the sandbox first (repeatable)', repeated)
    .option('--config <file>', "add this file's settings, such as an agent's credentials or mappings")
    .option('--json', 'print one line of JSON when ready')
    .action(async (given: Omit<DevOptions, 'expose'> & { expose?: string[]; json?: boolean }, command: Command) => {
      const expose = (given.expose ?? []).map((text) => {
        const [, agentId, url] = /^([^=:/?]+)=(.+)$/.exec(text) ?? [];
        // Commander's own error would quote the URL, which may hold a secret.
        return agentId && url
          ? { agentId, url }
          : command.error('--expose takes ID=URL, such as mine=http://localhost:9999');
      });
      showProgress('Starting');
      const [{ startDev }, { createLog }] = await Promise.all([import('../dev.js'), import('../../util/log.js')]);
      const { report, ...running } = await startDev({ ...given, dar: given.dar ?? [], expose }, createLog('warn'));
      runUntilStopped(running);
      if (given.json) printJson(report);
      else welcome(report, !given.ledgerUrl);
    });

export const serveCommand = (): Command =>
  new Command('serve')
    .description('run the roles of a configuration file')
    .addOption(new Option('--config <file>', 'YAML or JSON').env('CANTON_A2A_CONFIG').makeOptionMandatory())
    .option('--json', 'print one line of JSON when listening')
    .addHelpText(
      'after',
      '\nIt exits with 0 after SIGTERM or SIGINT, and with 1 if it cannot start or must be restarted.',
    )
    .action(async ({ config: file, json }: { config: string; json?: boolean }) => {
      const config = (await import('../config.js')).loadConfig(file);
      const [{ startNode }, { createLog }] = await Promise.all([import('../node.js'), import('../../util/log.js')]);
      const log = createLog(config.logLevel);
      const { url, localUrl, grpcUrl, ...running } = await startNode(config, { log });
      runUntilStopped(running);
      log.info({ url, localUrl, grpcUrl }, 'listening');
      if (json) printJson({ url, localUrl, grpcUrl });
    });
