import { hash } from 'node:crypto';

export const sha256 = (text: string): string => hash('sha256', text);

/** An id in the shape of a UUID (version 8) that depends on its parts alone, so that a retry or a replay finds it again. */
export function deriveId(...parts: string[]): string {
  const hex = sha256(JSON.stringify(parts));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-a${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** The gateway's task and the worker's job for one request have this id, though the two never talk. */
export const taskIdOf = (of: { consumer: string; owner: string; agentId: string }, requestId: string): string =>
  deriveId('task', of.consumer, of.owner, of.agentId, requestId);
