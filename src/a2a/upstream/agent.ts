import type { Client } from '@grpc/grpc-js';
import type { Profile } from '../../bridge/model.js';
import type { Upstream } from '../../bridge/upstream.js';
import type { Guard } from '../outbound/guard.js';
import type { Credentials } from './endpoint.js';
import type { Link } from './http-client.js';
import type { Redact } from './redact.js';
import type { Route } from './route.js';

/** An A2A agent or MCP server that has been found. */
export interface Agent extends Omit<Upstream, 'close'> {
  /** Of the card or the MCP endpoint, so that the next search ends with its first try. */
  url: URL;
  protocol: 'a2a' | 'mcp';
  redact: Redact;
  /** The origin that is called, if it may not have the configured credentials. */
  withheldFrom?: string;
  /** Fails with a `CantonA2AError` if it is already plain that calls would fail. */
  describe(): Promise<Profile>;
  /** Ends what the agent keeps for us. It never fails. */
  release?(): Promise<void>;
}

/** Where to look for an agent. */
export interface Search {
  configured: URL;
  origins: string[];
  credentials?: Credentials;
  network: Network;
  signal: AbortSignal;
}

/** Connections that outlive any one `Agent`. */
export interface Network {
  links: Record<Route['trust'], Link>;
  guard: Guard;
  /** gRPC clients, by origin. */
  channels: Map<string, Client>;
}
