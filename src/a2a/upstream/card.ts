/** Reads an agent card of any version for how to call the agent. Cards in the wild are loose, and so is this. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt, isObject, type JsonObject } from '../../util/json.js';
import { parseDeclared, type Route, routeTo } from './route.js';
import type { Binding, Dialect, Version } from './transport.js';

export type Interface = Route & { dialect: Dialect };

export const objects = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

export const isCard = (value: unknown): value is JsonObject =>
  isObject(value) &&
  typeof value.name === 'string' &&
  (Array.isArray(value.skills) || isObject(value.capabilities) || Array.isArray(value.supportedInterfaces));

export const offersStreaming = ({ capabilities }: JsonObject): boolean =>
  isObject(capabilities) && [true, 'true', 'True'].includes(capabilities.streaming as string);

const BINDINGS = new Map<string, Binding>([
  ['JSONRPC', 'JSONRPC'],
  ['JSONRPC20', 'JSONRPC'],
  ['HTTPJSON', 'HTTP+JSON'],
  ['REST', 'HTTP+JSON'],
  ['GRPC', 'GRPC'],
]);

/** Every interface as the card spells it, in its order of preference. */
function declaredInterfaces(card: JsonObject): JsonObject[] {
  const current = objects(card.supportedInterfaces).map((entry) => ({
    ...entry,
    binding: entry.protocolBinding ?? entry.transport,
    version: entry.protocolVersion || card.protocolVersion || '1.0',
  }));
  const main = card.url ? [{ url: card.url, transport: card.preferredTransport }] : [];
  // Cards had no version before 0.2.5. One that lists 1.0 interfaces keeps these fields for 0.3 clients.
  const version = card.protocolVersion || (current.length > 0 ? '0.3' : '0.2');
  const legacy = [...main, ...objects(card.additionalInterfaces)];
  return [...current, ...legacy.map(({ url, transport }) => ({ url, binding: transport, version }))];
}

/** Each is searched for in all that the agent says. */
const MAX_HOSTS = 100;
const MAX_HOST_LENGTH = 255;

export function declaredHosts(card: JsonObject, configured: URL): string[] {
  const named = declaredInterfaces(card).flatMap(({ url }) => {
    if (typeof url !== 'string' || url.startsWith('/')) return [];
    // As gRPC, because that reading also takes a bare `host:port`.
    return parseDeclared(url.trim(), 'GRPC', configured)?.hostname || [];
  });
  const hosts = [...new Set(named)];
  if (hosts.length <= MAX_HOSTS && hosts.every(({ length }) => length <= MAX_HOST_LENGTH)) return hosts;
  const limits = `${MAX_HOSTS} hosts at most, of up to ${MAX_HOST_LENGTH} characters each`;
  throw new CantonA2AError('invalid', `The interfaces on the agent's card may name ${limits}.`);
}

/** The card's first interface among those nearest to the configured URL. */
export function chooseInterface(card: JsonObject, configured: URL, origins: string[]): Interface {
  const results = declaredInterfaces(card).map((entry) => readInterface(entry, configured, origins));
  const usable = results.filter((result) => typeof result !== 'string');
  const chosen =
    usable.find(({ trust }) => trust === 'own') ?? usable.find(({ trust }) => trust === 'near') ?? usable[0];
  if (chosen) return chosen;
  const reasons = [...new Set(results)].slice(0, 5).join('; ') || 'it has neither "supportedInterfaces" nor "url"';
  throw new CantonA2AError('invalid', `The agent's card has no usable interface: ${reasons}.`);
}

function readInterface(entry: JsonObject, configured: URL, origins: string[]): Interface | string {
  const shown = (value: unknown) => excerpt(JSON.stringify(value) ?? 'none', 40);
  const name = entry.binding || 'JSONRPC';
  const binding = typeof name === 'string' && BINDINGS.get(name.toUpperCase().replace(/[^A-Z\d]/g, ''));
  if (!binding) return `the binding must be JSONRPC, HTTP+JSON or GRPC, but is ${shown(name)}`;
  const version = versionOf(entry.version);
  if (!version) return `the protocol version must be 0.2, 0.3 or 1.0, but is ${shown(entry.version)}`;
  const route = typeof entry.url === 'string' && routeTo(entry.url, binding, configured, origins);
  if (!route) return `the ${binding} address must be an http or https URL without a user name or password`;
  if (route.trust !== 'own' && configured.protocol === 'https:' && route.url.protocol === 'http:') {
    return `the card came over TLS, but ${route.url.origin} has none (list it in the agent's origins to allow that)`;
  }
  const tenant = version === '1.0' && typeof entry.tenant === 'string' ? entry.tenant.toWellFormed() : '';
  return { ...route, dialect: { binding, version, ...(tenant && { tenant }) } };
}

function versionOf(declared: unknown): Version | undefined {
  if (typeof declared !== 'string' && typeof declared !== 'number') return undefined;
  const [, major, minor = '0'] = /^v?(\d+)(?:\.(\d+))?(?:$|[.-])/.exec(String(declared)) ?? [];
  return (['0.2', '0.3', '1.0'] as const).find((version) => version === `${major}.${minor}`);
}
