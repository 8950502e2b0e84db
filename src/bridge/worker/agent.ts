import type { Upstream } from '../upstream.js';
import type { Mapping } from './mapping.js';

export interface AgentSettings {
  /** The agent does nothing twice for one message id, so a call in doubt may be sent again. */
  idempotent: boolean;
  /** How many tasks it works on at once. */
  concurrency: number;
  /** How long it may be down before a call that it has not taken fails. */
  retrySeconds: number;
  /** How long it may take over its first word, or be out of reach in the middle of a task. */
  answerSeconds: number;
  /** How long it may work on one message. */
  workSeconds: number;
  /** How long it may wait for the caller's answer to a question. */
  inputSeconds: number;
  /** By capability id. */
  capabilities: Record<string, Mapping>;
}

export const DEFAULT_SETTINGS: AgentSettings = {
  idempotent: false,
  concurrency: 256,
  retrySeconds: 3,
  answerSeconds: 120,
  workSeconds: 3600,
  inputSeconds: 86_400,
  capabilities: {},
};

export interface ServedAgent extends AgentSettings {
  agentId: string;
  party: string;
  upstream: Upstream;
}

export interface Pace {
  /** A task that ends sooner than this writes no progress, and so costs two transactions. */
  firstSeconds: number;
  everySeconds: number;
}
