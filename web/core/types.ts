/** The API's answers, typed by the server code that makes them, so that the two cannot drift apart. */
import type { ledgerFacts } from '../../src/bridge/gateway/view.js';
import type { Agent, provenanceOf } from '../../src/registry/agent.js';
import type { Evidence } from '../../src/registry/evidence/evidence.js';
import type { TrackRecord } from '../../src/registry/evidence/track-record.js';
import type { summaryOf } from '../../src/registry/summary.js';

export type { TaskDetail } from '../../src/api/tasks.js';
export type { AgentKey } from '../../src/bridge/directory.js';
export type { TimelineEntry } from '../../src/bridge/gateway/task.js';
export type { AgentSkill, AgentTerms } from '../../src/registry/agent.js';
export type { Facet } from '../../src/registry/search/shelf.js';
export type { TrackRecord };

export type LedgerFacts = ReturnType<typeof ledgerFacts>;

export type AgentSummary = ReturnType<typeof summaryOf>;

export interface AgentDetail extends Omit<AgentSummary, 'skills'>, Agent {
  provenance: ReturnType<typeof provenanceOf>;
  quota?: Awaited<ReturnType<Evidence['quota']>>;
  trackRecord?: TrackRecord;
}
