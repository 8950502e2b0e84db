import { hasScheme, hostKind } from './endpoint.js';
import type { Binding } from './transport.js';

export interface Route {
  url: URL;
  /** Only 'own' gets credentials. 'near' is the configured machine on another port. 'foreign' goes through the guard. */
  trust: 'own' | 'near' | 'foreign';
}

/** Where to call an interface that a card names, given the URL that the operator configured. */
export function routeTo(declared: string, binding: Binding, configured: URL, origins: string[]): Route | undefined {
  const url = parseDeclared(declared.trim(), binding, configured);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) return undefined;
  if (origins.includes(url.origin)) return { url, trust: 'own' };
  const kind = hostKind(url.hostname);
  const bothLoopback = kind === 'loopback' && hostKind(configured.hostname) === 'loopback';
  const sameHost = url.hostname === configured.hostname;
  const dropsTls = configured.protocol === 'https:' && url.protocol === 'http:';
  // An agent in a container or behind a proxy often gives the address that it listens on, which means "here".
  const meansHere = kind === 'unspecified' || (kind === 'loopback' && !bothLoopback);

  if (binding === 'GRPC') {
    if (meansHere || (bothLoopback && url.hostname === 'localhost')) url.hostname = configured.hostname;
    if ([configured.origin, ...origins].includes(url.origin)) return { url, trust: 'own' };
    return { url, trust: url.hostname === configured.hostname || bothLoopback ? 'near' : 'foreign' };
  }
  const behindTlsProxy = sameHost && dropsTls && (url.port === '' || url.port === configured.port);
  if (
    url.origin === configured.origin ||
    meansHere ||
    behindTlsProxy ||
    (bothLoopback && url.port === configured.port)
  ) {
    return { url: new URL(configured.origin + url.pathname + url.search), trust: 'own' };
  }
  return { url, trust: sameHost || bothLoopback ? 'near' : 'foreign' };
}

export function parseDeclared(text: string, binding: Binding, configured: URL): URL | null {
  if (binding !== 'GRPC') return text.startsWith('/') ? URL.parse(text, configured.origin) : URL.parse(text);
  const target = text
    .replace(/^dns:\/*/, '')
    .replace(/^grpc:\/\//, '')
    .replace(/^grpcs:/, 'https:');
  if (hasScheme(target)) return URL.parse(target);
  // A bare `host:port` is gRPC's usual form. It uses TLS if the card did.
  return URL.parse(`${/:443$/.test(target) ? 'https:' : configured.protocol}//${target}`);
}
