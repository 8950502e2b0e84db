/** Reads the files that users write. */
import { readFileSync } from 'node:fs';
import { isSafeNumber } from 'lossless-json';
import { type ErrorCode, LineCounter, parseDocument, visit } from 'yaml';
import { CantonA2AError, messageOf } from '../util/errors.js';

const FILE_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file.',
  EISDIR: 'it is a folder.',
  EACCES: 'this user may not read it.',
};

const QUOTE = 'Put the value in quotes if it has a special character, such as : # or @.';
const YAML_REMEDIES: Partial<Record<ErrorCode, string>> = {
  NON_STRING_KEY: 'Text that starts with { needs quotes.',
  TAB_AS_INDENT: 'Indent with spaces.',
  BAD_INDENT: 'Line up the keys of one section, and close each bracket.',
  BLOCK_AS_IMPLICIT_KEY: `Line up the keys here and on the next line. ${QUOTE}`,
  MULTILINE_IMPLICIT_KEY: 'A key needs a colon and a space after it.',
  BAD_SCALAR_START: QUOTE,
  TAG_RESOLVE_FAILED: 'Tags are not read. Put text that starts with ! in quotes.',
  MISSING_CHAR: 'Look for a missing quote, bracket, colon or comma, here or before.',
  DUPLICATE_KEY: 'Keep one of the two.',
  MULTIPLE_DOCS: 'Remove the --- line.',
};

/** `ifNotText` is the remedy for a file that is not UTF-8. */
export function readTextFile(path: string, ifNotText = 'Save it as UTF-8.'): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const why =
      error instanceof TypeError
        ? `it is not UTF-8. ${ifNotText}`
        : (FILE_FAULTS[Object(error).code] ?? messageOf(error));
    const tilde = /(^|\/)~\//.test(path) ? ' A ~ is not expanded here.' : '';
    throw new CantonA2AError('invalid', `Cannot read ${path}: ${why}${tilde}`);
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
    throw fault(problem.pos[0], `not valid YAML or JSON (${words}). ${YAML_REMEDIES[problem.code] ?? ''}`.trim());
  }
  if (!document.contents) throw new CantonA2AError('invalid', `${path} is empty.`);
  visit(document, {
    Scalar(_key, { value, source = '', range }) {
      const isRounded = typeof value === 'number' && /^-?\d[\d.]*$/.test(source) && !isSafeNumber(source);
      if (isRounded) throw fault(range?.[0] ?? 0, 'this number would be rounded. Put it in quotes.');
    },
  });
  try {
    const content = document.toJS();
    // It throws on an alias inside its own anchor, which would send every later walk round in circles.
    JSON.stringify(content);
    return content;
  } catch {
    throw new CantonA2AError(
      'invalid',
      `${path} has an alias (*name) that is unknown, circular or repeats too often. Put text that starts with * in quotes.`,
    );
  }
}
