import type { TimelineEntry } from '../core/types.js';
import { Fact, Time, type Tone } from '../ui/layout.js';

const KINDS: Record<TimelineEntry['kind'], [string, Tone]> = {
  accepted: ['Accepted by the gateway', 'plain'],
  requested: ['Service Request created', 'info'],
  'in-progress': ['Work began', 'info'],
  progress: ['The agent reported progress', 'info'],
  turn: ['Your answer reached the ledger', 'info'],
  'cancel-asked': ['Cancel requested', 'warn'],
  recorded: ['Service Record created', 'good'],
  confirmed: ['Record confirmed', 'good'],
  disputed: ['Record disputed', 'bad'],
  canceled: ['Cancelled', 'plain'],
  refused: ['Refused by the ledger', 'bad'],
  unreadable: ['The provider wrote something unreadable', 'warn'],
  lost: ['Its end was pruned before it was read', 'bad'],
};

export const Timeline = ({ entries }: { entries: TimelineEntry[] }) => (
  <ol class="timeline">
    {entries.map(({ kind, at, detail, updateId, contractId }, index) => {
      const [name, tone] = KINDS[kind];
      return (
        <li key={index} class={kind === 'recorded' && detail === 'Failure' ? 'bad' : tone}>
          <div class="row spread">
            <span class="strong">{name}</span>
            <small>
              <Time at={at} />
            </small>
          </div>
          {detail && <p class="prose">{detail}</p>}
          {(updateId || contractId) && (
            <details>
              <summary>Ledger ids</summary>
              <dl class="facts ids">
                <Fact name="Update">{updateId}</Fact>
                <Fact name="Contract">{contractId}</Fact>
              </dl>
            </details>
          )}
        </li>
      );
    })}
  </ol>
);
