/** Drawn in percentages, so that the marks stretch with the page and the text does not. */
import { counted, grouped } from '../core/format.js';
import type { TrackRecord } from '../core/types.js';

type Day = TrackRecord['days'][number];

export const OUTCOMES = [
  ['success', 'Success'],
  ['partial', 'Partial'],
  ['failure', 'Failure'],
] as const;

const DAY_MS = 86_400_000;
const FEWEST_DAYS = 14;
const MOST_DAYS = 90;

const part = (share: number): string => `${share * 100}%`;
const totalOf = ({ success, partial, failure }: Day): number => success + partial + failure;

export const Bar = ({ share, tone }: { share: number; tone: string }) => (
  <svg class="bar" aria-hidden="true">
    <rect class={tone} width={part(Math.max(share, 0.005))} height="100%" rx="2" />
  </svg>
);

/** A day with no records keeps its place, so that a gap in service shows. */
export function DailyChart({ days }: { days: Day[] }) {
  const newest = Date.parse(days.at(-1)?.day ?? '');
  const today = Math.floor(Date.now() / DAY_MS) * DAY_MS;
  const last = today > newest && today - newest < MOST_DAYS * DAY_MS ? today : newest;
  const ageOf = ({ day }: Day) => (last - Date.parse(day)) / DAY_MS;
  const shown = days.filter((day) => ageOf(day) < MOST_DAYS);
  const slots = Math.max(FEWEST_DAYS, ...shown.map((day) => ageOf(day) + 1));
  const peak = Math.max(...shown.map(totalOf));
  const [from, to] = [slots - 1, 0].map((age) => new Date(last - age * DAY_MS).toISOString().slice(0, 10));
  return (
    <div class="daily">
      <span aria-hidden="true">{grouped(peak)}</span>
      <svg role="img" aria-label={`Outcomes from ${from} to ${to}. The busiest day had ${counted(peak, 'record')}.`}>
        {shown.map((day) => {
          let stacked = 0;
          return OUTCOMES.map(([outcome, name]) => {
            stacked += day[outcome];
            return (
              <rect
                key={day.day + outcome}
                class={outcome}
                x={part((slots - ageOf(day) - 0.85) / slots)}
                width={part(0.7 / slots)}
                y={part(1 - stacked / peak)}
                height={part(day[outcome] / peak)}
              >
                <title>{`${day.day}: ${name} ${day[outcome]}`}</title>
              </rect>
            );
          });
        })}
      </svg>
      <div class="row spread" aria-hidden="true">
        <span>{from}</span>
        <span>{to}</span>
      </div>
    </div>
  );
}
