/** Unpacks a DAR, which is a zip file of Daml-LF packages and a manifest that names the main one. */
import { stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import yauzl, { type Entry, type ZipFile } from 'yauzl';
import { excerpt } from '../../util/json.js';

const MIB = 2 ** 20;

/** The DAR of a large application has a few MiB, and a few thousand entries with its sources. */
export const DAR_LIMITS = { fileMiB: 64, entries: 20_000, packageMiB: 16, unpackedMiB: 64 };

const MANIFEST = 'META-INF/MANIFEST.MF';

/** Judges by the sizes that the zip declares, before anything is inflated. yauzl then holds each entry to its size. */
async function wantedEntries(zip: ZipFile): Promise<Entry[]> {
  const { entries, packageMiB, unpackedMiB } = DAR_LIMITS;
  if (zip.entryCount > entries) throw new Error(`it has over ${entries} entries`);
  const wanted: Entry[] = [];
  await new Promise((resolve, reject) => {
    zip.on('error', reject).on('end', resolve);
    zip.on('entry', (entry: Entry) => {
      if (entry.fileName === MANIFEST || entry.fileName.endsWith('.dalf')) wanted.push(entry);
      zip.readEntry();
    });
    zip.readEntry();
  });
  const large = wanted.find((entry) => entry.uncompressedSize > packageMiB * MIB);
  if (large) throw new Error(`${excerpt(large.fileName)} unpacks to over ${packageMiB} MiB`);
  if (wanted.reduce((sum, entry) => sum + entry.uncompressedSize, 0) > unpackedMiB * MIB) {
    throw new Error(`its packages unpack to over ${unpackedMiB} MiB`);
  }
  return wanted;
}

/** As in a JAR's manifest, a line that starts with a space continues the one before. */
const mainNameOf = (manifest: Buffer) =>
  /^Main-Dalf:(.*)$/m.exec(manifest.toString().replace(/\r?\n /g, ''))?.[1]?.trim();

export async function unpackDar(path: string): Promise<{ main: Buffer; dependencies: Buffer[] }> {
  const file = await stat(path);
  if (!file.isFile()) throw new Error('it is not a file');
  if (file.size > DAR_LIMITS.fileMiB * MIB) throw new Error(`it is over ${DAR_LIMITS.fileMiB} MiB`);
  const zip = await promisify<string, yauzl.Options, ZipFile>(yauzl.open)(path, {
    lazyEntries: true,
    autoClose: false,
  });
  const files = new Map<string | undefined, Buffer>();
  try {
    const open = promisify<Entry, NodeJS.ReadableStream>(zip.openReadStream.bind(zip));
    for (const entry of await wantedEntries(zip)) files.set(entry.fileName, await buffer(await open(entry)));
  } finally {
    zip.close();
  }

  const manifest = files.get(MANIFEST);
  if (!manifest) throw new Error(`it is a zip file with no ${MANIFEST}`);
  files.delete(MANIFEST);
  const main = files.get(mainNameOf(manifest));
  if (!main) throw new Error('it lacks the Main-Dalf that its manifest should name');
  return { main, dependencies: [...files.values()].filter((bytes) => bytes !== main) };
}
