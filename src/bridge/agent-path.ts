import type { AgentKey } from './directory.js';

/** A path segment may hold `:`, which every party id has. */
const segment = (text: string): string => encodeURIComponent(text).replaceAll('%3A', ':');

/** Where an agent's card and interfaces live, under the public address. */
export const agentPath = ({ owner, agentId }: AgentKey): string => `/agents/${segment(owner)}/${segment(agentId)}`;

export const CARD_PATH = '/.well-known/agent-card.json';

/** The reverse of `keyOf`, which is how a gRPC call and a setting name an agent. */
export function parseAgentKey(text: string): AgentKey | undefined {
  const [, owner, agentId] = /^([^/]+)\/(.+)$/s.exec(text) ?? [];
  return owner && agentId ? { owner, agentId } : undefined;
}
