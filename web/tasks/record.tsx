import { duration, money } from '../core/format.js';
import type { TaskDetail } from '../core/types.js';
import { Fact, Panel } from '../ui/layout.js';
import { factsOf } from './status.js';

export function RecordPanel({ task }: { task: TaskDetail }) {
  const { outcome, metrics, feeOwed, feePaid, dispute, recordId, requestId, traceId } = factsOf(task);
  return (
    <Panel title="Details">
      {metrics && (
        <dl class="facts">
          <Fact name="Outcome">{outcome}</Fact>
          <Fact name="Latency">{metrics.latencyMs !== undefined && duration(metrics.latencyMs)}</Fact>
          <Fact name="Met the SLA">{metrics.slaConformance ? 'Yes' : 'No'}</Fact>
          <Fact name="Accuracy">{metrics.accuracyPct && `${metrics.accuracyPct}%`}</Fact>
          <Fact name="Fee owed">{feeOwed && money(feeOwed.amount, feeOwed.currency)}</Fact>
          <Fact name="Fee paid">{feePaid && money(feePaid.amount, feePaid.currency)}</Fact>
        </dl>
      )}
      <dl class="facts ids">
        <Fact name="Task">{task.id}</Fact>
        <Fact name="Capability">{task.capability}</Fact>
        <Fact name="Consumer">{task.consumer}</Fact>
        <Fact name="Request">{requestId}</Fact>
        <Fact name="Trace">{traceId}</Fact>
        <Fact name="Record">{recordId}</Fact>
        <Fact name="Disputed by">{dispute?.by}</Fact>
      </dl>
    </Panel>
  );
}
