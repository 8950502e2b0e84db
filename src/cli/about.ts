/** Puts a setting's name before the errors of code that does not know it. */
import { CantonA2AError } from '../util/errors.js';
import type { Config } from './config.js';

const named = (setting: string, error: unknown): unknown =>
  error instanceof CantonA2AError && error.code === 'invalid'
    ? new CantonA2AError('invalid', `${setting}: ${error.message}`)
    : error;

export function about<T>(setting: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw named(setting, error);
  }
}

/** For a `catch`. Each network's settings are read as if it were the only one. */
export const aboutNetwork =
  ({ furtherNetwork }: Config) =>
  (error: unknown): never => {
    throw furtherNetwork ? named(`networks.${furtherNetwork}`, error) : error;
  };
