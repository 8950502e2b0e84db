import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Tls } from '../../util/tls.js';
import type { TokenSource } from '../../util/tokens.js';
import { bareHost } from '../outbound/guard.js';

export type Credentials = { bearer: TokenSource } | { apiKey: () => string; header?: string };

export interface Endpoint {
  url: string;
  /** Without it, MCP is tried where no agent card is found. */
  protocol?: 'a2a' | 'mcp';
  credentials?: Credentials;
  /** Further origins that the operator vouches for, such as a gRPC port. They get the credentials too. */
  origins?: string[];
  tls?: Tls;
}

export const hasScheme = (text: string): boolean => /^[a-z][a-z\d+.-]*:\/\//i.test(text);

/** The kind of address that a host is by its spelling alone, in ipaddr.js's words, or else 'name'. */
export function hostKind(hostname: string): string {
  const host = bareHost(hostname);
  if (isIP(host)) return ipaddr.process(host).range();
  return /(^|\.)localhost\.?$/.test(host) ? 'loopback' : 'name';
}

/** A missing scheme means https, except for a host that cannot be on the internet. */
export function parseEndpointUrl(given: string): URL {
  const text = given.trim();
  let url = URL.parse(hasScheme(text) ? text : `https://${text}`);
  if (url && !hasScheme(text) && isInternal(url.hostname) && !/:443(\/|$)/.test(text)) url = new URL(`http://${text}`);
  if (url && /^https?:$/.test(url.protocol)) return url;
  // The text is not quoted, as it may hold a secret.
  throw new CantonA2AError(
    'invalid',
    "The agent's address must be an http or https URL, such as http://localhost:9999.",
  );
}

function isInternal(hostname: string): boolean {
  const kind = hostKind(hostname);
  return kind === 'name' ? !hostname.includes('.') : kind !== 'unicast';
}

const SECRET_NAME = /token|secret|passw|pwd|credential|signature|auth|bearer|jwt|session|key$|^(code|sig|sas|pass)$/i;
const isRandom = (text: string) =>
  (text.match(/[\w+=%-]{20,}/g) ?? []).some((run) => /\d/.test(run) && /[a-z]/i.test(run));

/** Refuses a URL that is not fit for a ledger or a log. The error never quotes it. */
export function assertNoSecret(given: string): void {
  const url = parseEndpointUrl(given);
  const holdsSecret = (text: string) =>
    [...new URLSearchParams(text)].some(([name, value]) => SECRET_NAME.test(name) || isRandom(name) || isRandom(value));
  const place =
    ((url.username || url.password) && 'a user name or password') ||
    (holdsSecret(url.search) && 'what looks like a secret in its query') ||
    (holdsSecret(url.hash.slice(1)) && 'what looks like a secret in its fragment');
  if (!place) return;
  throw new CantonA2AError(
    'invalid',
    `The agent's URL has ${place}, and others can read the URL. Remove it, and configure it as the agent's credentials.`,
  );
}
