/** Follows and shows one task. */
import { isInterrupted, isTerminal, State, type Task } from '../../bridge/protocol.js';
import { factsOf, stateName } from '../../client/task.js';
import type { Client } from '../../client/types.js';
import { partsText, print, printJson, printTable } from '../output.js';
import { showProgress } from '../progress.js';

const EXIT = { unsuccessful: 2, needsCaller: 3 };

export const TASK_EXIT_CODES = `
Exit codes:
  0  the task completed
  1  an error, which says nothing of how the task ends
  ${EXIT.unsuccessful}  the task failed, was rejected or was cancelled
  ${EXIT.needsCaller}  the task waits for your answer, or for authorization`;

const showTask = (task: Task): void =>
  showProgress(`${stateName(task)}  ${task.id}  ${partsText(task.status.message?.parts)}`);

export const followTask = (client: Client, id: string): Promise<Task> => client.wait(id, { onProgress: showTask });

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
  const facts = factsOf(task);
  const marks = [
    facts.outcome,
    facts.attested && 'confirmed',
    facts.disputed && 'disputed',
    facts.cancelRequested && 'cancel requested',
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
