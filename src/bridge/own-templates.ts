/** What JSON API v2 tells of the templates in `daml/capabilities`, for a ledger that gives only their payloads. */
import type { Model } from '../ledger/json-api-v1/reading.js';
import type { JsonObject } from '../util/json.js';
import { taskIdOf } from './ids.js';
import { type Failure, type Grant, type Header, Types } from './model.js';

const templatesOf = (kind: 'Request' | 'Record') =>
  ['Exchange', 'Settlement', 'Compliance', 'Pricing'].map(
    (name) => `canton-a2a-capabilities:CantonA2A.${name}:${name}${kind}`,
  );
const REQUESTS = templatesOf('Request');
const RECORDS = templatesOf('Record');

function requestView({ header, inProgress }: JsonObject) {
  const { owner, agent, consumer, ticket, auditObservers } = header as Header;
  return { owner, agent, consumer, traceId: ticket.traceId, inProgress, auditObservers };
}

function recordView({ header, verdict, attested }: JsonObject) {
  const { owner: provider, consumer, ticket, auditObservers } = header as Header;
  const { outcome, metrics } = verdict as JsonObject;
  return { provider, consumer, traceId: ticket.traceId, outcome, metrics, attested, auditObservers };
}

const roleView = ({ owner, agent, agentId, endpoint, terms, grants, auditObservers }: JsonObject) => ({
  ...{ owner, agent, agentId, endpoint, terms },
  observers: (grants as Grant[]).map(({ consumer }) => consumer),
  auditObservers,
});

const failureIn = ({ verdict }: JsonObject) => (verdict as { failure: Failure | null }).failure;

export const OWN_TEMPLATES: Model = {
  interfaces: {
    [Types.role]: { templates: [Types.agentRole], view: roleView },
    [Types.offeredRole]: { templates: [Types.agentRole], view: ({ offer }) => offer as JsonObject },
    [Types.request]: { templates: REQUESTS, view: requestView },
    [Types.trackedRequest]: { templates: REQUESTS, view: ({ header }) => header as JsonObject },
    [Types.record]: { templates: RECORDS, view: recordView },
    [Types.trackedRecord]: {
      templates: RECORDS,
      view: (payload) => ({ header: payload.header, failure: failureIn(payload) }),
    },
  },
  neverActive: Types.delivery,
  lineOf({ template, payload }) {
    if (!REQUESTS.includes(template) && !RECORDS.includes(template)) return undefined;
    const header = payload.header as Header;
    return taskIdOf(header, header.ticket.requestId);
  },
  predecessorOf({ template, payload }, gone, goneOfItsLine) {
    if (template === Types.dispute) return gone.has(String(payload.recordId)) ? String(payload.recordId) : 'unclear';
    if (REQUESTS.includes(template) && !payload.inProgress) return undefined;
    // Two requests had one id, and only their choices could tell which of them ended how.
    const isDuplicate = RECORDS.includes(template) && failureIn(payload)?.kind === 'Duplicate';
    return isDuplicate || goneOfItsLine.length > 1 ? 'unclear' : goneOfItsLine[0];
  },
};
