import { agentPath, CARD_PATH } from '../bridge/agent-path.js';
import type { AgentKey } from '../bridge/directory.js';

/** Every address that the registry hands out comes from here, and never from a request's Host header. */
export interface Site {
  network: string;
  /** Like `gatewayUrl`, without a trailing slash. */
  publicUrl: string;
  gatewayUrl: string;
  grpcUrl?: string;
  /** Cards have only the fields of A2A 1.0, for readers that refuse any other, as ProtoJSON parsers do by default. */
  strictCards?: boolean;
}

export const cardUrlOf = (site: Site, agent: AgentKey): string => site.publicUrl + agentPath(agent) + CARD_PATH;

export const interfaceUrlOf = (site: Site, agent: AgentKey): string => site.gatewayUrl + agentPath(agent);

export const detailUrlOf = (site: Site, agent: AgentKey): string => `${site.publicUrl}/v1${agentPath(agent)}`;
