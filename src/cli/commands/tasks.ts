/** A caller's tasks, and what an operator must settle by hand. */
import { Command } from 'commander';
import type { JobSummary } from '../../api/jobs.js';
import type { TaskDetail } from '../../api/tasks.js';
import type { State } from '../../bridge/protocol.js';
import { stateName } from '../../client/task.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import { connectAdmin, connectCaller } from '../client.js';
import { type ServerOptions, wholeNumber, withAdmin, withServer } from '../options.js';
import { partsText, print, printJson, printTable, shortParty } from '../output.js';
import { waitingFor } from '../progress.js';
import { followTask, printTask, TASK_EXIT_CODES } from './task-output.js';

const jobPath = (id: string) => `/v1/admin/jobs/${encodeURIComponent(id)}`;

/** A server runs some of the roles, and has no route for the others. */
function orNone(error: unknown): undefined {
  if (error instanceof CantonA2AError && error.code === 'not-found') return undefined;
  throw error;
}

async function reconcile(options: ServerOptions): Promise<void> {
  const client = await connectAdmin(options);
  const query = { mayHaveRun: true, pageSize: 100 };
  const tasks = await client.collect<TaskDetail>('/v1/admin/tasks', 'tasks', { query }).catch(orNone);
  const jobs = await client.collect<JobSummary>('/v1/admin/jobs', 'jobs').catch(orNone);
  if (!tasks && !jobs) throw new CantonA2AError('not-found', `${client.url} runs neither a gateway nor a worker.`);
  if (options.json) return printJson({ tasks: tasks ?? [], jobs: jobs ?? [] });
  const rows = [
    ...(tasks ?? []).map((task) => [
      'gateway',
      task.id,
      task.agentId,
      shortParty(task.consumer),
      stateName(task),
      excerpt(partsText(task.status.message?.parts), 120),
    ]),
    ...(jobs ?? []).map((job) => [
      'worker',
      job.id,
      job.agentId,
      shortParty(job.consumer),
      job.phase,
      excerpt(job.reason ?? '', 120),
    ]),
  ];
  if (rows.length === 0) print('There is nothing to reconcile.');
  else printTable([['SIDE', 'TASK', 'AGENT', 'CONSUMER', 'STATE', 'WHY'], ...rows]);
}

export function tasksCommand(): Command {
  const tasks = new Command('tasks').description('list, follow, confirm and dispute tasks');
  const one = (name: string, description: string) =>
    tasks.command(name).description(description).argument('<id>', "the task's id");

  withServer(tasks.command('list', { isDefault: true }).description('list your tasks, newest first'))
    .option('--state <state>', 'such as working or failed')
    .option('--limit <n>', 'the most to list', wholeNumber, '50')
    .action(async (options: ServerOptions & { state?: string; limit: string }) => {
      const state = options.state
        ?.toUpperCase()
        .replaceAll('-', '_')
        .replace(/^(TASK_STATE_)?/, 'TASK_STATE_') as State | undefined;
      const found = await (await connectCaller(options)).tasks({ state, limit: Number(options.limit) });
      if (options.json) return printJson({ tasks: found });
      if (found.length === 0) return print('No tasks were found.');
      const rows = found.map((task) => [task.id, task.agentId, stateName(task), task.status.timestamp ?? '']);
      printTable([['TASK', 'AGENT', 'STATE', 'UPDATED'], ...rows]);
    });

  withServer(one('get', 'print a task')).action(async (id: string, options: ServerOptions) =>
    printTask(await (await connectCaller(options)).task(id), options.json),
  );
  withServer(one('follow', 'wait until a task ends or needs you'))
    .addHelpText('after', TASK_EXIT_CODES)
    .action(async (id: string, options: ServerOptions) =>
      printTask(await followTask(await connectCaller(options), id), options.json, true),
    );

  const act =
    (action: 'cancel' | 'confirm' | 'dispute') => async (id: string, options: ServerOptions & { reason: string }) => {
      const client = await connectCaller(options);
      waitingFor('the ledger');
      printTask(await (action === 'dispute' ? client.dispute(id, options.reason) : client[action](id)), options.json);
    };
  withServer(one('cancel', 'ask the agent to stop')).action(act('cancel'));
  withServer(one('confirm', "attest the task's Service Record")).action(act('confirm'));
  withServer(one('dispute', "dispute the task's Service Record"))
    .requiredOption('--reason <text>', 'it goes on the ledger')
    .action(act('dispute'));

  withAdmin(
    tasks.command('reconcile').description('as the operator: list what may have run, is held, or has a kept answer'),
  ).action(reconcile);
  withAdmin(
    one('result', "as the worker's operator: print a request, with the answer that the ledger did not get"),
  ).action(async (id: string, options: ServerOptions) =>
    printJson(await (await connectAdmin(options)).call(jobPath(id))),
  );
  for (const [action, description, done] of [
    ['release', 'run a held request', 'Released'],
    ['decline', 'fail a held request without running it', 'Declined'],
    ['dismiss', 'take a finished request off the list to reconcile', 'Dismissed'],
  ] as const) {
    withAdmin(one(action, `as the worker's operator: ${description}`)).action(
      async (id: string, options: ServerOptions) => {
        const job = await (await connectAdmin(options)).call(`${jobPath(id)}/${action}`, { body: {} });
        if (options.json) printJson(job);
        else print(`${done} ${id}.`);
      },
    );
  }
  return tasks;
}
