import { type Episode, isOpen } from './episode.js';

type Verdict = NonNullable<Episode['record']>;

const MAX_DAYS = 90;

const count = <T>(items: T[], fits: (item: T) => unknown): number => items.filter(fits).length;

function shareOf(records: Verdict[], fits: (record: Verdict) => unknown) {
  const [part, whole] = [count(records, fits), records.length];
  return { count: part, of: whole, share: whole > 0 ? part / whole : null };
}

/** By nearest rank. Failures are left out, since an agent that fails at once is not quick. */
function latenciesOf(records: Verdict[]) {
  const sorted = Float64Array.from(
    records.flatMap((record) => (record.failure ? [] : (record.latencyMs ?? []))),
  ).sort();
  const at = (percent: number) => sorted[Math.ceil((sorted.length * percent) / 100) - 1] as number;
  return sorted.length > 0 ? { p50: at(50), p90: at(90), p99: at(99), max: at(100) } : null;
}

const outcomesOf = (records: Verdict[]) => ({
  success: count(records, ({ outcome }) => outcome === 'Success'),
  partial: count(records, ({ outcome }) => outcome === 'Partial'),
  failure: count(records, ({ outcome }) => outcome === 'Failure'),
});

function daysOf(episodes: Episode[]) {
  const days = new Map<string, Verdict[]>();
  for (const { at, record } of episodes) {
    const day = at.slice(0, 10);
    if (record && !days.get(day)?.push(record)) days.set(day, [record]);
  }
  return [...days]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .slice(-MAX_DAYS)
    .map(([day, records]) => ({ day, ...outcomesOf(records), latencyP50Ms: latenciesOf(records)?.p50 ?? null }));
}

export function trackRecordOf(episodes: Episode[], complete: boolean) {
  const records = episodes.flatMap(({ record }) => record ?? []);
  const failures = (kind: Verdict['failure']) => count(records, ({ failure }) => failure === kind);
  const cancels = (by: Episode['cancelled']) => count(episodes, ({ cancelled }) => cancelled === by);
  // The consumer brings these two about.
  const judged = records.filter(({ failure }) => failure !== 'Canceled' && failure !== 'Duplicate');
  return {
    complete,
    records: records.length,
    coSigned: count(records, ({ coSigned }) => coSigned),
    open: count(episodes, isOpen),
    outcomes: outcomesOf(records),
    failures: {
      failed: failures('Failed'),
      declined: failures('Declined'),
      canceled: failures('Canceled'),
      duplicate: failures('Duplicate'),
    },
    latencyMs: latenciesOf(records),
    slaConformance: shareOf(judged, ({ slaConformance }) => slaConformance),
    attested: shareOf(records, ({ attested }) => attested),
    disputed: shareOf(records, ({ disputed }) => disputed),
    cancelled: { byOwner: cancels('byOwner'), byConsumer: cancels('byConsumer'), other: cancels('other') },
    days: daysOf(episodes),
  };
}

export type TrackRecord = ReturnType<typeof trackRecordOf>;
