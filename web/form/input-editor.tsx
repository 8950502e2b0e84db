import { ROOT } from './draft.js';
import { Field } from './field.js';
import type { Input } from './use-input.js';

export const InputEditor = ({ input }: { input: Input }) => (
  <>
    <Field
      label={input.label}
      path={ROOT}
      shape={input.shape}
      draft={input.draft}
      problems={input.problems}
      onChange={input.edit}
      unframed
    />
    <div class="row wide">
      {input.fillExample && (
        <button type="button" class="link" onClick={input.fillExample}>
          Fill in the example
        </button>
      )}
      {input.toggleJson && (
        <button type="button" class="link" onClick={input.toggleJson}>
          {input.asJson ? 'Back to the form' : 'Edit as JSON'}
        </button>
      )}
    </div>
  </>
);
