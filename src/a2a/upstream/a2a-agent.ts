import type { Agent, Network } from './agent.js';
import { chooseInterface, declaredHosts, offersStreaming } from './card.js';
import { createConversation } from './conversation.js';
import type { Credentials } from './endpoint.js';
import { findCard } from './find-card.js';
import { createHttpTransport } from './http-transport.js';
import { profileOf } from './profile.js';
import { assertCredentialsFit, credentialsFor } from './security.js';

export async function findA2aAgent(
  configured: URL,
  given: Credentials | undefined,
  network: Network,
  signal: AbortSignal,
): Promise<Agent> {
  const { url, card } = await findCard(configured, { dispatcher: network.direct, credentials: given, signal });
  const chosen = chooseInterface(card, configured);
  const isForeign = chosen.trust === 'foreign';
  const credentials = credentialsFor(card, chosen, given);
  const transport =
    chosen.dialect.binding === 'GRPC'
      ? (await import('./grpc/transport.js')).createGrpcTransport(chosen, network, credentials)
      : createHttpTransport({ ...chosen, credentials, dispatcher: isForeign ? network.guarded : network.direct });
  return {
    ...createConversation(transport, offersStreaming(card)),
    url,
    protocol: 'a2a',
    async describe() {
      assertCredentialsFit(card, chosen, given);
      if (isForeign) await network.guard.check(chosen.url);
      return profileOf(card, [configured.hostname, ...declaredHosts(card, configured)]);
    },
  };
}
