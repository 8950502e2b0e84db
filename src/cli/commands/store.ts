/** Backs the stores up, and makes restored ones safe. */
import { resolve } from 'node:path';
import { Command } from 'commander';
import { type ConfigOptions, wholeConfigOf, withConfig } from '../options.js';
import { print, printJson } from '../output.js';
import { showProgress } from '../progress.js';

const backupCommand = (): Command =>
  withConfig(new Command('backup').description('copy the data folder, while its server runs'))
    .argument('<folder>', 'a new folder, which can later take the place of the data folder')
    .action(async (folder: string, options: ConfigOptions) => {
      showProgress('Copying');
      const files = await (await import('../backup.js')).backUp(await wholeConfigOf(options), resolve(folder));
      if (options.json) printJson({ files });
      else for (const file of files) print(file);
    });

const restoredCommand = (): Command =>
  withConfig(new Command('restored').description('make stores safe that were put back from a snapshot')).action(
    async (options: ConfigOptions) => {
      const stores = await (await import('../backup.js')).declareRestored(await wholeConfigOf(options));
      if (options.json) printJson({ stores });
      else print('The servers may be started. Then look for held requests, with `canton-a2a tasks reconcile`.');
    },
  );

export const storeCommand = (): Command =>
  new Command('store').description('back up and restore').addCommand(backupCommand()).addCommand(restoredCommand());
