/** One card for both protocol versions: each version's clients skip the other's fields. */
import { type Entry, keyOf } from '../../bridge/directory.js';
import { MANDATE_META } from '../../bridge/model.js';
import { EXTENSION_URI } from '../../bridge/protocol.js';
import type { JsonObject } from '../../util/json.js';
import { type Agent, type AgentSkill, accessOf, provenanceOf } from '../agent.js';
import { interfaceUrlOf, type Site } from '../site.js';

const HTTP_BINDINGS = ['JSONRPC', 'HTTP+JSON'];
const BEARER = { scheme: 'bearer', description: 'An API key of this gateway.' };
const API_KEY = { name: 'X-API-Key', description: 'The same key, in a header of its own.' };
const AP2 = {
  uri: 'https://github.com/google-agentic-commerce/ap2/v1',
  description:
    'Each message needs an AP2 v0.2 checkout mandate and payment mandate. POST /v1/checkouts gives their content.',
  required: true,
};

const cardSkill = ({ id, name, description, tags, examples, inputModes, outputModes }: AgentSkill) => ({
  id,
  name,
  description,
  // The protocol requires a tag.
  tags: tags.length > 0 ? tags : [id],
  ...(examples.length > 0 && { examples }),
  ...(inputModes.length > 0 && { inputModes }),
  ...(outputModes.length > 0 && { outputModes }),
});

/** In the form of `schemas/extension.schema.json`. */
const paramsOf = (entry: Entry, agent: Agent, site: Site) => ({
  owner: agent.owner,
  agentId: agent.agentId,
  agent: entry.kind === 'role' ? entry.agent : undefined,
  callable: agent.callable,
  access: accessOf(entry),
  terms: agent.terms,
  skills: agent.skills.map(({ id, typed, inputSchema, outputSchema, inputExamples }) => ({
    id,
    typed,
    inputSchema,
    outputSchema,
    inputExamples,
  })),
  omittedSkills: agent.omittedSkills || undefined,
  provenance: provenanceOf(entry, site.network),
});

/** The unsigned card. `extra` goes into the extension's params. */
export function wireCard(entry: Entry, agent: Agent, site: Site, extra?: JsonObject): JsonObject {
  const url = interfaceUrlOf(site, agent);
  const over = (protocolVersion: string) =>
    HTTP_BINDINGS.map((protocolBinding) => ({ url, protocolBinding, protocolVersion }));
  const grpc = {
    url: site.grpcUrl,
    protocolBinding: 'GRPC',
    protocolVersion: '1.0',
    tenant: `${site.network}/${keyOf(agent)}`,
  };
  const extension = {
    uri: EXTENSION_URI,
    description:
      'Tasks run as requests on a Canton ledger, under these terms. Their feeStatus says whether fees are owed or paid.',
    params: { ...paramsOf(entry, agent, site), ...extra },
  };
  const extensions = entry.offer?.meta[MANDATE_META] ? [extension, AP2] : [extension];
  const legacy = (fields: JsonObject) => (site.strictCards ? {} : fields);
  const card = {
    name: agent.name,
    description: agent.description,
    version: agent.version,
    supportedInterfaces: [...over('1.0'), ...(site.grpcUrl ? [grpc] : []), ...over('0.3')],
    capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true, extensions },
    securitySchemes: {
      bearer: { httpAuthSecurityScheme: BEARER, ...legacy({ type: 'http', ...BEARER }) },
      apiKey: {
        apiKeySecurityScheme: { location: 'header', ...API_KEY },
        ...legacy({ type: 'apiKey', in: 'header', ...API_KEY }),
      },
    },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }, { schemes: { apiKey: { list: [] } } }],
    defaultInputModes: agent.inputModes,
    defaultOutputModes: agent.outputModes,
    skills: agent.skills.map(cardSkill),
    ...legacy({
      protocolVersion: '0.3.0',
      url,
      preferredTransport: 'JSONRPC',
      additionalInterfaces: HTTP_BINDINGS.map((transport) => ({ url, transport })),
      security: [{ bearer: [] }, { apiKey: [] }],
      supportsAuthenticatedExtendedCard: true,
    }),
  };
  // A protobuf Struct has no place for `undefined`.
  return JSON.parse(JSON.stringify(card));
}
