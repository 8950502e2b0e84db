import { randomBytes } from 'node:crypto';
import { excerpt, type JsonObject } from '../../../util/json.js';
import { sha256, type Update } from '../daml/definitions.js';
import { interpret } from '../daml/engine.js';
import { contractId, time } from '../daml/values.js';
import { ApiError, invalidArgument, invalidField, missingField, redacted } from '../errors.js';
import type { Transaction } from '../history.js';
import { entityOf, templateNamed } from '../model/catalog.js';
import type { Caller } from './auth.js';
import { caseOf, integerAt, objectAt, objectsAt, required, stringAt, stringsAt } from './body.js';
import type { Participant } from './participant.js';

const MAX_DEDUPLICATION_MS = 7 * 24 * 3600_000;
const LEDGER_STRING = /^[\w .:#/-]{1,255}$/;

/** Checks a command's types, as Canton does for all of them before it runs any. */
function prepare(wire: JsonObject): (update: Update) => void {
  const [kind, command] = caseOf(wire, ['CreateCommand', 'ExerciseCommand', 'CreateAndExerciseCommand']);
  const entity = entityOf(required(stringAt, command, 'templateId'), 'command');

  function creation() {
    if (!('payload' in entity)) throw invalidArgument(`${entity.name} is an interface, and cannot be created`);
    const payload = entity.payload(command.createArguments) as JsonObject;
    return (update: Update) => update.create(entity, payload);
  }
  function existing() {
    const id = contractId(required(stringAt, command, 'contractId'));
    return () => id;
  }

  if (kind === 'CreateCommand') return creation();
  const name = required(stringAt, command, 'choice');
  const choice = Object.hasOwn(entity.choices, name) && entity.choices[name];
  if (!choice) throw invalidArgument(`Invalid template:${entity.id} or choice:${excerpt(name)}`);
  const argument = choice.argument(command.choiceArgument);
  const target = kind === 'ExerciseCommand' ? existing() : creation();
  return (update) => update.exercise(entity, target(update), name, argument);
}

function userOf(body: JsonObject, caller: Caller): string {
  const named = stringAt(body, 'userId') || caller.userId;
  if (!named) {
    const cause =
      'The submitted request is missing a user-id: Cannot default user_id field because claims do not specify an user-id. Is authentication turned on?';
    throw new ApiError('invalid', 'INVALID_TOKEN', cause);
  }
  if (caller.userId && named !== caller.userId) throw redacted('denied');
  return named;
}

/** Whether an earlier commit lies in the period that this submission asks to be deduplicated over. */
function deduplicationOf(body: JsonObject): (earlier: { offset: number; time: number }, now: number) => boolean {
  const period = objectAt(body, 'deduplicationPeriod') ?? { Empty: {} };
  const [kind, given] = caseOf(period, ['Empty', 'DeduplicationDuration', 'DeduplicationOffset']);
  if (kind === 'DeduplicationOffset') {
    const after = required(integerAt, given, 'value');
    return (earlier) => earlier.offset > after;
  }
  const ms =
    kind === 'Empty' ? MAX_DEDUPLICATION_MS : required(integerAt, required(objectAt, given, 'value'), 'seconds') * 1000;
  return (earlier, now) => now - earlier.time <= ms;
}

export async function submit(participant: Participant, body: JsonObject, caller: Caller): Promise<Transaction> {
  const { database, directory, history, commits, now } = participant;
  const commandId = required(stringAt, body, 'commandId');
  const workflowId = stringAt(body, 'workflowId') ?? '';
  const actAs = [...new Set(stringsAt(body, 'actAs'))].sort();
  const readAs = stringsAt(body, 'readAs') ?? [];
  const commands = (objectsAt(body, 'commands') ?? []).map(prepare);
  for (const party of actAs) caller.mustActAs(party);
  for (const party of readAs) caller.mustReadAs(party);
  const commandKey = sha256(JSON.stringify([userOf(body, caller), actAs, commandId]));
  if (commandId === '') throw missingField('command_id');
  if (!LEDGER_STRING.test(commandId)) throw invalidField('command_id', `it must match ${LEDGER_STRING.source}`);
  if (actAs.length === 0) throw missingField('party or act_as');
  if (commands.length === 0) throw missingField('commands');
  if (objectsAt(body, 'disclosedContracts')?.length) {
    throw invalidArgument('the embedded ledger does not take disclosed contracts');
  }
  const isDuplicate = deduplicationOf(body);

  function mustKnow(role: 'Submitters' | 'Informees', parties: string[]) {
    const unknown = [...new Set(parties)].filter((party) => !directory.hasParty(party));
    if (unknown.length === 0) return;
    const cause = `The participant is not connected to any synchronizer where the given ${role.toLowerCase()} are known.`;
    const context = { [`unknown${role}`]: `Set(${unknown.join(', ')})` };
    throw new ApiError('missing', `UNKNOWN_${role.toUpperCase()}`, cause, context);
  }

  const { transaction, remember } = await database.write(() => {
    const offset = history.end() + 1;
    const at = now();
    const updateId = `1220${randomBytes(32).toString('hex')}`;
    // An id that starts with its offset keeps the index of contracts in the order of writing.
    const newContractId = (nodeId: number) => `00${hex(offset, 12)}${hex(nodeId, 6)}${sha256(updateId + nodeId)}`;
    const ledgerTime = time(new Date(at).toISOString());
    const engine = { templateNamed, findActive: history.findActive, newContractId, actAs, readAs, now: ledgerTime };
    const nodes = interpret(engine, (update) => {
      for (const command of commands) command(update);
    });
    mustKnow('Submitters', actAs);
    mustKnow(
      'Informees',
      nodes.flatMap((node) => node.witnesses),
    );

    // As on Canton, this comes last: a repeat that can no longer be interpreted fails for that reason instead.
    const earlier = history.findCommand(commandKey);
    if (earlier && isDuplicate(earlier, at)) {
      const context = { completion_offset: String(earlier.offset), accepted: 'true' };
      throw new ApiError('exists', 'DUPLICATE_COMMAND', 'Command submission already exists.', context);
    }
    const transaction = { offset, updateId, commandId, workflowId, actAs, time: ledgerTime, nodes };
    return { transaction, remember: history.append(transaction, commandKey) };
  });
  remember();
  commits.emit('commit');
  return transaction;
}

const hex = (value: number, digits: number) => value.toString(16).padStart(digits, '0');
