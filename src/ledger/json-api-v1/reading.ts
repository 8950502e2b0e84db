/**
 * One party's reading of v1's stream of templates. That stream has the contracts of all the user's parties, with no
 * views and no choices. Where it falls behind it merges transactions, and leaves out what came and went within them.
 */
import type { JsonObject } from '../../util/json.js';
import { LedgerError } from '../errors.js';
import type { Contract, LedgerEvent, Query, TypeId } from '../ledger.js';

/** What the stream does not say of the templates that it carries. */
export interface Model {
  interfaces: Record<TypeId, { templates: TypeId[]; view(payload: JsonObject): JsonObject }>;
  /** A template with no active contracts. An empty snapshot is the only way to learn the ledger's end. */
  neverActive: TypeId;
  /** What a contract has in common with those that it replaces. */
  lineOf(contract: Contract): string | undefined;
  /** Which of the contracts that went along with its coming it replaces. `unclear` calls for a snapshot instead. */
  predecessorOf(contract: Contract, gone: Set<string>, goneOfItsLine: string[]): string | 'unclear' | undefined;
}

interface CreatedEvent {
  contractId: string;
  templateId: string;
  payload: JsonObject;
  signatories: string[];
  observers: string[];
}

export interface WireEvent {
  created?: CreatedEvent;
  archived?: { contractId: string };
}

export const unsupported = (what: string): LedgerError =>
  new LedgerError('rejected', `JSON API v1 cannot ${what}. See docs/json-api-v1.md.`);

/** A stream takes one interface or many templates, and only one stream keeps the order. So we ask for templates. */
export function templatesOf({ interfaces, templates, others }: Query, model: Model): TypeId[] {
  if (others) throw unsupported('read every template');
  const implementers = interfaces.flatMap((id) => {
    const known = model.interfaces[id];
    if (!known) throw unsupported(`read the interface ${id} along with its templates`);
    return known.templates;
  });
  return [...new Set([...implementers, ...templates])];
}

export type Reading = ReturnType<typeof createReading>;

export function createReading(query: Query, model: Model) {
  const templates = templatesOf(query, model);
  const active = new Map<string, { template: TypeId; line?: string }>();

  function contractOf({ contractId, templateId, payload, signatories }: CreatedEvent, offset: number): Contract {
    // A reply has the package's id where the query had its name.
    const colon = templateId.indexOf(':');
    const template = templates.find((asked) => asked.endsWith(templateId.slice(colon)));
    if (!template) throw new LedgerError('rejected', `The ledger sent a ${templateId}, which was not asked for.`);
    const views: Contract['views'] = {};
    for (const id of query.interfaces) {
      const known = model.interfaces[id];
      if (known?.templates.includes(template)) views[id] = known.view(payload);
    }
    const provenance = { packageId: templateId.slice(0, colon), synchronizerId: '', offset };
    return { contractId, template, payload, views, signatories, ...provenance, createdAt: new Date().toISOString() };
  }

  /** The party's new contracts among these events. */
  function take(events: WireEvent[], offset: number): Contract[] {
    return events.flatMap(({ created }) => {
      if (!created || ![...created.signatories, ...created.observers].includes(query.party)) return [];
      const contract = contractOf(created, offset);
      active.set(contract.contractId, { template: contract.template, line: model.lineOf(contract) });
      return contract;
    });
  }

  /** Undefined where the frame does not show what became of what. The reading is then of no further use. */
  function change(events: WireEvent[], offset: number): LedgerEvent[] | undefined {
    // An archive names no party. One of a contract that we never saw is someone else's, or was merged away.
    const archives = events.flatMap(({ archived }) => {
      const known = archived && active.get(archived.contractId);
      return known ? { contractId: archived.contractId, ...known } : [];
    });
    const gone = new Set(archives.map(({ contractId }) => contractId));
    for (const contractId of gone) active.delete(contractId);
    const creates = take(events, offset).map((contract) => {
      const line = active.get(contract.contractId)?.line;
      const ofItsLine = archives.flatMap((each) => (line && each.line === line ? each.contractId : []));
      return { kind: 'created', contract, predecessor: model.predecessorOf(contract, gone, ofItsLine) } as const;
    });
    if (creates.some(({ predecessor }) => predecessor === 'unclear')) return undefined;
    // The frame has its archives first, but what was said about a request came before its end.
    return [
      ...creates,
      ...archives.map(({ contractId, template }) => ({ kind: 'archived' as const, contractId, template })),
    ];
  }

  return { templates, take, change };
}
