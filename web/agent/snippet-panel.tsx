import { useMemo } from 'preact/hooks';
import { type Content, newMessage } from '../core/message.js';
import type { AgentDetail } from '../core/types.js';
import { Copyable } from '../ui/copy.js';
import { Panel } from '../ui/layout.js';
import { cardSnippet, cliSnippet, curlSnippet } from './snippets.js';

export function SnippetPanel({ agent, content }: { agent: AgentDetail; content: Content }) {
  const message = useMemo(() => newMessage(content), [JSON.stringify(content)]);
  const cli = cliSnippet(agent, message);
  return (
    <Panel title="Call it from a shell">
      <p class="muted">
        These follow the form, and show an example while it is untouched. Put your key in <code>CANTON_A2A_KEY</code>{' '}
        first. Running a command again gives the same task: for a new one, change its id.
      </p>
      {agent.callable && <Copyable name="Send with curl" text={curlSnippet(agent, message)} />}
      {agent.callable && cli && <Copyable name="Send with the CLI" text={cli} />}
      <Copyable name="Fetch the signed card" text={cardSnippet(agent)} />
    </Panel>
  );
}
