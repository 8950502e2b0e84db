import { EXTENSION_URI, State } from '../../src/bridge/protocol.js';
import type { LedgerFacts, TaskDetail } from '../core/types.js';
import { Badge, type Tone } from '../ui/layout.js';

export const STATES: Record<State, [name: string, tone: Tone]> = {
  [State.submitted]: ['Submitted', 'info'],
  [State.working]: ['Working', 'info'],
  [State.inputRequired]: ['Needs your answer', 'warn'],
  [State.authRequired]: ['Needs authorization', 'warn'],
  [State.completed]: ['Completed', 'good'],
  [State.failed]: ['Failed', 'bad'],
  [State.rejected]: ['Rejected', 'bad'],
  [State.canceled]: ['Cancelled', 'plain'],
};

export const factsOf = (task: TaskDetail) => task.metadata?.[EXTENSION_URI] as LedgerFacts;

export function StatusBadges({ task }: { task: TaskDetail }) {
  const [name, tone] = STATES[task.status.state];
  const { outcome, attested, disputed, mayHaveRun, cancelRequested } = factsOf(task);
  return (
    <>
      <Badge tone={tone}>{name}</Badge>
      {outcome === 'Partial' && <Badge tone="warn">Partial</Badge>}
      {cancelRequested && <Badge tone="warn">Cancel requested</Badge>}
      {mayHaveRun && <Badge tone="warn">May have run</Badge>}
      {attested && <Badge tone="good">Confirmed</Badge>}
      {disputed && <Badge tone="bad">Disputed</Badge>}
    </>
  );
}
