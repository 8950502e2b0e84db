import { counted, duration, grouped, percent } from '../core/format.js';
import type { TrackRecord } from '../core/types.js';
import { Fact, Panel } from '../ui/layout.js';
import { Empty } from '../ui/states.js';
import { Bar, DailyChart, OUTCOMES } from './charts.js';

interface Props {
  record?: TrackRecord;
  targetMs?: string;
}

export const TrackRecordPanel = ({ record, targetMs }: Props) => (
  <Panel
    title="Track record"
    aside={
      record?.records ? <small>From {counted(record.records, 'Service Record')} that you can see</small> : undefined
    }
  >
    {!record && (
      <Empty title="A track record needs an API key.">
        <p>It is made from the Service Records that your party can see.</p>
      </Empty>
    )}
    {record?.complete === false && (
      <p class="notice warn">This is part of the history. The rest is older, pruned or still being read.</p>
    )}
    {record?.records === 0 && (
      <Empty title="No records yet.">
        <p>Each finished task leaves one.</p>
      </Empty>
    )}
    {record && record.records > 0 && <Figures record={record} targetMs={targetMs} />}
    {record && <Remainder record={record} />}
  </Panel>
);

function Figures({ record, targetMs }: Props & { record: TrackRecord }) {
  const { records, outcomes, latencyMs } = record;
  const shares = [
    ['Succeeded', { count: outcomes.success, of: records, share: outcomes.success / records }],
    ['Met the SLA', record.slaConformance],
    ['Confirmed', record.attested],
    ['Disputed', record.disputed],
  ] as const;
  return (
    <>
      <dl class="figures compact">
        {shares.map(([name, { count, of, share }]) => (
          <Fact key={name} name={name} note={`${grouped(count)} of ${grouped(of)}`}>
            {share === null ? 'None' : percent(share)}
          </Fact>
        ))}
      </dl>
      <div class="row spread">
        <h3>Outcomes by day</h3>
        <ul class="legend">
          {OUTCOMES.map(([outcome, name]) => (
            <li key={outcome} class={outcome}>
              {name} {grouped(outcomes[outcome])}
            </li>
          ))}
        </ul>
      </div>
      <DailyChart days={record.days} />
      {latencyMs && <Latencies latencyMs={latencyMs} targetMs={targetMs} />}
      <DayTable days={record.days} />
    </>
  );
}

function Latencies({ latencyMs, targetMs }: { latencyMs: NonNullable<TrackRecord['latencyMs']>; targetMs?: string }) {
  const rows = Object.entries({
    Median: latencyMs.p50,
    '90th percentile': latencyMs.p90,
    '99th percentile': latencyMs.p99,
    Slowest: latencyMs.max,
    ...(targetMs && { Target: Number(targetMs) }),
  });
  const longest = Math.max(1, ...rows.map(([, ms]) => ms));
  return (
    <>
      <h3>Latency, as the provider recorded it</h3>
      <dl class="bars">
        {rows.map(([name, ms]) => (
          <Fact key={name} name={name}>
            <Bar share={ms / longest} tone={name === 'Target' ? 'target' : 'measured'} />
            <span>{duration(ms)}</span>
          </Fact>
        ))}
      </dl>
    </>
  );
}

const DayTable = ({ days }: Pick<TrackRecord, 'days'>) => (
  <details>
    <summary>Each day, as a table</summary>
    <table class="numbers">
      <thead>
        <tr>
          {['Day', ...OUTCOMES.map(([, name]) => name), 'Median'].map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {days.toReversed().map((day) => (
          <tr key={day.day}>
            <td>{day.day}</td>
            {OUTCOMES.map(([outcome]) => (
              <td key={outcome}>{grouped(day[outcome])}</td>
            ))}
            <td>{day.latencyP50Ms === null ? 'None' : duration(day.latencyP50Ms)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  </details>
);

/** What the shares leave out. An owner could otherwise hide failures by cancelling the requests. */
function Remainder({ record: { open, cancelled, failures, records, coSigned } }: { record: TrackRecord }) {
  const counts = Object.entries({
    'Still open': open,
    'Cancelled by the owner, with no record': cancelled.byOwner,
    'Cancelled by the consumer, with no record': cancelled.byConsumer,
    'Archived with no record': cancelled.other,
    'Failures that the agent declined': failures.declined,
    'Failures that the consumer cancelled': failures.canceled,
    'Failures that were duplicates': failures.duplicate,
    'Records that the consumer did not sign': records - coSigned,
  }).filter(([, count]) => count > 0);
  return counts.length === 0 ? null : (
    <dl class="tally">
      {counts.map(([name, count]) => (
        <Fact key={name} name={name}>
          {grouped(count)}
        </Fact>
      ))}
    </dl>
  );
}
