import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Task } from '../../src/bridge/protocol.js';
import { messageOf } from '../../src/util/errors.js';
import type { Content } from '../core/message.js';
import type { AgentKey } from '../core/types.js';
import { Failure } from '../ui/states.js';
import { Parts } from './parts.js';
import { useSend } from './use-send.js';

interface Props {
  agent: AgentKey;
  /** Set where the message answers this task. */
  task?: Task;
  action: string;
  note?: string;
  /** Nothing where the input has problems. */
  content(): Content | undefined;
  onSent(task: Task): void;
  onRefused?(message: string): void;
  children?: ComponentChildren;
}

export function SendForm({ agent, task, action, note, content, onSent, onRefused, children }: Props) {
  const { busy, unconfirmed, send, deliver, discard } = useSend(agent, task?.id);
  const form = useRef<HTMLFormElement>(null);
  const isShown = useRef(true);
  const [setback, setSetback] = useState<{ error?: unknown }>();
  const hasArrived = unconfirmed && task?.history?.some(({ messageId }) => messageId === unconfirmed.messageId);

  useLayoutEffect(() => {
    if (hasArrived) drop();
  }, [hasArrived]);
  useLayoutEffect(() => {
    if (setback) form.current?.querySelector<HTMLElement>('[aria-invalid=true], [data-invalid]')?.focus();
  }, [setback]);
  useLayoutEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );

  function drop(): void {
    discard();
    setSetback(undefined);
  }

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    const fresh = unconfirmed ? undefined : content();
    setSetback(unconfirmed || fresh ? undefined : {});
    try {
      const sent = await (unconfirmed ? deliver(unconfirmed) : fresh && send(fresh));
      if (sent && isShown.current) onSent(sent);
    } catch (error) {
      onRefused?.(messageOf(error));
      setSetback({ error });
    }
  }

  return (
    <form ref={form} class="stack" onSubmit={submit} noValidate>
      {unconfirmed ? (
        <div class="notice warn">
          <p class="strong">This message may or may not have arrived.</p>
          <Parts parts={unconfirmed.parts} />
          <p>
            Sending it again is safe: it keeps its id, so it runs only once. Before you discard it and write another,
            look for it among <a href="#/tasks">your tasks</a>.
          </p>
        </div>
      ) : (
        <div class="stack">{children}</div>
      )}
      {setback?.error !== undefined && <Failure error={setback.error} />}
      <div class="row">
        <button type="submit" class="primary" aria-disabled={busy}>
          {busy ? 'Sending…' : unconfirmed ? 'Send again' : action}
        </button>
        {unconfirmed && !busy && (
          <button type="button" onClick={drop}>
            Discard
          </button>
        )}
        {!unconfirmed && note && <small>{note}</small>}
      </div>
    </form>
  );
}
