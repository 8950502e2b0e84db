/** A party's contracts, and then each change to them. */
import { once } from 'node:events';
import { Command, Option } from 'commander';
import type { WatchEvent } from '../../api/watch.js';
import type { Contract } from '../../ledger/ledger.js';
import { backoffMs, pause } from '../../util/backoff.js';
import { CantonA2AError } from '../../util/errors.js';
import { connect } from '../client.js';
import { repeated, type ServerOptions, wholeNumber, withServer } from '../options.js';
import { plain, print, printJson } from '../output.js';

interface Options extends ServerOptions {
  template?: string[];
  interface?: string[];
  after?: string;
  once?: boolean;
}

const lineOf = (offset: number, what: string, { template, contractId, payload }: Partial<Contract>) =>
  [offset, what, template, contractId, JSON.stringify(payload)].filter((cell) => cell !== undefined).join('  ');

function show(event: WatchEvent): void {
  if (event.kind === 'start' && event.snapshot) print(`Active at offset ${event.offset}:`);
  if (event.kind === 'active') print(lineOf(event.contract.offset, 'active', event.contract));
  if (event.kind !== 'update') return;
  for (const each of event.events) print(lineOf(event.offset, each.kind, 'contract' in each ? each.contract : each));
}

async function watch(party: string, options: Options): Promise<void> {
  const client = await connect(options);
  const path = `/v1/parties/${encodeURIComponent(party)}/contracts/events`;
  let { after } = options;
  let begun = false;
  for (let failures = 0; ; failures++) {
    try {
      const query = { template: options.template, interface: options.interface, after };
      for await (const event of await client.stream<WatchEvent>(path, { query })) {
        if (event.kind === 'end') {
          throw new CantonA2AError(event.status === 'UNAVAILABLE' ? 'unavailable' : 'conflict', event.message);
        }
        [begun, failures] = [true, 0];
        (options.json ? printJson : show)(event);
        if (event.kind === 'checkpoint' && options.once) return;
        if (event.kind === 'checkpoint' || event.kind === 'update') after = String(event.offset);
        if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain');
      }
      throw new CantonA2AError('unavailable', 'The stream closed.');
    } catch (error) {
      if (!begun || options.once || !(error instanceof CantonA2AError) || error.code !== 'unavailable') throw error;
      if (failures === 0) process.stderr.write(`Reconnecting: ${plain(error.message)}\n`);
      await pause(backoffMs(failures));
    }
  }
}

export const watchCommand = (): Command =>
  withServer(new Command('watch').description("print a party's contracts, and then each change to them"))
    .argument('<party>', 'a party that the key may read as')
    .option('--template <id>', 'only this template, as package-name:Module:Entity (repeatable)', repeated)
    .option('--interface <id>', 'only contracts with this interface (repeatable)', repeated)
    .option('--after <offset>', 'print no snapshot, and go on after this offset', wholeNumber)
    .addOption(new Option('--once', 'stop after the snapshot').conflicts('after'))
    .action(watch);
