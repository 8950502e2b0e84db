/** What has been typed into a form, and the JSON that it stands for. A decimal is a string all the way. */
import { isSafeNumber } from 'lossless-json';
import { messageOf } from '../../src/util/errors.js';
import { canonicalJson, isObject, parseExactJson } from '../../src/util/json.js';
import type { Shape } from './shape.js';

/**
 * `text` is what a scalar's control holds, the index of a chosen option or case, or a map entry's key. `inner` is a
 * record's members in order, a list's items, a map's entries, or the one value of an entry or a case.
 */
export interface Draft {
  text: string;
  inner: (Draft | undefined)[];
}

/** Messages by the path of their field, which is written as the gateway's errors write it: `input.legs.0.amount`. */
export type Problems = Map<string, string>;

export const ROOT = 'input';
export const BLANK: Draft = { text: '', inner: [] };

export const isScalar = ({ kind }: Shape): boolean => ['text', 'number', 'options', 'json'].includes(kind);

export const chosen = <T>(choices: T[], { text }: Draft): T | undefined =>
  text === '' ? undefined : choices[Number(text)];

const SPELLINGS = new Map<string | undefined, [RegExp, string]>([
  ['decimal', [/^-?\d+(\.\d+)?$/, 'Write a decimal with a point and no separators, such as 1250.50.']],
  ['int64', [/^-?\d+$/, 'Write a whole number with no separators, such as 42.']],
  ['date', [/^\d{4}-\d\d-\d\d$/, 'Write a date such as 2030-01-31.']],
  [
    'date-time',
    [
      /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i,
      'Write a time with a zone, such as 2030-01-31T09:30:00Z.',
    ],
  ],
]);

type Complain = (message: string) => void;

function within(size: number, least: number | undefined, most: number | undefined, unit: string, complain: Complain) {
  if (least !== undefined && size < least) complain(`The least is ${least}${unit}.`);
  if (most !== undefined && size > most) complain(`The most is ${most}${unit}.`);
}

/** A schema's own `pattern` is left to the server: it is someone else's, and could hang the tab. */
function readScalar(shape: Shape, draft: Draft, complain: Complain): unknown {
  const trimmed = draft.text.trim();
  if (shape.kind === 'options') return chosen(shape.values, draft);
  if (shape.kind === 'text') {
    const [spelling, advice = ''] = SPELLINGS.get(shape.format) ?? [];
    if (spelling && !spelling.test(trimmed)) complain(advice);
    within([...draft.text].length, shape.minLength, shape.maxLength, ' characters', complain);
    return spelling ? trimmed : draft.text;
  }
  if (shape.kind === 'number') {
    const isNumber = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(trimmed);
    const isExact = isNumber && isSafeNumber(trimmed);
    if (!isNumber) complain('Write a number with a point and no separators.');
    else if (!isExact) complain('This skill takes a JSON number, which would round these digits.');
    else if (shape.whole && !Number.isInteger(Number(trimmed))) complain('Write a whole number.');
    else within(Number(trimmed), shape.minimum, shape.maximum, '', complain);
    return isExact ? Number(trimmed) : trimmed;
  }
  try {
    return parseExactJson(trimmed);
  } catch (error) {
    complain(messageOf(error));
    return draft.text;
  }
}

/** The value is to be sent only where there are no problems. A scalar that cannot be read stays in it as text. */
export function readDraft(root: Shape, rootDraft: Draft): { value: unknown; problems: Problems } {
  const problems: Problems = new Map();

  function read(shape: Shape, given: Draft | undefined, path: string): unknown {
    const draft = given ?? BLANK;
    const complain = (message: string) => void (problems.has(path) || problems.set(path, message));
    switch (shape.kind) {
      case 'fixed':
        return shape.value;
      case 'record': {
        const entries = shape.members.flatMap(({ name, shape, required }, index) => {
          const member = draft.inner[index];
          const isLeftOut = !required && (!member || (isScalar(shape) && member.text === ''));
          return isLeftOut ? [] : [[name, read(shape, member, `${path}.${name}`)]];
        });
        return shape.tuple ? entries.map(([, value]) => value) : Object.fromEntries(entries);
      }
      case 'list':
        within(draft.inner.length, shape.minItems, shape.maxItems, ' in this list', complain);
        return draft.inner.map((item, index) => read(shape.item, item, `${path}.${index}`));
      case 'map': {
        const entries = draft.inner.map(({ text, inner } = BLANK) => [
          text,
          read(shape.item, inner[0], `${path}.${text}`),
        ]);
        if (new Set(entries.map(([key]) => key)).size < entries.length) complain('Two entries have the same key.');
        return Object.fromEntries(entries);
      }
      case 'variant': {
        const kind = chosen(shape.cases, draft);
        return kind ? read(kind, draft.inner[0], path) : complain('Choose one.');
      }
      default:
        if (draft.text === '') complain(shape.kind === 'options' ? 'Choose one.' : 'Fill this in.');
        return readScalar(shape, draft, complain);
    }
  }
  return { value: read(root, rootDraft, ROOT), problems };
}

/** Nothing where the form cannot hold exactly this value. */
export function draftOf(shape: Shape, value: unknown): Draft | undefined {
  const draft = nearestDraft(shape, value);
  return canonicalJson(readDraft(shape, draft).value) === canonicalJson(value) ? draft : undefined;
}

function nearestDraft(shape: Shape, value: unknown): Draft {
  const holding = (inner: Draft['inner'], text = ''): Draft => ({ text, inner });
  const entries = new Map(typeof value === 'object' && value !== null ? Object.entries(value) : []);
  switch (shape.kind) {
    case 'fixed':
      return BLANK;
    case 'text':
    case 'number':
      return holding([], isObject(value) || Array.isArray(value) ? '' : String(value));
    case 'json':
      return holding([], JSON.stringify(value, null, 2));
    case 'options': {
      const index = shape.values.findIndex((each) => canonicalJson(each) === canonicalJson(value));
      return index < 0 ? BLANK : holding([], String(index));
    }
    case 'record':
      return holding(
        shape.members.map(({ name, shape }) =>
          entries.has(name) ? nearestDraft(shape, entries.get(name)) : undefined,
        ),
      );
    case 'list':
      return holding([...entries.values()].map((item) => nearestDraft(shape.item, item)));
    case 'map':
      return holding([...entries].map(([key, item]) => holding([nearestDraft(shape.item, item)], key)));
    case 'variant': {
      const drafts = shape.cases.map((each) => draftOf(each, value));
      const sound = shape.cases.findIndex((each, at) => drafts[at] && readDraft(each, drafts[at]).problems.size === 0);
      const index = sound < 0 ? drafts.findIndex(Boolean) : sound;
      return index < 0 ? BLANK : holding([drafts[index]], String(index));
    }
  }
}
