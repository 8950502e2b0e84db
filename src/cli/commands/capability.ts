import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { print, printJson } from '../output.js';

interface Options {
  out: string;
  force?: boolean;
  json?: boolean;
}

async function importDar(path: string, { out, force }: Options) {
  const [{ readDar }, { draftManifests }, { loadCapabilities }] = await Promise.all([
    import('../../ledger/dar/dar.js'),
    import('../../bridge/import/manifests.js'),
    import('../../bridge/capabilities.js'),
  ]);
  const builtIn = loadCapabilities();
  const drafts = draftManifests(await readDar(path), (id) => builtIn.get(id) !== undefined)
    .filter(({ manifest }) => !builtIn.ofTemplate(manifest.request.template))
    .map(({ manifest, fillIn, warnings }) => ({
      report: { id: manifest.id, file: join(out, `${manifest.id}.json`), fillIn, warnings },
      // No manifest with `fillIn` loads, so a guess is never used unread.
      text: `${JSON.stringify(fillIn.length > 0 ? { fillIn, ...manifest } : manifest, null, 2)}\n`,
    }));
  if (drafts.length === 0) throw new CantonA2AError('invalid', `The capabilities in ${path} are built in already.`);

  try {
    const edited = drafts.find(({ report: { file }, text }) => existsSync(file) && readFileSync(file, 'utf8') !== text);
    if (edited && !force) throw new Error(`${edited.report.file} exists and differs. Pass --force to replace it`);
    mkdirSync(out, { recursive: true });
    for (const { report, text } of drafts) writeFileSync(report.file, text);
  } catch (error) {
    throw new CantonA2AError('invalid', `Cannot write the manifests: ${messageOf(error)}.`);
  }
  return drafts.map(({ report }) => report);
}

export const capabilityCommand = (): Command =>
  new Command('capability').description('add typed capabilities').addCommand(
    new Command('import')
      .description("write a manifest for each capability of a DAR's role templates")
      .argument('<dar>', 'a DAR whose templates implement the three interfaces of the standard')
      .option('--out <folder>', 'where to write the manifests', 'capabilities')
      .option('--force', 'replace manifests that differ')
      .option('--json', 'print the report as JSON')
      .addHelpText('after', '\nThe exit code is 2 if a manifest was written with something to fill in.')
      .action(async (path: string, options: Options) => {
        const manifests = await importDar(path, options);
        if (manifests.some(({ fillIn }) => fillIn.length > 0)) process.exitCode = 2;
        if (options.json) return printJson({ manifests });
        for (const { file, fillIn, warnings } of manifests) {
          print(fillIn.length > 0 ? `Wrote ${file}. Fill these in, then delete its "fillIn":` : `Wrote ${file}.`);
          for (const line of [...fillIn, ...warnings.map((warning) => `Warning: ${warning}`)]) print(`  ${line}`);
        }
        print('Give each a description and an example, and list it under "capabilities" in each configuration file.');
      }),
  );
