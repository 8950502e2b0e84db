import { State } from '../../src/bridge/protocol.js';
import type { TaskDetail } from '../core/types.js';
import { BLANK } from '../form/draft.js';
import { InputEditor } from '../form/input-editor.js';
import { useInput } from '../form/use-input.js';
import { Panel } from '../ui/layout.js';
import { Parts } from './parts.js';
import { SendForm } from './send-form.js';

export function Answer({ task }: { task: TaskDetail }) {
  const input = useInput();
  const common = { agent: task, task, onSent: () => input.edit(BLANK) };
  return (
    <Panel title="The agent asks">
      <Parts parts={task.status.message?.parts ?? []} />
      {task.status.state === State.authRequired ? (
        // The gateway passes on no answer to such a question, since credentials must not reach the ledger.
        <SendForm {...common} action="Continue" content={() => ({ parts: [{ text: 'Authorized' }] })}>
          <p class="muted">Give the authorization outside this page, then continue.</p>
        </SendForm>
      ) : (
        <SendForm
          {...common}
          action="Send answer"
          note="It is written to the ledger."
          content={() => (input.check() ? { parts: [input.part] } : undefined)}
        >
          <InputEditor input={input} />
        </SendForm>
      )}
    </Panel>
  );
}
