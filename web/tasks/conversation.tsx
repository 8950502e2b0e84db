import { isInterrupted, isTerminal } from '../../src/bridge/protocol.js';
import type { TaskDetail } from '../core/types.js';
import { Badge, Panel } from '../ui/layout.js';
import { Parts } from './parts.js';
import { factsOf } from './status.js';

export function Result({ task: { status, artifacts = [] } }: { task: TaskDetail }) {
  // A question stands beside the form that answers it.
  const isAsking = isInterrupted(status.state);
  const said = isAsking ? undefined : status.message;
  const hasEnded = isTerminal(status.state);
  const isEmpty = !said && artifacts.length === 0;
  if (isAsking && isEmpty) return null;
  return (
    <Panel title={hasEnded ? 'Result' : 'So far'}>
      {said && <Parts parts={said.parts} />}
      {artifacts.map(({ artifactId, name, description, parts }) => (
        <article key={artifactId} class="stack tight">
          {name && <h3>{name}</h3>}
          {description && <p class="prose muted">{description}</p>}
          <Parts parts={parts} />
        </article>
      ))}
      {isEmpty && <p class="muted">{hasEnded ? 'The task ended with no result.' : 'Waiting for the agent.'}</p>}
    </Panel>
  );
}

export function Conversation({ task }: { task: TaskDetail }) {
  const { undelivered = [] } = factsOf(task);
  const messages = (task.history ?? []).filter(
    ({ role, messageId }) => role === 'ROLE_USER' || messageId !== task.status.message?.messageId,
  );
  return messages.length === 0 ? null : (
    <Panel title="Messages">
      {messages.map(({ messageId, role, parts }, index) => (
        <article key={index} class={`message stack tight ${role === 'ROLE_USER' ? 'own' : ''}`}>
          <div class="row">
            <h3>{role === 'ROLE_USER' ? 'You' : 'The agent'}</h3>
            {undelivered.includes(messageId) && <Badge tone="bad">Not delivered</Badge>}
          </div>
          <Parts parts={parts} />
        </article>
      ))}
    </Panel>
  );
}
