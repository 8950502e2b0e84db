/** Reads event formats, and shows each party the events that it may see and has asked for. */
import type { JsonObject } from '../../../util/json.js';
import type { Interface, Template } from '../daml/definitions.js';
import type { CreateNode, ExerciseNode } from '../daml/engine.js';
import { invalidArgument, missingField } from '../errors.js';
import type { Transaction } from '../history.js';
import { entityOf, templateNamed, templates } from '../model/catalog.js';
import type { Caller } from './auth.js';
import { caseOf, objectAt, objectsAt, required, stringAt } from './body.js';

/** What one party asked for. */
export interface Filter {
  /** Absent for `filtersForAnyParty`. */
  party: string | undefined;
  templates: Set<Template>;
  views: Set<Interface>;
}

export interface TransactionFormat {
  filters: Filter[];
  ledgerEffects: boolean;
}

function readFilter(party: string | undefined, wire: JsonObject): Filter {
  const parts = objectsAt(wire, 'cumulative') ?? [];
  const filter: Filter = { party, templates: new Set(parts.length > 0 ? [] : templates), views: new Set() };
  for (const part of parts) {
    const given = objectAt(part, 'identifierFilter') ?? { Empty: {} };
    const [kind, wrapper] = caseOf(given, ['TemplateFilter', 'InterfaceFilter', 'WildcardFilter', 'Empty']);
    const value = objectAt(wrapper, 'value') ?? {};
    let matches = templates;
    if (kind === 'TemplateFilter' || kind === 'InterfaceFilter') {
      const entity = entityOf(
        required(stringAt, value, kind === 'TemplateFilter' ? 'templateId' : 'interfaceId'),
        'filter',
      );
      matches = templates.filter((each) => each === entity || each.instances.some((it) => it.interface === entity));
      if ('view' in entity && value.includeInterfaceView) filter.views.add(entity);
    }
    for (const each of matches) filter.templates.add(each);
  }
  return filter;
}

export function readEventFormat(format: JsonObject | undefined, caller: Caller): Filter[] {
  if (!format) throw missingField('event_format');
  const byParty = objectAt(format, 'filtersByParty') ?? {};
  const forAnyParty = objectAt(format, 'filtersForAnyParty');
  const filters = Object.keys(byParty).map((party) => readFilter(party, objectAt(byParty, party) ?? {}));
  if (forAnyParty) filters.push(readFilter(undefined, forAnyParty));
  if (filters.length === 0)
    throw invalidArgument('filtersByParty and filtersForAnyParty cannot be empty simultaneously');
  for (const { party } of filters) caller.mustReadAs(party);
  return filters;
}

export function readTransactionFormat(format: JsonObject, caller: Caller): TransactionFormat {
  const shape = required(stringAt, format, 'transactionShape');
  const ledgerEffects = shape === 'TRANSACTION_SHAPE_LEDGER_EFFECTS';
  if (!ledgerEffects && shape !== 'TRANSACTION_SHAPE_ACS_DELTA') throw missingField('transaction_shape');
  return { filters: readEventFormat(objectAt(format, 'eventFormat'), caller), ledgerEffects };
}

const among = (parties: string[], filters: Filter[]) =>
  parties.filter((party) => filters.some((filter) => (filter.party ?? party) === party));

/** The part that all events share, or nothing if no filter matches. */
function select(template: Template, audience: string[], filters: Filter[]) {
  const matching = filters.filter(
    ({ party, templates }) => templates.has(template) && audience.some((each) => (party ?? each) === each),
  );
  if (matching.length === 0) return undefined;
  const instances = template.instances.filter((each) => matching.some(({ views }) => views.has(each.interface)));
  const common = {
    templateId: template.id,
    packageName: template.packageName,
    witnessParties: among(audience, filters),
  };
  return { instances, common };
}

export function createdEvent(node: CreateNode, at: { offset: number; time: string }, format: TransactionFormat) {
  const { id, template, payload, signatories, observers } = node.created;
  const audience = format.ledgerEffects ? node.witnesses : node.changesFor;
  const selected = select(templateNamed(template), audience, format.filters);
  if (!selected) return undefined;
  const packageId = templateNamed(template).packageId;
  return {
    offset: at.offset,
    nodeId: node.nodeId,
    contractId: id,
    ...selected.common,
    contractKey: null,
    contractKeyHash: '',
    createArgument: payload,
    createdEventBlob: '',
    interfaceViews: selected.instances.map((each) => ({
      interfaceId: each.interface.id,
      viewStatus: { code: 0, message: '', details: [] },
      viewValue: each.interface.view(each.methods(payload).view),
      implementationPackageId: packageId,
    })),
    signatories,
    observers,
    createdAt: at.time,
    representativePackageId: packageId,
    acsDelta: among(node.changesFor, format.filters).length > 0,
  };
}

function exerciseEvent(node: ExerciseNode, offset: number, { filters, ledgerEffects }: TransactionFormat) {
  const selected = select(templateNamed(node.template), ledgerEffects ? node.witnesses : node.changesFor, filters);
  if (!selected) return undefined;
  const { nodeId, contractId, choice, consuming } = node;
  const implementedInterfaces = consuming ? selected.instances.map((each) => each.interface.id) : [];
  const event = { offset, nodeId, contractId, ...selected.common, implementedInterfaces };
  if (!ledgerEffects) return { ArchivedEvent: event };
  return {
    ExercisedEvent: {
      ...event,
      interfaceId: node.interfaceId ?? null,
      choice,
      choiceArgument: node.argument,
      actingParties: node.actors,
      consuming,
      lastDescendantNodeId: node.lastDescendant,
      exerciseResult: node.result,
      acsDelta: among(node.changesFor, filters).length > 0,
    },
  };
}

export function showTransaction(transaction: Transaction, format: TransactionFormat, synchronizerId: string) {
  const { updateId, workflowId, offset, time } = transaction;
  const events = transaction.nodes.flatMap((node): object[] => {
    const created = 'created' in node && createdEvent(node, transaction, format);
    const event = 'created' in node ? created && { CreatedEvent: created } : exerciseEvent(node, offset, format);
    return event ? [event] : [];
  });
  const commandId = among(transaction.actAs, format.filters).length > 0 ? transaction.commandId : '';
  return { updateId, commandId, workflowId, effectiveAt: time, events, offset, synchronizerId, recordTime: time };
}
