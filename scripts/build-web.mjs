/** Bundles web/ into dist/web, with the licences of the libraries that end up in it. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { metafile } = await build({
  entryPoints: ['web/main.tsx', { in: 'web/styles/main.css', out: 'main' }, 'web/icon.svg'],
  outdir: 'dist/web',
  loader: { '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome120', 'firefox124', 'safari17.4'],
  banner: { js: '/* Includes other software: see licenses.txt */' },
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const licenses = [...new Set(folders)].map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(`${folder}/${file}`, 'utf8')}`;
});
writeFileSync('dist/web/licenses.txt', licenses.join('\n\n'));
