/** Reads the files that users write. */
import { readFileSync } from 'node:fs';
import { isSafeNumber } from 'lossless-json';
import { LineCounter, parseDocument, visit } from 'yaml';
import { CantonA2AError, messageOf } from '../util/errors.js';

export function readTextFile(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const why = error instanceof TypeError ? 'it is not UTF-8. Save it as UTF-8.' : messageOf(error);
    throw new CantonA2AError('invalid', `Cannot read ${path}: ${why}`);
  }
}

/** YAML, and so JSON too. An error gives the line and never quotes it, as it may hold a secret. */
export function readDataFile(path: string): unknown {
  const lineCounter = new LineCounter();
  const document = parseDocument(readTextFile(path).replace(/\r\n?/g, '\n'), {
    lineCounter,
    prettyErrors: false,
    stringKeys: true,
  });
  const fault = (offset: number, problem: string) =>
    new CantonA2AError('invalid', `${path}, line ${lineCounter.linePos(offset).line}: ${problem}`);
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const words = problem.code.toLowerCase().replaceAll('_', ' ');
    const hint = problem.code === 'NON_STRING_KEY' ? ' Text that starts with { needs quotes.' : '';
    throw fault(problem.pos[0], `not valid YAML or JSON (${words}).${hint}`);
  }
  if (!document.contents) throw new CantonA2AError('invalid', `${path} is empty.`);
  visit(document, {
    Scalar(_key, { value, source = '', range }) {
      const isRounded = typeof value === 'number' && /^-?\d[\d.]*$/.test(source) && !isSafeNumber(source);
      if (isRounded) throw fault(range?.[0] ?? 0, 'this number would be rounded. Put it in quotes.');
    },
  });
  try {
    return document.toJS();
  } catch {
    throw new CantonA2AError('invalid', `${path} has an alias (*name) that is unknown or repeats too often.`);
  }
}
