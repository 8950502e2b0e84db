import { CantonA2AError } from '../../util/errors.js';
import type { GatewayTask, Webhook } from './task.js';

const MAX_WEBHOOKS = 10;

export function withoutWebhook(task: GatewayTask, id: string): void {
  task.webhooks = task.webhooks.filter((webhook) => webhook.id !== id);
}

/** Adds a webhook, or replaces the one with its id. */
export function withWebhook(task: GatewayTask, webhook: Webhook): void {
  withoutWebhook(task, webhook.id);
  if (task.webhooks.push(webhook) > MAX_WEBHOOKS) {
    throw new CantonA2AError('invalid', `A task may have ${MAX_WEBHOOKS} push notification configs.`);
  }
}
