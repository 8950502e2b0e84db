/** The small pieces that every page is made of. */
import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';
import { shortParty, timeOf } from '../core/format.js';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

interface Holder {
  children: ComponentChildren;
}

export function Panel({ title, aside, children }: Holder & { title: string; aside?: ComponentChildren }) {
  const id = useId();
  return (
    <section class="panel stack" aria-labelledby={id}>
      <div class="row spread">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export const Badge = ({ tone = 'plain', children }: Holder & { tone?: Tone }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

/** One entry of a `dl`. Without a value, it is left out. */
export const Fact = ({ name, note, children }: Holder & { name: string; note?: string | false }) =>
  children === undefined || children === false ? null : (
    <div>
      <dt>{name}</dt>
      <dd>
        {children}
        {note && <small>{note}</small>}
      </dd>
    </div>
  );

export const Party = ({ id }: { id: string }) => <code title={id}>{shortParty(id)}</code>;

export const Time = ({ at }: { at: string }) => (
  <time dateTime={at} title={new Date(at).toLocaleString()}>
    {timeOf(at)}
  </time>
);

export const Tags = ({ tags }: { tags: string[] }) =>
  tags.length === 0 ? null : (
    <ul class="tags" aria-label="Tags">
      {tags.map((tag) => (
        <li key={tag}>{tag}</li>
      ))}
    </ul>
  );

export const Json = ({ value }: { value: unknown }) => <pre>{JSON.stringify(value, null, 2)}</pre>;
