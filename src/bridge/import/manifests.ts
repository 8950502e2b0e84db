/** Drafts a manifest for each choice by which a conforming role creates a request. Only types are read, never code. */
import { type Dar, entityOf, type Field, type LfType, type Template } from '../../ledger/dar/types.js';
import { CantonA2AError } from '../../util/errors.js';
import type { Manifest } from '../capabilities.js';
import { Types } from '../model.js';
import { fieldsSchema } from './json-schema.js';
import { preferring, type Step, type StepKind, stemOf, stepOf } from './step.js';

export interface Draft {
  manifest: Manifest;
  /** What the types did not tell. The manifest must not be used before these are done. */
  fillIn: string[];
  /** Limits of the Daml model that no change to the manifest can lift. */
  warnings: string[];
}

const OUTCOME = 'canton-a2a-dispute:Cantor8.AgentService.Types:ServiceOutcome';
const METRICS = 'canton-a2a-dispute:Cantor8.AgentService.Types:ServiceMetrics';
const TICKET = 'canton-a2a-interfaces:CantonA2A.Tracking:Ticket';
const PLAIN_COMPLETE = {
  choice: 'AgentRequest_Complete',
  argument: { outcome: '{{outcome}}', metrics: '{{metrics}}' },
};
const UNKNOWN = 'FILL IN';

const is = (type: LfType | undefined, id: string) => type?.kind === 'Defined' && type.id === id;
const uses = ({ argument }: Step, placeholder: string) => Object.values(argument).includes(`{{${placeholder}}}`);
const implementing = (id: string) => (template: Template) => template.interfaces.includes(id);

const requestKind = (role: Template): StepKind => ({
  creates: Types.request,
  scope: 'input',
  supplied({ name, type }: Field) {
    if (type.kind === 'Party' && /^(consumer|requester|requestor|caller)$/i.test(name)) return 'consumer';
    if (type.kind === 'Text' && /^trace_?id$/i.test(name)) return 'traceId';
    if (role.id === Types.agentRole && is(type.args[0], Types.quota)) return 'quota';
    return is(type, TICKET) ? 'ticket' : undefined;
  },
});

const RECORD_KIND: StepKind = {
  creates: Types.record,
  scope: 'result',
  supplied: ({ type }) => (is(type, OUTCOME) ? 'outcome' : is(type, METRICS) ? 'metrics' : undefined),
};

function draftOf(dar: Dar, role: Template, request: Step): Draft {
  const fillIn: string[] = [];
  const warnings: string[] = [];
  const { name: choice, consuming } = request.choice;

  function decide(candidates: Template[], place: string): Template | undefined {
    if (candidates.length === 1) return candidates[0];
    const options = candidates.map(({ id }) => id).join(', ') || `none implements ${Types.record}`;
    fillIn.push(`${place}.template: name the ${place} template (${options}).`);
    return undefined;
  }
  function reportStrays({ strays }: Step, template: Template, schema: string, place: string): void {
    for (const name of strays) {
      fillIn.push(
        `${schema}.properties.${name}: ${entityOf(template)} has no field of this name and type. ` +
          `Rename it, here and in ${place}.argument, to the field that holds the value.`,
      );
    }
  }

  const requestTemplate = decide(request.candidates, 'request');
  if (requestTemplate) reportStrays(request, requestTemplate, 'input', 'request');
  const parties = request.fields.filter(({ type }) => type.kind === 'Party').map(({ name }) => name);
  if (!uses(request, 'consumer') && parties.length > 0) {
    fillIn.push(
      `request.argument: if ${parties.join(' or ')} is the caller, set it to {{consumer}} and drop it from input.`,
    );
  }
  if (!uses(request, 'traceId') && !uses(request, 'ticket')) {
    fillIn.push(
      "request.argument: set the parameter that becomes the request's trace id to {{traceId}}, and drop it from input.",
    );
  }
  if (consuming) warnings.push(`${choice} is consuming, so everyone who sees the role sees each request's input.`);

  const requestName = requestTemplate ? entityOf(requestTemplate) : choice;
  const all = requestTemplate?.choices.flatMap((each) => stepOf(dar, each, RECORD_KIND, requestName) ?? []) ?? [];
  const likely = preferring(all, (step) => uses(step, 'outcome'));
  const [record, ...rivals] = preferring(likely, (step) => step.strays.length === 0);
  const records = dar.templates.filter(implementing(Types.record));
  const namesakes = preferring(records, (each) => stemOf(entityOf(each)) === stemOf(requestName));
  const recordTemplate = decide(record?.candidates ?? namesakes, 'record');
  if (record && recordTemplate) reportStrays(record, recordTemplate, 'output', 'record');
  if (record && rivals.length > 0) {
    const others = rivals.map((step) => step.choice.name).join(', ');
    fillIn.push(`record.choice: check that ${record.choice.name} completes a request, and not ${others}.`);
  } else if (record && !uses(record, 'outcome')) {
    fillIn.push(
      `record.choice: ${record.choice.name} takes no outcome. Check that it completes a request, even in part.`,
    );
  } else if (!record && requestTemplate) {
    warnings.push(`${requestName} has no typed completion choice, so the agent's answer will not reach the caller.`);
  } else if (!record) {
    fillIn.push("record and output: name the request's completion choice, and describe its argument and result.");
  }

  const id =
    stemOf(requestName)
      .replace(/^[^a-z]+/, '')
      .slice(0, 48) || 'capability';
  const words = id.replaceAll('-', ' ');
  const completion = record ? { choice: record.choice.name, argument: record.argument } : PLAIN_COMPLETE;
  const manifest: Manifest = {
    id,
    name: words.charAt(0).toUpperCase() + words.slice(1),
    description: `Calls ${choice} on ${entityOf(role)}.`,
    tags: [],
    examples: [],
    role: role.id,
    request: { template: requestTemplate?.id ?? UNKNOWN, choice, argument: request.argument },
    record: { template: recordTemplate?.id ?? UNKNOWN, ...completion },
    input: request.schema,
    output: record?.schema ?? fieldsSchema(dar, [], choice),
  };
  return { manifest, fillIn, warnings };
}

/** `isTaken` tells the ids that a draft must not get. */
export function draftManifests(dar: Dar, isTaken: (id: string) => boolean): Draft[] {
  const roles = dar.templates.filter(implementing(Types.role)).filter((each) => each.packageId === dar.mainPackageId);
  if (roles.length === 0) {
    throw new CantonA2AError('invalid', `No template in the DAR's main package implements ${Types.role}.`);
  }
  const drafts = roles.flatMap((role) => {
    const steps = role.choices.flatMap((choice) => stepOf(dar, choice, requestKind(role), choice.name) ?? []);
    // A choice that fits no template is a batch or the like, where the others account for all that it could create.
    const sure = steps.filter(({ candidates, strays }) => candidates.length === 1 && strays.length === 0);
    const covered = new Set(sure.flatMap(({ candidates }) => candidates));
    return steps
      .filter((step) => step.strays.length === 0 || !step.candidates.every((each) => covered.has(each)))
      .map((step) => draftOf(dar, role, step));
  });
  if (drafts.length === 0) {
    const names = roles.map(entityOf).join(', ');
    throw new CantonA2AError('invalid', `No choice of ${names} returns the contract id of an ${Types.request}.`);
  }

  const ids = new Set<string>();
  for (const { manifest, fillIn } of drafts) {
    const stem = manifest.id;
    for (let number = 2; ids.has(manifest.id) || isTaken(manifest.id); number++) manifest.id = `${stem}-${number}`;
    ids.add(manifest.id);
    // A contract is matched to its capability by template alone.
    for (const place of ['request', 'record'] as const) {
      const { template } = manifest[place];
      const sharers = drafts.filter((other) => other.manifest[place].template === template);
      if (template !== UNKNOWN && sharers.length > 1) {
        fillIn.push(`${place}.template: ${sharers.length} manifests name ${template}. Keep only one of them.`);
      }
    }
  }
  return drafts;
}
