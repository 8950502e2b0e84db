/**
 * Sends a message at most once. It is stored with its id before it leaves, and stays until the gateway has answered,
 * so a retry is the same message even after a reload.
 */
import { useRef, useState } from 'preact/hooks';
import { agentPath } from '../../src/bridge/agent-path.js';
import type { Message, Task } from '../../src/bridge/protocol.js';
import { isRefusal } from '../core/api.js';
import { type Content, newMessage } from '../core/message.js';
import { useSession } from '../core/session.js';
import { tabStore } from '../core/tab-store.js';
import type { AgentKey } from '../core/types.js';

export function useSend(agent: AgentKey, taskId?: string) {
  const { api } = useSession();
  const slot = `unconfirmed ${taskId ?? agentPath(agent)}`;
  const [unconfirmed, setUnconfirmed] = useState(() => tabStore.get<Message>(slot));
  const [busy, setBusy] = useState(false);
  // State changes only at the next render, and a second click can come before that.
  const inFlight = useRef(false);

  function discard(): void {
    tabStore.set(slot, undefined);
    setUnconfirmed(undefined);
  }

  async function deliver(message: Message): Promise<Task | undefined> {
    if (inFlight.current) return undefined;
    const isRetry = message === unconfirmed;
    tabStore.set(slot, message);
    inFlight.current = true;
    setBusy(true);
    try {
      const { task } = await api.call<{ task: Task }>(`${agentPath(agent)}/message:send`, {
        body: { message, configuration: { returnImmediately: true, historyLength: 0 } },
        // A gateway with `reusedMessageIds` goes by this header alone.
        headers: { 'a2a-version': '1.0', 'idempotency-key': message.messageId },
      });
      discard();
      // A form that began a task is about to be left, and stays shut until then.
      inFlight.current = !taskId;
      return task;
    } catch (error) {
      // A refused retry says nothing about the attempt before it.
      if (isRefusal(error) && !isRetry) discard();
      else setUnconfirmed(message);
      inFlight.current = false;
      throw error;
    } finally {
      setBusy(inFlight.current);
    }
  }

  return {
    busy,
    unconfirmed,
    discard,
    deliver,
    send: (content: Content) => deliver(newMessage({ ...content, taskId })),
  };
}
