/** A party's contracts, and then each change to them. */
import { once } from 'node:events';
import { Command, Option } from 'commander';
import type { WatchEvent } from '../../api/watch.js';
import type { Contract } from '../../ledger/ledger.js';
import { backoffMs, pause } from '../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import type { Client } from '../client.js';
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

async function* eventsOf(client: Client, party: string, query: Record<string, string | string[] | undefined>) {
  const { createParser } = await import('eventsource-parser');
  const body = await client.open(`/v1/parties/${encodeURIComponent(party)}/contracts/events`, { query });
  const events: WatchEvent[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) });
  const decoder = new TextDecoder();
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* events.splice(0);
  }
}

async function watch(party: string, options: Options): Promise<void> {
  const client = await (await import('../client.js')).connect(options);
  let { after } = options;
  let begun = false;
  for (let failures = 0; ; failures++) {
    try {
      for await (const event of eventsOf(client, party, {
        template: options.template,
        interface: options.interface,
        after,
      })) {
        if (event.kind === 'end') {
          throw new CantonA2AError(event.status === 'UNAVAILABLE' ? 'unavailable' : 'conflict', event.message);
        }
        [begun, failures] = [true, 0];
        (options.json ? printJson : show)(event);
        if (event.kind === 'checkpoint' && options.once) return;
        if (event.kind === 'checkpoint' || event.kind === 'update') after = String(event.offset);
        if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain');
      }
      throw new Error('The stream closed.');
    } catch (cause) {
      const error = cause instanceof CantonA2AError ? cause : new CantonA2AError('unavailable', messageOf(cause));
      if (!begun || options.once || error.code !== 'unavailable') throw error;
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
