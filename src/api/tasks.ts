/** A caller's tasks across agents, with their ledger timelines, and the two verdicts that A2A has no operation for. */

import { type Request, type Response, Router } from 'express';
import type { Access } from '../access/access.js';
import { taskScopeOf } from '../access/scopes.js';
import type { Gateway } from '../bridge/gateway/gateway.js';
import type { Scope } from '../bridge/gateway/intake.js';
import type { TaskFilter } from '../bridge/gateway/listing.js';
import type { GatewayTask } from '../bridge/gateway/task.js';
import { type ViewOptions, viewOf } from '../bridge/gateway/view.js';
import type { State } from '../bridge/protocol.js';
import { CantonA2AError } from '../util/errors.js';
import { schemaCheck } from '../util/schemas.js';
import { drained, keepAlive, sendEvent, sendJson, untilGone } from '../util/serve.js';
import { bodyOf } from './body.js';

interface TaskQuery {
  owner?: string;
  agentId?: string;
  contextId?: string;
  state?: State;
  mayHaveRun?: 'true';
  pageSize?: string;
  pageToken?: string;
}

const checkQuery = schemaCheck<TaskQuery>('task-api.schema.json', 'taskQuery');
const checkDispute = schemaCheck<{ reason: string }>('task-api.schema.json', 'dispute');

export type TaskDetail = ReturnType<typeof detailOf>;

function detailOf(task: GatewayTask, view?: ViewOptions) {
  const { consumer, owner, agentId, capability, createdAt, timeline } = task;
  return { ...viewOf(task, view), consumer, owner, agentId, capability, createdAt, timeline };
}

function filterOf({ query }: Request): TaskFilter {
  const { owner, agentId, mayHaveRun, pageSize, ...rest } = checkQuery({ ...query }, 'query');
  if ((owner === undefined) !== (agentId === undefined)) {
    throw new CantonA2AError('invalid', 'Give owner and agentId together, or neither.');
  }
  const agent = owner && agentId ? { owner, agentId } : undefined;
  return { ...rest, agent, mayHaveRun: Boolean(mayHaveRun), pageSize: pageSize ? Number(pageSize) : undefined };
}

interface Options {
  gateway: Gateway;
  access: Access;
  stopping: AbortSignal;
}

export function taskRoutes({ gateway, access, stopping }: Options): Router {
  const scopeOf = ({ headers }: Request) => taskScopeOf(access.require(headers));
  const writerOf = ({ headers }: Request) => taskScopeOf(access.requireWriter(headers));
  const gone = (response: Response) =>
    untilGone(response, 'close', stopping, access.require(response.req.headers).ended());

  async function list(request: Request, response: Response, scope?: Scope): Promise<void> {
    const page = await gateway.list({ ...filterOf(request), ...scope });
    const tasks = page.tasks.map((task) => detailOf(task, { historyLength: 0, includeArtifacts: false }));
    sendJson(response, { ...page, tasks });
  }

  function sendVerdict(response: Response, { task, pending }: { task: GatewayTask; pending: boolean }): void {
    sendJson(response.status(pending ? 202 : 200), detailOf(task));
  }

  return Router()
    .get('/v1/tasks', (request, response) => list(request, response, scopeOf(request)))
    .get('/v1/admin/tasks', (request, response) => {
      access.requireAdmin(request.headers);
      return list(request, response);
    })
    .get('/v1/tasks/:id', async (request, response) => {
      sendJson(response, detailOf(await gateway.get(scopeOf(request), request.params.id)));
    })
    .get('/v1/tasks/:id/events', async (request, response) => {
      const { id } = await gateway.get(scopeOf(request), request.params.id);
      const signal = gone(response);
      keepAlive(response);
      for await (const { task } of gateway.watch(id, signal)) {
        sendEvent(response, detailOf(task));
        await drained(response, signal);
      }
      response.end();
    })
    .post('/v1/tasks/:id/cancel', async (request, response) => {
      const task = await gateway.cancel(writerOf(request), request.params.id, gone(response));
      sendVerdict(response, { task, pending: task.stage !== 'closed' });
    })
    .post('/v1/tasks/:id/confirm', async (request, response) => {
      const intent = { kind: 'confirm' } as const;
      sendVerdict(response, await gateway.attest(writerOf(request), request.params.id, intent, gone(response)));
    })
    .post('/v1/tasks/:id/dispute', async (request, response) => {
      const scope = writerOf(request);
      const { reason } = await bodyOf(checkDispute, request, response);
      sendVerdict(
        response,
        await gateway.attest(scope, request.params.id, { kind: 'dispute', reason }, gone(response)),
      );
    });
}
