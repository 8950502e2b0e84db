import { randomUUID } from 'node:crypto';
import { Command } from 'commander';
import { agentPath } from '../../bridge/agent-path.js';
import { EXTENSION_URI, type Task } from '../../bridge/protocol.js';
import { CantonA2AError } from '../../util/errors.js';
import { parseExactJson } from '../../util/json.js';
import { type ServerOptions, withServer } from '../options.js';
import { findAgent } from './agents.js';
import { followTask, printTask } from './task-output.js';

interface Options extends ServerOptions {
  data?: string;
  skill?: string;
  task?: string;
  context?: string;
  messageId?: string;
  traceId?: string;
  wait: boolean;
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
    .addHelpText('after', `\nExample:\n  canton-a2a send settlement --data '{"amount": "1250.50", "currency": "USD"}'`)
    .action(async (name: string, text: string | undefined, options: Options) => {
      const { data, skill: skillId, traceId, messageId = randomUUID() } = options;
      const parts = [
        ...(text === undefined ? [] : [{ text }]),
        ...(data === undefined ? [] : [{ data: parseExactJson(data) }]),
      ];
      if (parts.length === 0) throw new CantonA2AError('invalid', 'There is nothing to send. Give a text, or --data.');
      const metadata = skillId || traceId ? { skillId, [EXTENSION_URI]: traceId && { traceId } } : undefined;
      const message = {
        messageId,
        role: 'ROLE_USER',
        parts,
        taskId: options.task,
        contextId: options.context,
        metadata,
      };

      const client = await (await import('../client.js')).connect(options);
      const path = `${agentPath(await findAgent(client, name))}/message:send`;
      try {
        const { task } = await client.call<{ task: Task }>(path, {
          body: { message, configuration: { returnImmediately: true } },
          // A gateway with `reusedMessageIds` goes by this alone. A header holds only ASCII.
          idempotencyKey: /^[\x21-\x7e]+$/.test(messageId) ? messageId : undefined,
        });
        printTask(options.wait ? await followTask(client, task.id, options.json) : task, options.json, true);
      } catch (error) {
        if (!(error instanceof CantonA2AError) || error.code !== 'unavailable') throw error;
        const advice = `The task may have been accepted. To find it, and not run it twice, send again with --message-id ${messageId}`;
        throw new CantonA2AError('unavailable', `${error.message}\n${advice}`);
      }
    });
