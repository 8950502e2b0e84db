/** What commands print. Agents and owners wrote much of it, so nothing in it may act on the terminal. */
import type { Part } from '../bridge/protocol.js';
import type { CantonA2AError } from '../util/errors.js';
import { endProgress } from './progress.js';

const CONTROLS = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

export const plain = (text: string): string => text.replaceAll('\r\n', '\n').replace(CONTROLS, '\uFFFD');

function write(stream: NodeJS.WriteStream, line: string): void {
  endProgress();
  stream.write(`${line}\n`);
}

export const print = (text: string): void => write(process.stdout, plain(text));

export function printJson(value: unknown, stream: NodeJS.WriteStream = process.stdout): void {
  const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  write(stream, JSON.stringify(value).replace(CONTROLS, escaped));
}

export function printError(error: CantonA2AError & { messageId?: string; taskId?: string }, json?: boolean): void {
  const { code, message, messageId, taskId } = error;
  if (json) printJson({ error: { code, message, messageId, taskId } }, process.stderr);
  else write(process.stderr, `canton-a2a: ${plain(message)}`);
}

export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map((cell) => cell.replace(/\s+/g, ' ')));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  for (const row of cells)
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    );
}

/** A party's hint and the start of its fingerprint. */
export const shortParty = (party: string): string => party.replace(/(::.{10}).+$/, '$1…');

export function partsText(parts: Part[] = []): string {
  const shown = ({ text, data, url, raw = '', filename = 'A file' }: Part) =>
    text ??
    (data === undefined
      ? (url ?? `[${filename}, ${Buffer.byteLength(raw, 'base64')} bytes: see --json]`)
      : JSON.stringify(data, null, 2));
  return parts.map(shown).join(parts.every((part) => part.text !== undefined) ? '' : '\n');
}
