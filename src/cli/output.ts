/** What commands print. Agents and owners wrote much of it, so nothing in it may act on the terminal. */
import type { Part } from '../bridge/protocol.js';

const CONTROLS = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

export const plain = (text: string): string => text.replaceAll('\r\n', '\n').replace(CONTROLS, '\uFFFD');

export const print = (text: string): void => void process.stdout.write(`${plain(text)}\n`);

export function printJson(value: unknown): void {
  const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stdout.write(`${JSON.stringify(value).replace(CONTROLS, escaped)}\n`);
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
