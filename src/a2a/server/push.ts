/** Push notifications: stored with the change that causes them, and delivered in order, at least once. */
import { setMaxListeners } from 'node:events';
import { StreamResponse } from '@a2a-js/sdk';
import { V03PushNotificationSerializer } from '@a2a-js/sdk/compat/v0_3/server';
import { V1PushNotificationSerializer } from '@a2a-js/sdk/server';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { GatewayTask, Webhook } from '../../bridge/gateway/task.js';
import { type ChangeHook, findTask } from '../../bridge/gateway/tasks.js';
import { viewOf } from '../../bridge/gateway/view.js';
import type { StreamResponse as Event } from '../../bridge/protocol.js';
import type { Leases } from '../../store/leases.js';
import type { Store } from '../../store/store.js';
import { backoffMs, pause } from '../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { traceHeaders } from '../../util/traceparent.js';
import type { Guard } from '../outbound/guard.js';

interface Owed {
  at: number;
  events: Event[];
}

/** For each consumer, so that one's dead webhooks do not hold up another's. */
const MAX_IN_FLIGHT = 32;
const RETRY = { first: 250, most: 300_000 };
const GIVE_UP_MS = 24 * 3600 * 1000;

const [current, legacy] = [new V1PushNotificationSerializer(), new V03PushNotificationSerializer()];

function requestOf({ version, token, authentication }: Webhook, event: Event, traceId: string) {
  const { body, contentType } = (version === '0.3' ? legacy : current).serialize(StreamResponse.fromJSON(event));
  const { scheme, credentials } = authentication ?? {};
  const headers = {
    'content-type': contentType,
    ...traceHeaders(traceId),
    ...(token && { 'x-a2a-notification-token': token }),
    ...(scheme && credentials && { authorization: `${scheme} ${credentials}` }),
  };
  return { method: 'POST', headers, body } as const;
}

interface PushOptions {
  store: Store;
  leases: Leases;
  guard: Guard;
  log: Logger;
}

export function createPush({ store, leases, guard, log }: PushOptions) {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const lanes = new Map<string, { again: boolean; done?: Promise<void> }>();
  const limits = new Map<string, ReturnType<typeof pLimit>>();

  /** Resolves to what went wrong, where another try may help. */
  async function post(
    task: GatewayTask,
    webhook: Webhook,
    event: Event,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const limit = limits.get(task.consumer) ?? pLimit(MAX_IN_FLIGHT);
    limits.set(task.consumer, limit);
    let refusal: string;
    try {
      const { status } = await limit(() =>
        guard.request(webhook.url, { ...requestOf(webhook, event, task.traceId), signal }),
      );
      if (status >= 200 && status < 300) return undefined;
      if (status >= 500 || status === 408 || status === 429) return `HTTP ${status}`;
      refusal = `HTTP ${status}`;
    } catch (error) {
      if (error instanceof CantonA2AError && error.code === 'unavailable') return error.message;
      refusal = messageOf(error);
    }
    log.warn({ task: task.id, traceId: task.traceId, reason: refusal }, 'a push notification was refused');
    return undefined;
  }

  async function deliver(taskId: string, webhookId: string, { at, events }: Owed, signal: AbortSignal): Promise<void> {
    for (let failures = 0; events.length > 0 && !signal.aborted;) {
      const task = await findTask(store.db, 'id', taskId);
      const webhook = task?.webhooks.find(({ id }) => id === webhookId);
      if (!task || !webhook) return;
      let problem: string | undefined;
      // Version 0.3 sends the whole task, where 1.0 sends what happened to it.
      if (webhook.version === '0.3') events.splice(0, events.length, { task: viewOf(task) });
      while (events[0] && !problem) {
        problem = await post(task, webhook, events[0], signal);
        if (!problem) events.shift();
      }
      if (!problem) return;
      if (Date.now() - at > GIVE_UP_MS)
        return log.warn({ task: taskId, traceId: task.traceId, reason: problem }, 'gave up on a push notification');
      await pause(backoffMs(failures++, RETRY), signal);
    }
  }

  async function drain(taskId: string, webhookId: string): Promise<void> {
    const mine = { task_id: taskId, webhook_id: webhookId };
    const oldest = store.db
      .selectFrom('pushes')
      .selectAll()
      .where((row) => row.and(mine))
      .orderBy('version')
      .limit(1);
    const lease = await leases.wait(`push ${taskId} ${webhookId}`, { signal: stopping.signal, spread: true });
    if (!lease) return;
    const { signal } = lease;
    try {
      for (let row = await oldest.executeTakeFirst(); row && !signal.aborted; row = await oldest.executeTakeFirst()) {
        const { version } = row;
        await deliver(taskId, webhookId, JSON.parse(row.data), signal);
        if (signal.aborted) return;
        await lease.write(({ db }) =>
          db
            .deleteFrom('pushes')
            .where((each) => each.and({ ...mine, version }))
            .execute(),
        );
      }
    } finally {
      lease.release();
    }
  }

  function wake([taskId, webhookId]: [string, string]): void {
    const { signal } = stopping;
    const key = `${taskId} ${webhookId}`;
    const lane = lanes.get(key) ?? { again: true };
    lane.again = true;
    lanes.set(key, lane);
    lane.done ??= (async () => {
      while (lane.again && !signal.aborted) {
        lane.again = false;
        await drain(taskId, webhookId).catch((err) => {
          log.error({ err, task: taskId }, 'push notifications failed, and will be tried again');
          lane.again = true;
          return pause(backoffMs(10), signal);
        });
      }
      lanes.delete(key);
    })();
  }

  const owed = store.topic('push', wake);
  const onChange: ChangeHook = async (tx, { task, events: news }) => {
    if (task.webhooks.length === 0) return;
    const events = task.version === 1 ? [{ task: viewOf(task) }] : news;
    if (events.length === 0) return;
    const data = JSON.stringify({ at: Date.now(), events } satisfies Owed);
    for (const { id } of task.webhooks) {
      await tx.db
        .insertInto('pushes')
        .values({ task_id: task.id, webhook_id: id, version: task.version, data })
        .execute();
      owed(tx, [task.id, id]);
    }
  };

  return {
    onChange,
    /** Takes up what an earlier process left. */
    async resume(): Promise<void> {
      const rows = await store.db.selectFrom('pushes').select(['task_id', 'webhook_id']).distinct().execute();
      for (const row of rows) wake([row.task_id, row.webhook_id]);
    },
    async stop(): Promise<void> {
      stopping.abort();
      await Promise.all([...lanes.values()].map((lane) => lane.done));
    },
  };
}
