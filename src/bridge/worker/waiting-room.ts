/** The jobs that wait for a busy agent. Each consumer has a queue of its own, so that no one's backlog delays another. */
import { deadlineOf, type Job } from './job.js';

export function createWaitingRoom() {
  /** By consumer, the one served longest ago first. Each holds job ids in order, with their deadlines. */
  const queues = new Map<string, Map<string, number>>();

  function remove(consumer: string, id: string): void {
    const queue = queues.get(consumer);
    if (queue?.delete(id) && queue.size === 0) queues.delete(consumer);
  }

  return {
    add(job: Job): void {
      queues.set(job.consumer, (queues.get(job.consumer) ?? new Map()).set(job.id, deadlineOf(job)));
    },
    remove,
    size: () => [...queues.values()].reduce((sum, queue) => sum + queue.size, 0),
    /** Takes the oldest job of the consumer whose turn it is. */
    next(): { id: string; consumer: string } | undefined {
      for (const [consumer, queue] of queues) {
        const [id = ''] = queue.keys();
        queues.delete(consumer);
        queues.set(consumer, queue);
        remove(consumer, id);
        return { id, consumer };
      }
      return undefined;
    },
    *overdue(now: number): Generator<{ id: string; consumer: string }> {
      for (const [consumer, queue] of queues) {
        for (const [id, deadline] of queue) if (deadline < now) yield { id, consumer };
      }
    },
  };
}
