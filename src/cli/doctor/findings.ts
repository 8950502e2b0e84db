import { unlessAborted } from '../../util/backoff.js';
import { messageOf } from '../../util/errors.js';

export interface Verdict {
  /** With `fail`, something that is configured cannot work. With `warn`, it works for now or in part. */
  status: 'ok' | 'warn' | 'fail' | 'skipped';
  message: string;
  fix?: string;
}

export interface Finding extends Verdict {
  network?: string;
  check: string;
  /** The party, package or agent that was checked. */
  subject?: string;
}

export const ok = (message: string): Verdict => ({ status: 'ok', message });
export const warn = (message: string, fix: string): Verdict => ({ status: 'warn', message, fix });
export const fail = (message: string, fix?: string): Verdict => ({ status: 'fail', message, fix });
export const skipped = (message: string): Verdict => ({ status: 'skipped', message });

/** Runs work that may never end, and gives it up in time. */
export type InTime = <T>(work: (signal: AbortSignal) => Promise<T>) => Promise<T>;

export const timeLimit =
  (seconds: number): InTime =>
  (work) => {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new Error(`No answer within ${seconds} s.`)), seconds * 1000);
    const started = Promise.resolve(late.signal).then(work);
    return unlessAborted(started, late.signal).finally(() => clearTimeout(timer));
  };

/** For a `catch`. */
export const failWith = (fix?: string) => (error: unknown) => fail(messageOf(error), fix);

/** A proxy's error page may quote the request that it refused. */
export const withoutTokens = (text: string): string =>
  text.replace(/\beyJ[\w.-]{10,}|\bBearer [\w.~+/=-]{16,}/g, '[removed]');
