/** The data types of the Daml packages. Field order matters, because a trailing `None` is omitted. */
import {
  bool,
  decimal,
  enumeration,
  int,
  list,
  optional,
  party,
  record,
  text,
  textMap,
  time,
  type Value,
} from '../daml/values.js';

export const parties = list(party);
const texts = list(text);

export const outcome = enumeration('Success', 'Partial', 'Failure');
export const metrics = record({ latencyMs: optional(int), accuracyPct: optional(decimal), slaConformance: bool });

export const terms = record({
  maxRequestsPerDay: int,
  maxAmountPerRequest: optional(decimal),
  feeCurrency: text,
  feePerRequest: decimal,
});

const skill = record({
  id: text,
  name: text,
  description: text,
  tags: texts,
  examples: texts,
  inputModes: texts,
  outputModes: texts,
  inputSchema: optional(text),
});

export const offerFields = {
  profile: record({
    name: text,
    description: text,
    version: text,
    inputModes: texts,
    outputModes: texts,
    skills: list(skill),
  }),
  capabilities: texts,
  capCurrency: optional(text),
  latencyTargetMs: optional(int),
  meta: textMap,
};
export const offer = record(offerFields);

export const ticket = record({
  requestId: text,
  traceId: text,
  contextId: optional(text),
  messageId: optional(text),
  deadline: optional(time),
  meta: textMap,
});

export const headerFields = {
  owner: party,
  agent: party,
  consumer: party,
  auditObservers: parties,
  agentId: text,
  capability: text,
  ticket,
  inputHash: text,
  latencyTargetMs: optional(int),
  feeCurrency: text,
  feePerRequest: decimal,
};
export const header = record(headerFields);

export const failure = record({
  kind: enumeration('Failed', 'Declined', 'Canceled', 'Duplicate'),
  reason: text,
  mayHaveRun: bool,
  events: optional(text),
});

export const verdict = record({ outcome, metrics, failure: optional(failure) });

export type Outcome = Value<typeof outcome>;
export type Metrics = Value<typeof metrics>;
export type Header = Value<typeof header>;
export type Failure = Value<typeof failure>;
export type Verdict = Value<typeof verdict>;
