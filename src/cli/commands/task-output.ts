/** Follows and shows one task. */
import type { ledgerFacts } from '../../bridge/gateway/view.js';
import { EXTENSION_URI, isInterrupted, isTerminal, State, type Task } from '../../bridge/protocol.js';
import { backoffMs, pause } from '../../util/backoff.js';
import type { Client } from '../client.js';
import { partsText, plain, print, printJson, printTable } from '../output.js';

/** About half a second, in which a quick task ends. */
const QUIET_ROUNDS = 5;
const EXIT = { unsuccessful: 2, needsCaller: 3 };

export const stateName = ({ status }: Task): string => status.state.replace('TASK_STATE_', '');

export const taskPath = (id: string): string => `/v1/tasks/${encodeURIComponent(id)}`;

/** Resolves when the task has ended or needs its caller. Progress goes to standard error. */
export async function followTask(client: Client, id: string, isQuiet?: boolean): Promise<Task> {
  let shown = '';
  for (let round = 0; ; round++) {
    const task = await client.call<Task>(taskPath(id));
    const { state, message } = task.status;
    if (isTerminal(state) || isInterrupted(state)) return task;
    const line = `${id}  ${stateName(task)}  ${partsText(message?.parts)}`.trimEnd();
    if (!isQuiet && line !== shown && round > QUIET_ROUNDS) {
      process.stderr.write(`${plain(line)}\n`);
      shown = line;
    }
    await pause(backoffMs(round, { first: 10, most: 500 }));
  }
}

/** With `setsExitCode`, a script can tell a task that did not complete from one that did. */
export function printTask(task: Task, json: boolean | undefined, setsExitCode = false): void {
  const { state } = task.status;
  if (setsExitCode && isTerminal(state) && state !== State.completed) process.exitCode = EXIT.unsuccessful;
  if (setsExitCode && isInterrupted(state)) process.exitCode = EXIT.needsCaller;
  if (json) printJson(task);
  else describe(task);
}

function describe(task: Task): void {
  const { state, message } = task.status;
  const facts = task.metadata?.[EXTENSION_URI] as ReturnType<typeof ledgerFacts>;
  const marks = [
    facts.outcome,
    facts.attested && 'confirmed',
    facts.disputed && 'disputed',
    facts.mayHaveRun && 'may have run',
  ];
  for (const { parts } of [...(task.artifacts ?? []), ...(message ? [message] : [])]) print(`${partsText(parts)}\n`);
  printTable([
    ['Task', task.id],
    ['State', [stateName(task), ...marks.filter(Boolean)].join(', ')],
    ['Context', task.contextId],
    ...(facts.recordId ? [['Record', facts.recordId]] : []),
  ]);
  if (state === State.inputRequired) print(`\nAnswer with: canton-a2a send AGENT TEXT --task ${task.id}`);
}
