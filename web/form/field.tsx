/** The controls for one value of any shape. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { labelOf } from '../core/format.js';
import { Control } from './control.js';
import { BLANK, chosen, type Draft, isScalar, type Problems } from './draft.js';
import type { Member, Shape } from './shape.js';

interface Props<S = Shape> {
  label: string;
  path: string;
  shape: S;
  draft: Draft;
  problems: Problems;
  onChange(draft: Draft): void;
  optional?: boolean;
  /** A record's members stand without a frame of their own. */
  unframed?: boolean;
}

type Of<Kind> = Props<Extract<Shape, { kind: Kind }>>;

const KEY: Shape = { kind: 'text' };
const KINDS = {
  text: 'Text',
  number: 'Number',
  options: 'A choice',
  record: 'Record',
  list: 'List',
  map: 'Map',
  variant: 'Other',
  json: 'JSON',
};

const nameOf = (value: unknown): string =>
  typeof value === 'string'
    ? value
    : value === null
      ? 'None'
      : value === true
        ? 'Yes'
        : value === false
          ? 'No'
          : JSON.stringify(value);

/** A Daml variant's case is a record whose `tag` is fixed. */
function caseName(shape: Shape): string {
  const tag = shape.kind === 'record' ? shape.members.find((member) => member.shape.kind === 'fixed')?.shape : shape;
  if (tag?.kind === 'fixed') return nameOf(tag.value);
  return shape.title ?? KINDS[shape.kind as keyof typeof KINDS];
}

const withInner = (draft: Draft, index: number, inner: Draft | undefined): Draft => ({
  ...draft,
  inner: Object.assign([...draft.inner], { [index]: inner }),
});

export function Field(props: Props) {
  const { label, path, shape, draft, problems, onChange, optional } = props;
  switch (shape.kind) {
    case 'fixed':
      return null;
    case 'record':
      return <RecordField {...props} shape={shape} />;
    case 'list':
    case 'map':
      return <ItemsField {...props} shape={shape} />;
    case 'variant':
      return <VariantField {...props} shape={shape} />;
    default:
      return (
        <Control
          {...{ label, shape, optional }}
          text={draft.text}
          problem={problems.get(path)}
          choices={shape.kind === 'options' ? shape.values.map(nameOf) : undefined}
          onChange={(text) => onChange({ ...BLANK, text })}
        />
      );
  }
}

function Group({
  label,
  shape,
  problem,
  children,
}: Pick<Props, 'label' | 'shape'> & { problem?: string; children: ComponentChildren }) {
  return (
    <fieldset class="group" tabIndex={-1} data-invalid={problem && 'true'}>
      <legend>{label}</legend>
      <div class="stack">
        {shape.description && <p class="help">{shape.description}</p>}
        {problem && <p class="problem">{problem}</p>}
        {children}
      </div>
    </fieldset>
  );
}

function RecordField({ label, path, shape, draft, problems, onChange, unframed }: Of<'record'>) {
  if (shape.members.length === 0) return null;
  const members = shape.members.map((member, index) => (
    <MemberField
      key={member.name}
      {...member}
      label={shape.tuple ? `${label}: part ${index + 1}` : labelOf(member.name)}
      path={`${path}.${member.name}`}
      draft={draft.inner[index]}
      problems={problems}
      onChange={(inner) => onChange(withInner(draft, index, inner))}
    />
  ));
  if (unframed) return <>{members}</>;
  return (
    <Group label={label} shape={shape} problem={problems.get(path)}>
      {members}
    </Group>
  );
}

type MemberProps = Member &
  Pick<Props, 'label' | 'path' | 'problems'> & { draft?: Draft; onChange(draft?: Draft): void };

/** An empty scalar is left out. Anything larger may be empty and still present, so it has a switch. */
function MemberField({ required, draft, ...props }: MemberProps) {
  if (required || isScalar(props.shape)) return <Field {...props} draft={draft ?? BLANK} optional={!required} />;
  return (
    <>
      <label class="check">
        <input type="checkbox" checked={Boolean(draft)} onChange={() => props.onChange(draft ? undefined : BLANK)} />
        Include “{props.label}”
      </label>
      {draft && <Field {...props} draft={draft} />}
    </>
  );
}

function VariantField({ label, path, shape, draft, problems, onChange }: Of<'variant'>) {
  const kind = chosen(shape.cases, draft);
  return (
    <Group label={label} shape={shape}>
      <Control
        label={`${label}: kind`}
        shape={KEY}
        text={draft.text}
        problem={kind ? undefined : problems.get(path)}
        choices={shape.cases.map(caseName)}
        onChange={(text) => onChange({ ...BLANK, text })}
      />
      {kind && (
        <Field
          {...{ path, problems }}
          label={`${label}: value`}
          shape={kind}
          draft={draft.inner[0] ?? BLANK}
          onChange={(inner) => onChange(withInner(draft, 0, inner))}
          unframed
        />
      )}
    </Group>
  );
}

function ItemsField({ label, path, shape, draft, problems, onChange }: Of<'list' | 'map'>) {
  const items = useRef<HTMLDivElement>(null);
  const hasResized = useRef(false);
  // The button that was pressed may be gone, and a new item is where the user will type next.
  useLayoutEffect(() => {
    const holder = items.current;
    if (hasResized.current)
      (
        holder?.querySelector<HTMLElement>(':scope > .item:last-of-type :is(input, select, textarea, button)') ??
        holder?.querySelector('button')
      )?.focus();
    hasResized.current = false;
  }, [draft.inner.length]);

  function resize(inner: Draft['inner']): void {
    hasResized.current = true;
    onChange({ ...draft, inner });
  }

  function itemAt(item: Draft, index: number) {
    const name = `${label} ${index + 1}`;
    const replace = (next: Draft) => onChange(withInner(draft, index, next));
    const common = { shape: shape.item, problems };
    return (
      <div key={index} class="item stack tight">
        {shape.kind === 'list' ? (
          <Field {...common} label={name} path={`${path}.${index}`} draft={item} onChange={replace} />
        ) : (
          <>
            <Control
              label={`${name}: key`}
              shape={KEY}
              text={item.text}
              onChange={(text) => replace({ ...item, text })}
            />
            <Field
              {...common}
              label={`${name}: value`}
              path={`${path}.${item.text}`}
              draft={item.inner[0] ?? BLANK}
              onChange={(inner) => replace(withInner(item, 0, inner))}
            />
          </>
        )}
        <button type="button" class="link" onClick={() => resize(draft.inner.toSpliced(index, 1))}>
          Remove “{name}”
        </button>
      </div>
    );
  }

  const isFull = shape.kind === 'list' && draft.inner.length >= (shape.maxItems ?? Number.POSITIVE_INFINITY);
  return (
    <Group label={label} shape={shape} problem={problems.get(path)}>
      <div ref={items} class="stack">
        {draft.inner.map((item, index) => itemAt(item ?? BLANK, index))}
        {!isFull && (
          <button type="button" class="small" onClick={() => resize([...draft.inner, BLANK])}>
            Add to “{label}”
          </button>
        )}
      </div>
    </Group>
  );
}
