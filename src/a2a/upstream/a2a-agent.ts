import type { Agent, Search } from './agent.js';
import { chooseInterface, declaredHosts, offersStreaming } from './card.js';
import { createConversation } from './conversation.js';
import { findCard } from './find-card.js';
import { createHttpTransport } from './http-transport.js';
import { profileOf } from './profile.js';
import { createRedact } from './redact.js';
import { assertCredentialsFit, credentialsFor } from './security.js';

export async function findA2aAgent(search: Search): Promise<Agent> {
  const { configured, origins, credentials: given, network } = search;
  const { url, card } = await findCard(search);
  const chosen = chooseInterface(card, configured, origins);
  const isForeign = chosen.trust === 'foreign';
  const credentials = credentialsFor(card, chosen, given);
  const hostnames = [configured.hostname, ...declaredHosts(card, configured)];
  const redact = createRedact(hostnames, credentials);
  const options = { ...chosen, credentials, redact };
  const transport =
    chosen.dialect.binding === 'GRPC'
      ? (await import('./grpc/transport.js')).createGrpcTransport({ ...options, network })
      : createHttpTransport({ ...options, link: network.links[chosen.trust] });
  return {
    ...createConversation(transport, offersStreaming(card)),
    url,
    protocol: 'a2a',
    redact,
    withheldFrom: given && !credentials ? chosen.url.origin : undefined,
    async describe() {
      assertCredentialsFit(card, chosen, given, network.links.own.tls.cert !== undefined);
      if (isForeign) await network.guard.check(chosen.url);
      return profileOf(card, hostnames);
    },
  };
}
