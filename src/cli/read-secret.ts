/** Apart from secrets.ts, whose HTTP and TLS code takes longer to load than most commands take to run. */
import { CantonA2AError } from '../util/errors.js';
import { about } from './about.js';
import type { Secret } from './config.js';
import { readTextFile } from './files.js';

/** Taken as it stands, it would make a key that anyone who has seen the file can guess. */
const UNEXPANDED = /^\$(\{\w+(:?[-?=][^}]*)?\}|[A-Z][A-Z\d_]*)$/;

export function readSecret(secret: Secret, setting: string, ifNotText?: string): string {
  if (typeof secret === 'string') {
    if (!UNEXPANDED.test(secret)) return secret;
    throw new CantonA2AError('invalid', `${setting} looks like a variable, and none is expanded. Write { env: NAME }.`);
  }
  const value = (
    'env' in secret ? process.env[secret.env] : about(setting, () => readTextFile(secret.file, ifNotText))
  )?.trim();
  if (value) return value;
  const source = 'env' in secret ? `the environment variable ${secret.env}` : `the file ${secret.file}`;
  throw new CantonA2AError('invalid', `${setting} comes from ${source}, which is missing or empty.`);
}
