/** One skill's input while it is being written: as free text, in the schema's form, or as JSON. */
import { useMemo, useState } from 'preact/hooks';
import type { Part } from '../../src/bridge/protocol.js';
import type { AgentSkill } from '../core/types.js';
import { BLANK, type Draft, draftOf, type Problems, ROOT, readDraft } from './draft.js';
import { type Shape, shapeOf } from './shape.js';

interface Writing {
  draft: Draft;
  asJson: boolean;
  /** Problems show once the user has tried to send. */
  checked?: boolean;
  /** From the server, or from a failed return to the form. It lasts until the next edit. */
  objection?: [path: string, message: string];
}

const AS_TEXT: Shape = { kind: 'text', format: 'prose' };
const AS_JSON: Shape = { kind: 'json' };

export type Input = ReturnType<typeof useInput>;

export function useInput(skill?: AgentSkill) {
  const schema = skill?.inputSchema;
  const formShape = useMemo(() => (schema ? shapeOf(schema) : AS_TEXT), [schema]);
  const [bySkill, setBySkill] = useState(new Map<string | undefined, Writing>());
  const writing = bySkill.get(skill?.id) ?? { draft: BLANK, asJson: false };
  const update = (change: Partial<Writing>) =>
    setBySkill((all) =>
      new Map(all).set(skill?.id, { ...(all.get(skill?.id) ?? writing), objection: undefined, ...change }),
    );

  const { draft, asJson, checked, objection } = writing;
  const shape = asJson ? AS_JSON : formShape;
  const { value, problems } = readDraft(shape, draft);
  const partOf = (content: unknown): Part => (shape === AS_TEXT ? { text: String(content) } : { data: content });
  const example = schema ? skill.inputExamples?.[0] : asJson ? undefined : skill?.examples[0];
  const jsonDraft = (content: unknown) => draftOf(AS_JSON, content) ?? BLANK;

  function toggled(): Partial<Writing> {
    if (!schema) return { asJson: !asJson };
    if (!asJson) return { asJson: true, draft: jsonDraft(value ?? {}), checked: false };
    const fitting = draft.text.trim() === '' ? BLANK : problems.size === 0 && draftOf(formShape, value);
    if (fitting) return { asJson: false, draft: fitting, checked: false };
    return { objection: [ROOT, problems.get(ROOT) ?? 'The form cannot hold this. Send it as JSON, or clear it.'] };
  }

  function fillExample(): void {
    const fitting = draftOf(shape, example);
    update(fitting ? { draft: fitting } : { draft: jsonDraft(example), asJson: true });
  }

  const shown: Problems = new Map([...(checked ? problems : []), ...(objection ? [objection] : [])]);
  return {
    label: shape === AS_TEXT ? 'Message' : shape.kind === 'json' ? 'Input, as JSON' : 'Input',
    shape,
    draft,
    asJson,
    problems: shown,
    part: partOf(value),
    /** For a command. The example stands in only for an untouched form, and never for a mistyped one. */
    sample: partOf(draft === BLANK ? (example ?? (shape === AS_TEXT ? 'Hello' : (value ?? {}))) : (value ?? {})),
    edit: (draft: Draft) => update({ draft }),
    toggleJson: formShape.kind === 'json' ? undefined : () => update(toggled()),
    fillExample: example === undefined ? undefined : fillExample,
    check(): boolean {
      update({ checked: true });
      return problems.size === 0;
    },
    /** Marks the field that the gateway's refusal begins with. */
    blame(message: string): void {
      const [, path, rest] = /^(input\.\S+) (.+)$/s.exec(message) ?? [];
      if (path) update({ objection: [path, `This ${rest}`] });
    },
  };
}
