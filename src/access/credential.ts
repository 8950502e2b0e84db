import { hash, randomBytes } from 'node:crypto';
import type { Scopes } from './scopes.js';

/** One secret or token, and whom it stands for. */
export interface Credential {
  id: string;
  subject: string;
  scopes: Scopes;
  /** Why it is no longer good at this time, if it is not. */
  lapse(now: number): string | undefined;
}

export const newSecret = (prefix: string): string => `${prefix}_${randomBytes(24).toString('base64url')}`;

/** Secrets are looked up by their hashes, so that the time taken says nothing about them. */
export const fingerprint = (secret: string): string => hash('sha256', secret);
