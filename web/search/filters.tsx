import { useState } from 'preact/hooks';
import { grouped, shortParty } from '../core/format.js';
import { refine } from '../core/route.js';
import { useSession } from '../core/session.js';
import type { Facet } from '../core/types.js';
import { AmountFilters } from './amount-filters.js';
import { type Counts, FACETS } from './counts.js';

const SHOWN_AT_FIRST = 6;

export function Filters({ query, counts }: { query: URLSearchParams; counts?: Counts }) {
  const { isCaller } = useSession();
  const [open, setOpen] = useState(() => matchMedia('(min-width: 52rem)').matches);
  return (
    <details class="filters" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Filters</summary>
      <div class="stack">
        <fieldset>
          <legend>Access</legend>
          {isCaller && <Check query={query} name="granted" value="true" label="I have a role" />}
          <Check query={query} name="callable" value="true" label="Callable here" />
        </fieldset>
        {FACETS.map(([name, title]) => (
          <FacetFilter key={name} query={query} name={name} title={title} found={counts?.facets[name] ?? []} />
        ))}
        <AmountFilters query={query} />
      </div>
    </details>
  );
}

interface FacetProps {
  query: URLSearchParams;
  name: Facet;
  title: string;
  found: Counts['facets'][Facet];
}

function FacetFilter({ query, name, title, found }: FacetProps) {
  const [showAll, setShowAll] = useState(false);
  const chosen = query.getAll(name);
  const unmatched = chosen.filter((value) => !found.some((each) => each.value === value));
  const all = [...found, ...unmatched.map((value) => ({ value, count: undefined }))];
  const shown = all.filter(({ value }, index) => showAll || index < SHOWN_AT_FIRST || chosen.includes(value));
  if (all.length === 0) return null;
  return (
    <fieldset>
      <legend>{title}</legend>
      {shown.map(({ value, count }) => (
        <Check key={value} query={query} name={name} value={value} label={shortParty(value)} count={count} />
      ))}
      {all.length > SHOWN_AT_FIRST && (
        <button type="button" class="link" aria-expanded={showAll} onClick={() => setShowAll(!showAll)}>
          {showAll ? 'Show fewer' : 'Show more'}
        </button>
      )}
    </fieldset>
  );
}

interface CheckProps {
  query: URLSearchParams;
  name: string;
  value: string;
  label: string;
  count?: number;
}

function Check({ query, name, value, label, count }: CheckProps) {
  const chosen = query.getAll(name);
  const isOn = chosen.includes(value);
  const toggle = () => refine('/', { [name]: isOn ? chosen.filter((each) => each !== value) : [...chosen, value] });
  return (
    <label class="check" title={label}>
      <input type="checkbox" checked={isOn} onChange={toggle} />
      <span>{label}</span>
      {count !== undefined && <small>{grouped(count)}</small>}
    </label>
  );
}
