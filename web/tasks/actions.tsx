/** Confirm, Dispute and Cancel. The ledger undoes none of them, so each asks first. */
import { useState } from 'preact/hooks';
import { isTerminal, State } from '../../src/bridge/protocol.js';
import { taskPath } from '../core/route.js';
import { useSession } from '../core/session.js';
import type { TaskDetail } from '../core/types.js';
import { Dialog } from '../ui/dialog.js';
import { factsOf } from './status.js';

const ACTIONS = {
  confirm: {
    button: 'Confirm',
    title: 'Confirm this record?',
    action: 'Confirm record',
    effect: 'Your party attests on the ledger that the record is right. This cannot be undone.',
  },
  dispute: {
    button: 'Dispute',
    title: 'Dispute this record?',
    action: 'Dispute record',
    effect: 'The dispute and its reason are written to the ledger, for the owner to see. This cannot be undone.',
  },
  cancel: {
    button: 'Cancel',
    title: 'Cancel this task?',
    action: 'Cancel task',
    effect: 'The agent is asked to stop. What it has done already is not undone.',
  },
};

type Kind = keyof typeof ACTIONS;

const MAX_REASON = 10_000;

function offered(task: TaskDetail): Kind[] {
  const { recordId, attested, disputed, cancelRequested } = factsOf(task);
  if (!isTerminal(task.status.state)) return cancelRequested ? [] : ['cancel'];
  if (!recordId || disputed) return [];
  return attested ? ['dispute'] : ['confirm', 'dispute'];
}

function isDone(kind: Kind, task: TaskDetail): boolean {
  const { attested, disputed } = factsOf(task);
  return Boolean({ confirm: attested, dispute: disputed, cancel: task.status.state === State.canceled }[kind]);
}

export function Actions({ task }: { task: TaskDetail }) {
  const { api } = useSession();
  const [asking, setAsking] = useState<Kind>();
  const [queued, setQueued] = useState<Kind>();
  const [reason, setReason] = useState('');
  const kinds = offered(task);

  async function perform(kind: Kind): Promise<void> {
    if (kind === 'dispute' && reason.trim() === '') throw new Error('Give a reason.');
    const body = kind === 'dispute' ? { reason } : {};
    const after = await api.call<TaskDetail>(`/v1${taskPath(task.id)}/${kind}`, { body });
    setQueued(isDone(kind, after) ? undefined : kind);
  }

  function onClose(): void {
    setAsking(undefined);
    // The button that opened the dialog may be gone.
    if (asking && !kinds.includes(asking)) document.querySelector('h1')?.focus();
  }

  return (
    <div class="row">
      <small role="status">{queued && kinds.includes(queued) && 'Sent. The ledger has not answered yet.'}</small>
      {kinds.map((kind) => (
        <button
          key={kind}
          type="button"
          class={kind === 'confirm' ? 'primary' : undefined}
          onClick={() => setAsking(kind)}
        >
          {ACTIONS[kind].button}
        </button>
      ))}
      {asking && (
        <Dialog
          key="dialog"
          title={ACTIONS[asking].title}
          action={ACTIONS[asking].action}
          onSubmit={() => perform(asking)}
          onClose={onClose}
        >
          <p class="muted">{ACTIONS[asking].effect}</p>
          {asking === 'dispute' && (
            <label class="field">
              Reason
              <textarea
                rows={4}
                maxLength={MAX_REASON}
                value={reason}
                onInput={(event) => setReason(event.currentTarget.value)}
              />
            </label>
          )}
        </Dialog>
      )}
    </div>
  );
}
