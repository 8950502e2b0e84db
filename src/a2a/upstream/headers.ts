import { EXTENSION_URI, type Message } from '../../bridge/protocol.js';
import { type CallContext, UpstreamError } from '../../bridge/upstream.js';
import { traceHeaders } from '../../util/traceparent.js';
import type { Credentials } from './endpoint.js';

export type HeaderMap = Record<string, string>;

/** Percent-encodes whatever could end a header, or split a list in one. */
export const headerText = (text: string): string =>
  text.toWellFormed().replace(/[^\x21-\x7e]|[%,]/gu, encodeURIComponent);

export function callerHeaders({ consumer, traceId }: Pick<CallContext, 'consumer' | 'traceId'>): HeaderMap {
  return { 'x-canton-party': headerText(consumer), ...traceHeaders(traceId) };
}

export const withCaller = (message: Message, { consumer, traceId }: CallContext): Message => ({
  ...message,
  metadata: { ...message.metadata, [EXTENSION_URI]: { consumer, traceId } },
});

/** The newest few, as a reply may come after its token was renewed. */
const sent = new WeakMap<Credentials, string[]>();

export const sentSecrets = (credentials?: Credentials): string[] => (credentials && sent.get(credentials)) ?? [];

export async function credentialHeaders(credentials: Credentials | undefined): Promise<HeaderMap> {
  if (!credentials) return {};
  try {
    const [name, scheme, secret] =
      'bearer' in credentials
        ? ['authorization', 'Bearer ', (await credentials.bearer.get()).trim()]
        : [credentials.header ?? 'x-api-key', '', credentials.apiKey().trim()];
    // The libraries' own errors would quote the value.
    if (!/^[\x20-\x7e]+$/.test(secret)) throw new Error('The credential must be one line of printable ASCII.');
    if (!/^[\w.-]+$/.test(name)) throw new Error("The API key's header must have a name such as X-API-Key.");
    sent.set(credentials, [...new Set([secret, ...sentSecrets(credentials)])].slice(0, 4));
    return { [name.toLowerCase()]: scheme + secret };
  } catch (cause) {
    throw new UpstreamError('undelivered', "The worker could not get the agent's credentials.", { cause });
  }
}

/** After a 401, which proves that the call was not taken up: says whether another token is worth one more try. */
export function discardToken(credentials: Credentials | undefined): boolean {
  if (!credentials || !('bearer' in credentials)) return false;
  credentials.bearer.discard();
  return true;
}
