/** The one door for addresses that our operator did not choose: webhooks, and interfaces that a card names elsewhere. */

import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { type buildConnector, request } from 'undici';
import { unlessAborted } from '../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import { createDispatcher } from '../../util/tls.js';
import { ConnectError, createConnector, readText } from './http.js';

export interface GuardOptions {
  /** Ranges that are not public but may be called, such as `10.1.0.0/16`, or single addresses. */
  allow?: string[];
  /** The addresses of a host name. */
  resolve?: (hostname: string) => Promise<string[]>;
  maxBytes?: number;
  /** For a whole request, its reply included. */
  timeoutMs?: number;
}

export interface GuardedRequest {
  method?: 'GET' | 'POST';
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

/** Fails with a `CantonA2AError`: 'invalid' if the address is refused, 'too-large', or else 'unavailable'. */
export interface Guard {
  /** Resolves to the URL's addresses if all may be called. For early errors: each connection is checked anyway. */
  check(url: string | URL): Promise<string[]>;
  /** A redirect is returned like any other status, and never followed. */
  request(url: string | URL, options?: GuardedRequest): Promise<{ status: number; body: string }>;
  /** For an undici dispatcher that needs other caps, such as one that reads streams. */
  connect: buildConnector.connector;
  close(): Promise<void>;
}

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

const systemResolve = async (hostname: string) => (await lookup(hostname, { all: true })).map((found) => found.address);

/** A URL's `hostname` has brackets around an IPv6 address. */
export const bareHost = (hostname: string): string => hostname.replace(/^\[|\]$/g, '');

export function createGuard(options: GuardOptions = {}): Guard {
  const { resolve = systemResolve, maxBytes = 1 << 20, timeoutMs = 10_000 } = options;
  const ranges = (options.allow ?? []).map(parseRange);

  function permits(text: string): boolean {
    const address = ipaddr.process(text);
    const within = (range: Range) => range[0].kind() === address.kind() && address.match(range);
    const isPublic = address.range() === 'unicast' && (address.kind() === 'ipv4' || within(GLOBAL_IPV6));
    return isPublic || ranges.some(within);
  }

  async function addressesOf(hostname: string): Promise<string[]> {
    const host = bareHost(hostname);
    const addresses = isIP(host) ? [host] : await resolve(host);
    if (addresses.length === 0) throw new Error('The name has no address.');
    if (addresses.every(permits)) return addresses;
    // The address stays out of the message, or callers could use it to read our private DNS.
    throw new CantonA2AError(
      'invalid',
      `The host ${excerpt(host, 255)} must have a public address, but has a private or reserved one. ` +
        'The operator can allow its range.',
    );
  }

  // The socket connects to the very addresses that were checked, so a second DNS answer cannot slip in.
  const checkedLookup: LookupFunction = (hostname, _options, done) => {
    addressesOf(hostname).then(
      (addresses) =>
        done(
          null,
          addresses.map((address) => ({ address, family: isIP(address) })),
        ),
      (error) => done(error, []),
    );
  };
  const open = createConnector({ lookup: checkedLookup, autoSelectFamily: true });
  const connect: buildConnector.connector = (target, done) => {
    // Node looks up no literal.
    if (!isIP(bareHost(target.hostname))) return open(target, done);
    addressesOf(target.hostname).then(
      () => open(target, done),
      (error) => done(new ConnectError(error), null),
    );
  };
  const dispatcher = createDispatcher(connect);

  return {
    connect,
    check: async (url) => addressesOf(httpUrl(url).hostname).catch(rethrow),
    async request(url, { signal, ...rest } = {}) {
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(new Error(`It took over ${timeoutMs} ms.`)), timeoutMs);
      const limit = signal ? AbortSignal.any([late.signal, signal]) : late.signal;
      const exchange = async () => {
        const response = await request(httpUrl(url), { ...rest, dispatcher, signal: limit });
        return { status: response.statusCode, body: await readText(response.body, maxBytes) };
      };
      return unlessAborted(exchange(), limit)
        .catch(rethrow)
        .finally(() => clearTimeout(timer));
    },
    close: () => dispatcher.destroy(),
  };
}

type Range = [ipaddr.IPv4 | ipaddr.IPv6, number];

function parseRange(text: string): Range {
  const [address = '', bits] = text.split('/');
  const range = bits === undefined ? `${address}/${isIP(address) === 4 ? 32 : 128}` : text;
  if (isIP(address) && ipaddr.isValidCIDR(range)) return ipaddr.parseCIDR(range);
  throw new CantonA2AError('invalid', `Expected an address range such as 10.1.0.0/16, but got "${excerpt(text)}".`);
}

function httpUrl(text: string | URL): URL {
  const url = URL.parse(String(text));
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new CantonA2AError('invalid', 'Expected an http or https URL without a user name or password.');
}

function rethrow(error: unknown): never {
  const cause = error instanceof ConnectError ? error.cause : error;
  if (cause instanceof CantonA2AError) throw cause;
  throw new CantonA2AError('unavailable', `The host did not answer: ${excerpt(messageOf(error), 400)}`, { cause });
}
