/** Translates between the Ledger interface and the messages of Canton's JSON Ledger API v2. */
import { isObject, type JsonObject } from '../../util/json.js';
import { LedgerError } from '../errors.js';
import type { Command, Contract, LedgerEvent, Query, TypeId, Update } from '../ledger.js';

interface WireEvent {
  contractId: string;
  templateId: string;
  packageName: string;
  nodeId: number;
}

interface CreatedEvent extends WireEvent {
  offset: number;
  createArgument: JsonObject;
  interfaceViews?: { interfaceId: string; viewValue?: JsonObject | null }[];
  signatories: string[];
  createdAt: string;
  acsDelta: boolean;
}

interface ExercisedEvent extends WireEvent {
  choice: string;
  choiceArgument: JsonObject;
  consuming: boolean;
  lastDescendantNodeId: number;
  acsDelta: boolean;
}

interface Transaction {
  updateId: string;
  commandId?: string;
  offset: number;
  synchronizerId: string;
  recordTime: string;
  paidTrafficCost?: number;
  events: { CreatedEvent?: CreatedEvent; ArchivedEvent?: WireEvent; ExercisedEvent?: ExercisedEvent }[];
}

interface Reassignment {
  updateId: string;
  offset: number;
  recordTime: string;
  events: { JsAssignmentEvent?: { target: string; createdEvent: CreatedEvent } }[];
}

export interface UpdateFrame {
  update: {
    Transaction?: { value: Transaction };
    Reassignment?: { value: Reassignment };
    OffsetCheckpoint?: { value: { offset: number } };
  };
}

export interface SnapshotFrame {
  streamContinuationToken?: string;
  contractEntry: {
    JsActiveContract?: { createdEvent: CreatedEvent; synchronizerId: string };
    JsIncompleteUnassigned?: { createdEvent: CreatedEvent; unassignedEvent: { target: string } };
  };
}

export function eventFormat({ party, interfaces, templates, others }: Query) {
  const filters = [
    ...interfaces.map((id) => ({ InterfaceFilter: { value: { interfaceId: `#${id}`, includeInterfaceView: true } } })),
    ...templates.map((id) => ({ TemplateFilter: { value: { templateId: `#${id}` } } })),
    ...(others ? [{ WildcardFilter: { value: {} } }] : []),
  ];
  const cumulative = filters.map((identifierFilter) => ({ identifierFilter }));
  return { filtersByParty: { [party]: { cumulative } }, verbose: true };
}

export function updateFormat(query: Query) {
  const events = eventFormat(query);
  const transactionShape = query.choices ? 'TRANSACTION_SHAPE_LEDGER_EFFECTS' : 'TRANSACTION_SHAPE_ACS_DELTA';
  return { includeTransactions: { eventFormat: events, transactionShape }, includeReassignments: events };
}

export function encodeCommand(command: Command) {
  const templateId = `#${command.template}`;
  if (command.kind === 'create') return { CreateCommand: { templateId, createArguments: command.payload } };
  const exercise = { templateId, choice: command.choice, choiceArgument: command.argument };
  return command.kind === 'exercise'
    ? { ExerciseCommand: { ...exercise, contractId: command.contractId } }
    : { CreateAndExerciseCommand: { ...exercise, createArguments: command.payload } };
}

/** Reads what the ledger sent. Something of another shape is an outage, so no reader moves past it. */
export function unlessMisshapen<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new LedgerError('transient', "The ledger's answer is not in the form of the JSON Ledger API v2.");
  }
}

/** A reader stores its offset, so one that is no number would stop it for good. */
function checked(offset: unknown): number {
  if (Number.isSafeInteger(offset) && (offset as number) >= 0) return offset as number;
  throw new TypeError('Not an offset');
}

export const offsetIn = (reply: unknown, field: string, absent?: 0): number =>
  unlessMisshapen(() => checked(isObject(reply) ? (reply[field] ?? absent) : undefined));

/** `:Module:Entity`, which is all that an id in a reply shares with the id in the query. */
const entityOf = (id: string) => id.slice(id.indexOf(':'));

const templateOf = (event: WireEvent): TypeId => event.packageName + entityOf(event.templateId);

function decodeContract(event: CreatedEvent, synchronizerId: string, query: Query): Contract {
  const views: Contract['views'] = {};
  for (const { interfaceId, viewValue } of event.interfaceViews ?? []) {
    const id = query.interfaces.find((asked) => asked.endsWith(entityOf(interfaceId)));
    if (id && viewValue) views[id] = viewValue;
  }
  return {
    contractId: event.contractId,
    template: templateOf(event),
    packageId: event.templateId.slice(0, event.templateId.indexOf(':')),
    payload: event.createArgument,
    views,
    signatories: event.signatories,
    synchronizerId,
    offset: checked(event.offset),
    createdAt: event.createdAt,
  };
}

/** A contract on its way between synchronizers is still active. */
export function decodeSnapshotFrame({ contractEntry }: SnapshotFrame, query: Query): Contract[] {
  const { JsActiveContract: active, JsIncompleteUnassigned: moving } = contractEntry;
  if (active) return [decodeContract(active.createdEvent, active.synchronizerId, query)];
  return moving ? [decodeContract(moving.createdEvent, moving.unassignedEvent.target, query)] : [];
}

export function decodeUpdateFrame({ update }: UpdateFrame, query: Query): Update[] {
  if (update.Transaction) {
    const transaction = update.Transaction.value;
    const { offset, updateId, commandId, recordTime, paidTrafficCost } = transaction;
    const own = { commandId: commandId || undefined, trafficCost: Number(paidTrafficCost) || undefined };
    return [{ offset: checked(offset), updateId, ...own, recordTime, events: eventsOf(transaction, query) }];
  }
  if (update.Reassignment) {
    const { offset, updateId, recordTime, events } = update.Reassignment.value;
    const arrivals = events.flatMap(({ JsAssignmentEvent: arrival }): LedgerEvent[] =>
      arrival ? [{ kind: 'created', contract: decodeContract(arrival.createdEvent, arrival.target, query) }] : [],
    );
    return [{ offset: checked(offset), updateId, recordTime, reassigned: true, events: arrivals }];
  }
  return update.OffsetCheckpoint ? [{ offset: checked(update.OffsetCheckpoint.value.offset), events: [] }] : [];
}

/** Keeps what changed the party's own contracts: `acsDelta` is false on what it merely witnessed. */
function eventsOf({ events, synchronizerId }: Transaction, query: Query): LedgerEvent[] {
  const decoded: LedgerEvent[] = [];
  let enclosing: ExercisedEvent[] = [];
  for (const { CreatedEvent: created, ArchivedEvent: archived, ExercisedEvent: exercised } of events) {
    const nodeId = (created ?? exercised)?.nodeId ?? 0;
    enclosing = enclosing.filter((choice) => nodeId <= choice.lastDescendantNodeId);
    if (created?.acsDelta) {
      const contract = decodeContract(created, synchronizerId, query);
      decoded.push({ kind: 'created', contract, predecessor: enclosing.at(-1)?.contractId });
    } else if (archived) {
      decoded.push({ kind: 'archived', contractId: archived.contractId, template: templateOf(archived) });
    } else if (exercised?.consuming && exercised.acsDelta) {
      enclosing.push(exercised);
      const { contractId, choice, choiceArgument: argument } = exercised;
      decoded.push({ kind: 'archived', contractId, template: templateOf(exercised), choice, argument });
    }
  }
  return decoded;
}
