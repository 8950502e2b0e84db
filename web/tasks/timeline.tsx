import { useState } from 'preact/hooks';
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

export function Timeline({ entries }: { entries: TimelineEntry[] }) {
  const [withIds, setWithIds] = useState(false);
  return (
    <>
      <ol class="timeline">
        {entries.map((entry, index) => (
          <Step key={index} {...entry} withIds={withIds} />
        ))}
      </ol>
      <button type="button" class="link" onClick={() => setWithIds(!withIds)}>
        {withIds ? 'Hide ledger ids' : 'Show ledger ids'}
      </button>
    </>
  );
}

function Step({ kind, at, detail, updateId, contractId, withIds }: TimelineEntry & { withIds: boolean }) {
  const [name, tone] = KINDS[kind];
  return (
    <li class={kind === 'recorded' && detail === 'Failure' ? 'bad' : tone}>
      <div class="row spread">
        <span class="strong">{name}</span>
        <small>
          <Time at={at} />
        </small>
      </div>
      {detail && kind !== 'progress' && <p class="prose">{detail}</p>}
      {withIds && (updateId || contractId) && (
        <dl class="facts ids">
          <Fact name="Update">{updateId}</Fact>
          <Fact name="Contract">{contractId}</Fact>
        </dl>
      )}
    </li>
  );
}
