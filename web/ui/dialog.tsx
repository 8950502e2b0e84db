import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../src/util/errors.js';

interface Props {
  title: string;
  action: string;
  /** The dialog closes when this resolves, and shows the error when it does not. */
  onSubmit(): Promise<void>;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, action, onSubmit, onClose, children }: Props) {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState('');
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    setProblem('');
    await onSubmit().then(close, (error) => setProblem(messageOf(error)));
    setBusy(false);
  }

  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
        <div class="row end">
          <button type="button" onClick={close}>
            Back
          </button>
          <button type="submit" class="primary" aria-disabled={busy}>
            {busy ? 'Waiting…' : action}
          </button>
        </div>
      </form>
    </dialog>
  );
}
