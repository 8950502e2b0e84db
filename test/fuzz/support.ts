/** Inputs that are nearly right get deepest into a parser. FUZZ_SCALE multiplies the cases, and FUZZ_SEED picks others. */
import * as fc from 'fast-check';
import { CantonA2AError } from '../../src/util/errors.js';

const scale = Number(process.env.FUZZ_SCALE ?? 1);
const seed = Number(process.env.FUZZ_SEED ?? 1);

export const fuzz = (cases, arbitrary, check) =>
  fc.assert(
    fc.property(arbitrary, async (value) => void (await check(value))),
    { seed, numRuns: cases * scale },
  );

/** Resolves to the value, or to undefined after an error of ours that is fit to show. Any other error is a failure. */
export async function valueOrRefusal(read, Ours = CantonA2AError) {
  try {
    return await read();
  } catch (error) {
    const isClear =
      error.message?.length < 2000 &&
      !/Cannot read prop|is not a function|is not iterable|call stack/.test(error.message);
    if (error instanceof Ours && isClear) return undefined;
    throw error;
  }
}

const ODD_TEXTS = ['', ' ', '\0', '\ud800', '__proto__', 'constructor', 'toString', 'length', '{{input}}', '$&', '../'];
export const oddText = fc.oneof(
  fc.constantFrom(...ODD_TEXTS),
  fc.string({ unit: 'binary', maxLength: 8 }),
  fc.string(),
);
export const oddValue = fc.oneof(
  fc.constantFrom(null, true, 0, -1, 0.5, 2 ** 53, 1e308, [], [null], [[]], {}, { toString: 0 }, [{ toString: 0 }]),
  oddText,
  fc.jsonValue({ maxDepth: 2 }),
);

function* placesIn(holder) {
  if (typeof holder !== 'object' || holder === null) return;
  for (const key of Object.keys(holder)) {
    yield { holder, key };
    yield* placesIn(holder[key]);
  }
}

/** A copy of one of the samples, in which a few values are replaced, removed, wrapped or taken from another place. */
export function mutated(samples, values = oddValue) {
  const change = fc.tuple(
    fc.noBias(fc.nat()),
    fc.constantFrom('set', 'set', 'remove', 'wrap', 'copy'),
    values,
    fc.noBias(fc.nat()),
  );
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(change, { minLength: 1, maxLength: 3 }))
    .map(([sample, changes]) => {
      const root = { value: structuredClone(sample) };
      for (const [at, how, value, from] of changes) {
        const places = [...placesIn(root)];
        const [{ holder, key }, other] = [places[at % places.length], places[from % places.length]];
        if (how === 'remove' && holder !== root) delete holder[key];
        else holder[key] = structuredClone({ wrap: [holder[key]], copy: other.holder[other.key] }[how] ?? value);
      }
      return root.value;
    });
}

const spliced = (samples, piece, join) =>
  fc
    .tuple(fc.constantFrom(...samples), fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(3), piece), { maxLength: 3 }))
    .map(([sample, edits]) =>
      edits.reduce((whole, [place, cut, added]) => {
        const at = place % (whole.length + 1);
        return join([whole.slice(0, at), added, whole.slice(at + cut)]);
      }, sample),
    );

const MARKS = [...'{}[]":,.\\-+eE09 \n\t\'~=>|/#&*!%@'];
const textPiece = fc.oneof(fc.constantFrom('', ...MARKS), oddText);

/** One of the samples, with a few pieces cut out or put in. */
export const mangled = (samples) => spliced(samples, textPiece, (parts) => parts.join(''));
export const mangledBytes = (samples) =>
  spliced(samples, fc.uint8Array({ maxLength: 3 }), (parts) => Buffer.concat(parts));

/** A sample with one piece repeated to this length. A parser that is quadratic in it would outlast the test. */
export const pumped = (samples, length = 500_000) =>
  fc
    .tuple(fc.constantFrom(...samples), fc.noBias(fc.nat()), fc.integer({ min: 1, max: 6 }), fc.constantFrom('', '!'))
    .map(([sample, place, size, end]) => {
      const at = place % sample.length;
      const piece = sample.slice(at, at + size);
      return sample.slice(0, at) + piece.repeat(length / piece.length) + end + sample.slice(at);
    });
