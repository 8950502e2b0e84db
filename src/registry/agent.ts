/** What may be shown of a role or a listing. Other institutions write those, so everything is cut to size here. */
import type { Capabilities, Capability } from '../bridge/capabilities.js';
import type { AgentKey, Entry } from '../bridge/directory.js';
import { paidIn } from '../bridge/fees/terms.js';
import { EXCHANGE, type Skill, Types } from '../bridge/model.js';
import { isObject, type JsonObject, jsonBytes, parseExactJson } from '../util/json.js';

const LIMITS = {
  id: 256,
  instrument: 512,
  name: 200,
  description: 4000,
  word: 100,
  words: 32,
  example: 1000,
  examples: 10,
  skills: 200,
  schemaBytes: 32 * 1024,
  /** Protobuf parsers stop at 100 levels, and spend up to three on each of ours. */
  schemaDepth: 24,
  skillsBytes: 256 * 1024,
};

export interface AgentSkill extends Omit<Skill, 'inputSchema'> {
  /** A capability with its own Daml templates, as against a skill that is reached through the general one. */
  typed: boolean;
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
  inputExamples?: JsonObject[];
}

export interface AgentTerms {
  maxRequestsPerDay: string;
  maxAmountPerRequest?: string;
  capCurrency?: string;
  feePerRequest: string;
  feeCurrency: string;
  feeStatus: 'owed-not-paid' | 'paid-on-completion';
  feeInstrument?: string;
  latencyTargetMs?: string;
}

export interface Agent extends AgentKey {
  name: string;
  description: string;
  version: string;
  /** There is a manifest for at least one of its capabilities. */
  callable: boolean;
  inputModes: string[];
  outputModes: string[];
  tags: string[];
  skills: AgentSkill[];
  /** How many skills were left out for size. */
  omittedSkills: number;
  terms: AgentTerms;
}

const JSON_MODE = 'application/json';
const TEXT_MODE = 'text/plain';

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;

const clipAll = (texts: string[], count = LIMITS.words, length = LIMITS.word): string[] =>
  [...new Set(texts.slice(0, count).map((text) => clip(text, length)))].filter(Boolean);

/** A client would resolve `.` and `..` away, and so reach some other route. */
export const isAddressable = ({ agentId }: AgentKey): boolean =>
  !['', '.', '..'].includes(agentId) && agentId.length <= LIMITS.id && agentId.isWellFormed();

/** Whether every SDK reads this value back as it was signed. */
function isPortable(value: unknown, levels: number): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value !== 'object' || value === null) return true;
  // The JS SDK loses a key named `__proto__`, and the Python SDK keeps it.
  if (levels === 0 || Object.hasOwn(value, '__proto__')) return false;
  return Object.entries(value).every(([key, child]) => key.isWellFormed() && isPortable(child, levels - 1));
}

function schemaOf(text: string | null | undefined): JsonObject | undefined {
  if (!text || text.length > LIMITS.schemaBytes) return undefined;
  try {
    const schema = parseExactJson(text);
    return isObject(schema) && isPortable(schema, LIMITS.schemaDepth) ? schema : undefined;
  } catch {
    return undefined;
  }
}

const typedSkill = ({ manifest }: Capability): AgentSkill => ({
  id: manifest.id,
  name: manifest.name,
  description: manifest.description,
  tags: manifest.tags.length > 0 ? manifest.tags : [manifest.id],
  examples: manifest.examples.map((example) => JSON.stringify(example)),
  inputModes: [JSON_MODE, TEXT_MODE],
  outputModes: [JSON_MODE],
  typed: true,
  inputSchema: manifest.input,
  outputSchema: manifest.output,
  inputExamples: manifest.examples,
});

const profileSkill = (skill: Skill): AgentSkill => ({
  id: skill.id,
  name: clip(skill.name || skill.id, LIMITS.name),
  description: clip(skill.description || skill.name || skill.id, LIMITS.description),
  tags: clipAll(skill.tags),
  examples: clipAll(skill.examples, LIMITS.examples, LIMITS.example),
  inputModes: clipAll(skill.inputModes),
  outputModes: clipAll(skill.outputModes),
  typed: false,
  inputSchema: schemaOf(skill.inputSchema),
});

/** A cut id would name no skill, so a skill with a long one is left out. A typed skill keeps its id to itself. */
function profileSkills(offered: Skill[], typed: AgentSkill[]): AgentSkill[] {
  const taken = new Set(['', ...typed.map(({ id }) => id)]);
  const kept: AgentSkill[] = [];
  let bytes = 0;
  for (const candidate of offered.slice(0, LIMITS.skills)) {
    if (taken.has(candidate.id) || candidate.id.length > LIMITS.id) continue;
    const skill = profileSkill(candidate);
    bytes += jsonBytes(skill);
    if (bytes > LIMITS.skillsBytes) break;
    taken.add(skill.id);
    kept.push(skill);
  }
  return kept;
}

function termsOf(entry: Entry): AgentTerms {
  const { terms, offer } = entry;
  // The fee desk serves no other role template.
  const instrument = entry.kind === 'listing' || entry.template === Types.agentRole ? paidIn(entry) : undefined;
  return {
    maxRequestsPerDay: terms.maxRequestsPerDay,
    maxAmountPerRequest: terms.maxAmountPerRequest ?? undefined,
    capCurrency: offer?.capCurrency ? clip(offer.capCurrency, LIMITS.word) : undefined,
    feePerRequest: terms.feePerRequest,
    feeCurrency: clip(terms.feeCurrency, LIMITS.word),
    feeStatus: instrument ? 'paid-on-completion' : 'owed-not-paid',
    feeInstrument: instrument && clip(instrument, LIMITS.instrument),
    latencyTargetMs: offer?.latencyTargetMs ?? undefined,
  };
}

export function agentOf(entry: Entry, capabilities: Capabilities): Agent {
  const { owner, agentId } = entry;
  const profile = entry.offer?.profile;
  const known =
    entry.kind === 'role'
      ? capabilities.ofRole(entry)
      : [...new Set(entry.offer.capabilities)].flatMap((id) => capabilities.get(id) ?? []);
  const typed = known.filter(({ manifest }) => manifest.id !== EXCHANGE).map(typedSkill);
  const general = typed.length < known.length;
  const offered = (general && profile?.skills) || [];
  const skills = [...typed, ...profileSkills(offered, typed)];
  const name = clip(profile?.name || agentId, LIMITS.name);
  const modes = (given: string[] = []) => (general && given.some(Boolean) ? clipAll(given) : undefined);
  const fallback = typed.length > 0 && !general ? JSON_MODE : TEXT_MODE;
  return {
    owner,
    agentId,
    name,
    description: clip(
      profile?.description || typed.map((skill) => skill.description).join(' ') || name,
      LIMITS.description,
    ),
    version: clip(profile?.version || '0.0.0', LIMITS.word),
    callable: known.length > 0,
    inputModes: modes(profile?.inputModes) ?? [...new Set([fallback, TEXT_MODE])],
    outputModes: modes(profile?.outputModes) ?? [fallback],
    tags: [...new Set(skills.flatMap((skill) => skill.tags))].slice(0, LIMITS.words * 2),
    skills,
    omittedSkills: typed.length + offered.length - skills.length,
    terms: termsOf(entry),
  };
}

/** The owner is the only signatory shown: another template may have consumers or auditors sign as well. */
export const provenanceOf = (entry: Entry, network: string) => ({
  kind: entry.kind,
  network,
  contractId: entry.contractId,
  template: entry.template,
  packageId: entry.packageId,
  signatory: entry.owner,
  synchronizerId: entry.synchronizerId,
  createdAt: entry.createdAt,
});

export const accessOf = (entry: Entry) =>
  entry.kind === 'role' ? { granted: true } : { granted: false, howToAsk: clip(entry.access, LIMITS.description) };
