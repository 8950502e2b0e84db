import { useState } from 'preact/hooks';
import { createApi } from '../core/api.js';
import { useSession } from '../core/session.js';
import { Dialog } from './dialog.js';

export function KeyDialog() {
  const { setKey, setAsking } = useSession();
  const [typed, setTyped] = useState('');

  async function check(): Promise<void> {
    const key = typed.trim().replace(/^bearer +/i, '');
    if (!/^[\x20-\x7e]+$/.test(key)) throw new Error('An API key has only ASCII characters. Paste it again.');
    await createApi(key).call('/v1/agents?pageSize=1');
    setKey(key);
  }

  return (
    <Dialog title="Enter your API key" action="Use key" onSubmit={check} onClose={() => setAsking(false)}>
      <p class="muted">
        With a key you see the agents that your party may call, their track records and your tasks. It is kept in this
        tab, and sent only to this server.
      </p>
      <label class="field">
        API key
        <input
          type="password"
          required
          autocomplete="off"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
    </Dialog>
  );
}
