/** A2A's eleven operations over the gateway's tasks. The SDK's transports call this. */
import {
  AgentCard,
  Message,
  type SendMessageRequest,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
} from '@a2a-js/sdk';
import { ExtendedAgentCardNotConfiguredError, TaskNotCancelableError } from '@a2a-js/sdk/errors';
import type { A2ARequestHandler, ServerCallContext } from '@a2a-js/sdk/server';
import type { Logger } from 'pino';
import { access } from '../../access/access.js';
import { type Caller, taskScopeOf } from '../../access/scopes.js';
import type { AgentKey } from '../../bridge/directory.js';
import type { Gateway } from '../../bridge/gateway/gateway.js';
import { agentNotFound, type SendRequest } from '../../bridge/gateway/intake.js';
import { type GatewayTask, statusOf, type Webhook } from '../../bridge/gateway/task.js';
import { replyOf, viewOf } from '../../bridge/gateway/view.js';
import { withoutWebhook, withWebhook } from '../../bridge/gateway/webhooks.js';
import { EXTENSION_URI, isTerminal, State } from '../../bridge/protocol.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt, type JsonObject } from '../../util/json.js';
import type { Guard } from '../outbound/guard.js';
import { type Call, callOf } from './call.js';
import { type Meanings, toA2aError } from './errors.js';
import { filterOf, historyLengthOf, sendRequestOf, taskIdOf, webhookOf } from './requests.js';

export interface HandlerOptions {
  gateway: Gateway;
  guard: Guard;
  log: Logger;
  /** Checks a message's mandate and spending. */
  prepare(caller: Caller, agent: AgentKey, request: SendRequest): Promise<SendRequest>;
  /** Absent where this process has no registry. */
  extendedCard?: (caller: Caller, agent: AgentKey) => Promise<JsonObject | undefined>;
}

/** The SDK asks for a card on every call, without saying whose, and reads only this from it. */
const EVERY_AGENT = AgentCard.fromJSON({
  capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
  supportedInterfaces: ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((protocolBinding) =>
    ['1.0', '0.3'].map((protocolVersion) => ({ protocolBinding, protocolVersion })),
  ),
});

/** A missing agent is not a missing task. */
const ABOUT_AGENT: Meanings = { 'not-found': undefined };

/** A stream stays open through AUTH_REQUIRED, since the agent goes on by itself once it is authorized. */
const endsStream = (state: State | undefined) => state === State.inputRequired || (state && isTerminal(state));

const configOf = (taskId: string, webhook: Webhook) => TaskPushNotificationConfig.fromJSON({ ...webhook, taskId });

const reader = ({ caller, agent }: Call) => ({ ...taskScopeOf(caller), agent });

const writer = ({ headers, agent }: Call) => ({ ...taskScopeOf(access.requireWriter(headers)), agent });

/** A caller whose key lapsed while it waited gets nothing more. */
function assertStillGood(call: Call): void {
  const { reason } = call.signal();
  if (reason instanceof CantonA2AError) throw reason;
}

function agentOf({ agent }: Call): AgentKey {
  if (agent) return agent;
  throw new CantonA2AError('invalid', 'Name the agent as OWNER/AGENT_ID, in tenant or in the x-a2a-agent metadata.');
}

export function createRequestHandler({
  gateway,
  guard,
  log,
  prepare,
  extendedCard,
}: HandlerOptions): A2ARequestHandler {
  async function serve<T>(context: ServerCallContext, work: (call: Call) => Promise<T>, meanings?: Meanings) {
    const call = callOf(context);
    if (context.requestedExtensions?.includes(EXTENSION_URI)) context.addActivatedExtension(EXTENSION_URI);
    try {
      return await work(call);
    } catch (error) {
      throw toA2aError(error, call, log, meanings);
    }
  }

  const accept = (params: SendMessageRequest, context: ServerCallContext) =>
    serve(
      context,
      async (call) => {
        const scope = { ...writer(call), agent: agentOf(call) };
        const { id, subject } = call.caller;
        historyLengthOf(params.configuration?.historyLength);
        const request: SendRequest = { ...sendRequestOf(params, call), caller: { id, subject } };
        const push = params.configuration?.taskPushNotificationConfig;
        if (push) request.webhook = await webhookOf(push, context.requestedVersion, guard);
        return gateway.send(scope, await prepare(call.caller, scope.agent, request));
      },
      params.message?.taskId ? undefined : ABOUT_AGENT,
    );

  async function* stream(id: string, call: Call, isOver: (task: GatewayTask) => unknown, historyLength?: number) {
    let isFirst = true;
    try {
      for await (const { task, events } of gateway.watch(id, call.signal())) {
        if (isFirst) yield StreamResponse.fromJSON({ task: viewOf(task, { historyLength }) });
        if (isFirst && isOver(task)) return;
        isFirst = false;
        for (const event of events) {
          await call.drained();
          assertStillGood(call);
          yield StreamResponse.fromJSON(event);
          if (endsStream(event.statusUpdate?.status.state)) return;
        }
      }
      assertStillGood(call);
    } catch (error) {
      throw toA2aError(error, call, log);
    }
  }

  return {
    getAgentCard: async () => EVERY_AGENT,

    getAuthenticatedExtendedAgentCard: (_params, context) =>
      serve(
        context,
        async (call) => {
          if (!extendedCard) throw new ExtendedAgentCardNotConfiguredError('This gateway runs without a registry.');
          const card = await extendedCard(call.caller, agentOf(call));
          if (!card) throw agentNotFound();
          return AgentCard.fromJSON(card);
        },
        ABOUT_AGENT,
      ),

    async sendMessage(params, context) {
      const { returnImmediately, historyLength } = params.configuration ?? {};
      const accepted = await accept(params, context);
      if (returnImmediately) return Task.fromJSON(viewOf(accepted.task, { historyLength }));
      const task = await serve(context, (call) =>
        gateway.answer(accepted, call.signal()).finally(() => assertStillGood(call)),
      );
      const reply = replyOf(task);
      return reply ? Message.fromJSON(reply) : Task.fromJSON(viewOf(task, { historyLength }));
    },

    async *sendMessageStream(params, context) {
      const { task } = await accept(params, context);
      const isOver = (now: GatewayTask) => endsStream(statusOf(now).state);
      yield* stream(task.id, callOf(context), isOver, params.configuration?.historyLength);
    },

    async *resubscribe({ id }, context) {
      await serve(context, async (call) => {
        if ((await gateway.get(reader(call), taskIdOf(id))).stage !== 'closed') return;
        throw new CantonA2AError('conflict', `Task ${id} has ended, so there is nothing to subscribe to.`);
      });
      yield* stream(id, callOf(context), (task) => task.stage === 'closed');
    },

    getTask: ({ id, historyLength: length }, context) =>
      serve(context, async (call) => {
        const historyLength = historyLengthOf(length);
        return Task.fromJSON(viewOf(await gateway.get(reader(call), taskIdOf(id)), { historyLength }));
      }),

    listTasks: (params, context) =>
      serve(context, async (call) => {
        const view = {
          historyLength: historyLengthOf(params.historyLength),
          includeArtifacts: params.includeArtifacts ?? false,
        };
        const page = await gateway.list({ ...filterOf(params), ...reader(call) });
        return { ...page, tasks: page.tasks.map((task) => Task.fromJSON(viewOf(task, view))) };
      }),

    cancelTask: ({ id }, context) =>
      serve(
        context,
        async (call) => Task.fromJSON(viewOf(await gateway.cancel(writer(call), taskIdOf(id), call.signal()))),
        {
          conflict: TaskNotCancelableError,
        },
      ),

    createTaskPushNotificationConfig: (config, context) =>
      serve(context, async (call) => {
        const { id } = await gateway.get(writer(call), taskIdOf(config.taskId));
        const webhook = await webhookOf(config, context.requestedVersion, guard);
        await gateway.amend(writer(call), id, (task) => withWebhook(task, webhook));
        return configOf(id, webhook);
      }),

    getTaskPushNotificationConfig: ({ taskId, id }, context) =>
      serve(context, async (call) => {
        const { webhooks } = await gateway.get(reader(call), taskIdOf(taskId));
        // A 0.3 client may leave the id out, which the SDK passes on as nothing or as the task's.
        const isUnnamed = context.requestedVersion === '0.3' && (!id || id === taskId);
        const webhook = webhooks.find((each) => each.id === id) ?? (isUnnamed ? webhooks[0] : undefined);
        if (webhook) return configOf(taskId, webhook);
        throw new CantonA2AError('not-found', `Task ${taskId} has no push notification config "${excerpt(id)}".`);
      }),

    listTaskPushNotificationConfigs: ({ taskId }, context) =>
      serve(context, async (call) => {
        const { webhooks } = await gateway.get(reader(call), taskIdOf(taskId));
        return { configs: webhooks.map((webhook) => configOf(taskId, webhook)), nextPageToken: '' };
      }),

    deleteTaskPushNotificationConfig: ({ taskId, id }, context) =>
      serve(context, async (call) => {
        await gateway.amend(writer(call), taskIdOf(taskId), (task) => withoutWebhook(task, id));
      }),
  };
}
