/** One labelled control, with its help and its problem. */
import { useId } from 'preact/hooks';
import type { Shape } from './shape.js';

interface Props {
  label: string;
  shape: Shape;
  text: string;
  optional?: boolean;
  problem?: string;
  /** Makes it a list to choose from. `text` is then an index. */
  choices?: string[];
  onChange(text: string): void;
}

const PLACEHOLDERS = new Map([
  ['date', 'YYYY-MM-DD'],
  ['date-time', 'YYYY-MM-DDThh:mm:ssZ'],
]);
const LONG_TEXT = 1000;

export function Control({ label, shape, text, optional, problem, choices, onChange }: Props) {
  const id = useId();
  const { format = '', maxLength = 0 } = shape.kind === 'text' ? shape : {};
  const help = shape.description ?? (shape.title?.toLowerCase() !== label.toLowerCase() && shape.title);
  const common = {
    id,
    value: text,
    'aria-required': !optional,
    'aria-invalid': Boolean(problem),
    'aria-describedby': `${id}-help`,
    autocomplete: 'off',
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  };

  function control() {
    if (choices) {
      return (
        <select {...common}>
          <option value="">{optional ? 'Not set' : 'Choose…'}</option>
          {choices.map((choice, index) => (
            <option key={index} value={index}>
              {choice}
            </option>
          ))}
        </select>
      );
    }
    if (shape.kind === 'json') return <textarea {...common} class="code" rows={6} spellcheck={false} />;
    // An input would drop the line breaks.
    if (format === 'prose' || maxLength > LONG_TEXT || text.includes('\n')) return <textarea {...common} rows={3} />;
    // Never type="number": browsers round its value, and read separators by locale.
    return <input {...common} type="text" placeholder={PLACEHOLDERS.get(format)} spellcheck={false} />;
  }

  return (
    <div class="field">
      <label for={id}>
        {label} {optional && <small>(optional)</small>}
      </label>
      {control()}
      <div id={`${id}-help`}>
        {problem && <p class="problem">{problem}</p>}
        {help && <p class="help">{help}</p>}
      </div>
    </div>
  );
}
