/** Generates conversations: what a client sends in each turn, and what the agent says to it. */
import * as fc from 'fast-check';

const some = (arbitrary, minLength, maxLength) => fc.array(arbitrary, { minLength, maxLength });
const record = (model, requiredKeys = Object.keys(model)) => fc.record(model, { requiredKeys, noNullPrototype: true });

const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 12 }),
  fc.constantFrom('', ' ', '0.10', '{"a":1}', '"\\\u0000', 'one\r\n\ndata: two', '\ufeffé€😀'),
);
/** Adding 0 takes the sign off a zero, as JSON.stringify would. */
const number = fc.oneof(
  fc.integer(),
  fc.integer().map((cents) => cents / 100),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0),
);
const key = fc.constantFrom('a', 'b', 'amount', 'kind', 'snake_case', 'é', '');
const { object, json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 2 },
    text,
    number,
    fc.boolean(),
    fc.constant(null),
    some(tie('json'), 0, 2),
    tie('object'),
  ),
  object: fc.dictionary(key, tie('json'), { maxKeys: 3, noNullPrototype: true }),
}));
const metadata = object;

const file = {
  filename: fc.constantFrom('a.pdf', 'é b.txt'),
  mediaType: fc.constantFrom('application/pdf', 'image/png'),
};
const base64 = fc.uint8Array({ minLength: 1, maxLength: 20 }).map((bytes) => Buffer.from(bytes).toString('base64'));
const part = fc.oneof(
  record({ text, metadata, mediaType: fc.constant('text/markdown') }, ['text']),
  record({ data: fc.oneof(object, some(json, 0, 2), text, number), metadata }, ['data']),
  record({ raw: base64, ...file, metadata }, ['raw']),
  record({ url: fc.constant('https://files.invalid/a?b=c%20d'), ...file }, ['url']),
);
const content = record({ parts: some(part, 1, 3), metadata }, ['parts']);

const artifact = record(
  {
    artifactId: fc.constantFrom('first', 'second'),
    parts: some(part, 1, 2),
    name: fc.constantFrom('Report', 'Draft'),
    description: fc.constant('What was found'),
    metadata,
  },
  ['artifactId', 'parts'],
);
const status = (...states) => record({ state: fc.constantFrom(...states), message: content, metadata }, ['state']);
const step = fc.oneof(
  { weight: 2, arbitrary: status('WORKING') },
  {
    weight: 4,
    arbitrary: record({ artifact, append: fc.boolean(), lastChunk: fc.boolean(), metadata }, ['artifact', 'append']),
  },
  // Lets a poll or a progress note fall between two steps.
  { weight: 1, arbitrary: record({ pauseMs: fc.constantFrom(5, 40) }) },
);

const turn = (more) => record({ content, requestMetadata: fc.option(metadata, { nil: undefined }), ...more });
const working = (last, more = {}) => turn({ steps: some(step, 0, 6), last, ...more });
const question = (more?) => working(status('INPUT_REQUIRED'), more);
const cancel = record({ state: fc.constant('CANCELED'), message: content }, ['state']);
const lastTurn = fc.oneof(
  { weight: 3, arbitrary: working(status('COMPLETED')) },
  { weight: 2, arbitrary: working(status('FAILED', 'REJECTED', 'CANCELED')) },
  { weight: 1, arbitrary: question({ cancel }) },
  { weight: 1, arbitrary: working(fc.constant(undefined), { cancel }) },
);

/** A turn with `cancel` is cancelled once the agent has said its steps, and that is the agent's answer. */
const turns = fc.oneof(
  { weight: 5, arbitrary: fc.tuple(some(question(), 0, 2), lastTurn).map((each) => each.flat()) },
  { weight: 1, arbitrary: fc.tuple(turn({ reply: content })) },
);

/** Each task starts a new context, continues that of the task before, or names one of the client's own. */
export const tasks = some(record({ context: fc.constantFrom('new', 'previous', 'named'), turns }), 1, 3);
