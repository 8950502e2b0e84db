/** One line on standard error that says what a command waits for. It shows only on a terminal, and only in a long wait. */
import { excerpt } from '../util/json.js';

const TICK_MS = 1000;
const CLEAR_LINE = '\r\x1b[K';
/** With wrapping off, the terminal cuts a long line itself, whatever the width of its characters. */
const unwrapped = (text: string) => `\x1b[?7l${text}\x1b[?7h`;

let current: { text: string; timer: NodeJS.Timeout; isShown?: boolean } | undefined;

export function showProgress(text: string): void {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return;
  const began = Date.now();
  function draw(): void {
    if (!current) return;
    const line = excerpt(current.text.replace(/\p{Bidi_Control}/gu, ''), 300);
    // The cursor rests at the start, so that a log line takes the place of this one.
    process.stderr.write(`${CLEAR_LINE}${unwrapped(`${Math.round((Date.now() - began) / 1000)} s  ${line}`)}\r`);
    current.isShown = true;
  }
  current ??= { text, timer: setInterval(draw, TICK_MS).unref() };
  current.text = text;
}

export const waitingFor = (what: string): void => showProgress(`Waiting for ${what}`);

export function endProgress(): void {
  clearInterval(current?.timer);
  if (current?.isShown) process.stderr.write(CLEAR_LINE);
  current = undefined;
}
