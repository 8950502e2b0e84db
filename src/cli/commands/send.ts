import { randomUUID } from 'node:crypto';
import { Command } from 'commander';
import { InDoubtError } from '../../client/errors.js';
import { CantonA2AError } from '../../util/errors.js';
import { parseExactJson } from '../../util/json.js';
import { connectCaller } from '../client.js';
import { type ServerOptions, withServer } from '../options.js';
import { printError } from '../output.js';
import { followTask, printTask, TASK_EXIT_CODES } from './task-output.js';

interface Options extends ServerOptions {
  data?: string;
  skill?: string;
  task?: string;
  context?: string;
  messageId?: string;
  traceId?: string;
  wait: boolean;
}

async function send(agent: string, text: string | undefined, options: Options): Promise<void> {
  const { skill: skillId, task: taskId, context: contextId, traceId, messageId = randomUUID() } = options;
  const data = options.data === undefined ? undefined : parseExactJson(options.data);
  if (text === undefined && data === undefined)
    throw new CantonA2AError('invalid', 'There is nothing to send. Give a text, or --data.');
  const client = await connectCaller(options);
  let accepted: string | undefined;

  // Whoever presses Ctrl-C and runs the command again must not pay twice.
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      printError(new InDoubtError(messageId, 'Interrupted.', accepted), options.json);
      process.kill(process.pid, signal);
    });
  }
  const task = await client.send(agent, { text, data, messageId, skillId, taskId, contextId, traceId });
  accepted = task.id;
  const lost = (error: unknown) => Promise.reject(new InDoubtError(messageId, error, task.id));
  printTask(options.wait ? await followTask(client, task.id).catch(lost) : task, options.json, true);
}

export const sendCommand = (): Command =>
  withServer(
    new Command('send')
      .description('send an agent a message, and wait for the result')
      .argument('<agent>', 'AGENT_ID, or OWNER/AGENT_ID')
      .argument('[text]', 'the message')
      .option('--data <json>', 'a data part, such as the input of a typed skill')
      .option('--skill <id>', 'the skill, where several fit')
      .option('--task <id>', "answer this task's question")
      .option('--context <id>', 'go on with this conversation')
      .option('--message-id <id>', 'sending the same id again gives the same task')
      .option('--trace-id <id>', 'the id of the workflow that this belongs to')
      .option('--no-wait', 'return once the task is accepted'),
  )
    .addHelpText('after', TASK_EXIT_CODES)
    .action(send);
