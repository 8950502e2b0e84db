#!/usr/bin/env node
// Usage, after `npm run build`: node scripts/check-agent-cards.mjs FOLDER
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as client from '../dist/a2a/upstream/index.js';
import { checkCard } from './check-agent-cards/check.mjs';

const [folder] = process.argv.slice(2);
const names = folder ? (await readdir(folder)).filter((name) => /\.json$/i.test(name)).sort() : [];
if (names.length === 0) {
  console.error('Give a folder that holds agent cards as .json files.');
  process.exit(2);
}

const counts = { called: 0, refused: 0, FAILED: 0 };
for (const name of names) {
  const { outcome, detail } = await checkCard(await readFile(join(folder, name), 'utf8'), client);
  counts[outcome]++;
  console.log(`${outcome.padEnd(7)} ${name}: ${detail}`);
}
console.log(`${names.length} cards: ${counts.called} called, ${counts.refused} refused, ${counts.FAILED} failed`);
process.exitCode = counts.FAILED > 0 ? 1 : 0;
