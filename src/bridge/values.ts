/** Checks JSON against a capability's schema, and brings each Daml scalar to one exact spelling. */
import type { FuncKeywordDefinition, SchemaValidateFunction } from 'ajv';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { canonicalJson, isObject, type JsonObject } from '../util/json.js';
import { type Check, createAjv, createCheck } from '../util/schemas.js';

const NUMERIC_DIGITS = 38;
/** Any decimal of up to this many digits survives a double, so a JSON number within it is what its sender meant. */
const CERTAIN_DIGITS = 15;
const MAX_DIGITS_TEXT = 200;

class Misfit extends Error {}

function digitsOf(value: unknown, expected: string): { sign: string; whole: string; fraction: string } {
  let text = value;
  if (typeof value === 'number') {
    if (Number(value.toPrecision(CERTAIN_DIGITS)) !== value || Math.abs(value) >= 10 ** CERTAIN_DIGITS) {
      throw new Misfit(`is a JSON number of over ${CERTAIN_DIGITS} digits, so it may be rounded. Send it as a string`);
    }
    text = value.toLocaleString('en-US', { useGrouping: false, maximumSignificantDigits: CERTAIN_DIGITS });
  }
  // Canton writes a Numeric 0 with nothing after the point.
  const match = typeof text === 'string' && text.length <= MAX_DIGITS_TEXT && /^(-?)(\d+)(?:\.(\d*))?$/.exec(text);
  if (!match) throw new Misfit(`must be ${expected}`);
  const whole = BigInt(match[2] ?? 0).toString();
  const fraction = (match[3] ?? '').replace(/0+$/, '');
  return { sign: whole === '0' && fraction === '' ? '' : (match[1] ?? ''), whole, fraction };
}

/** Spelt as Daml's `show` spells it, which the input hash depends on. */
function numeric(value: unknown, scale: number): string {
  const { sign, whole, fraction } = digitsOf(value, 'a decimal in a string, such as "1250.50"');
  if (fraction.length > scale) throw new Misfit(`has more than ${scale} decimal places, and would be rounded`);
  if (whole !== '0' && whole.length > NUMERIC_DIGITS - scale) {
    throw new Misfit(`has more than ${NUMERIC_DIGITS - scale} digits before the point`);
  }
  return `${sign}${whole}.${fraction || '0'}`;
}

function int64(value: unknown): string {
  const { sign, whole, fraction } = digitsOf(value, 'a whole number in a string, such as "42"');
  const number = BigInt(sign + whole);
  if (fraction !== '' || BigInt.asIntN(64, number) !== number) throw new Misfit('must be a whole number of 64 bits');
  return number.toString();
}

function time(value: unknown): string {
  const match = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.(\d{1,20}))?(Z|[+-]\d\d:\d\d)$/i.exec(
    typeof value === 'string' ? value : '',
  );
  const [, day = '', clock, digits = '', zone = ''] = match ?? [];
  const instant = new Date(`${day}T${clock}${zone.toUpperCase()}`).toJSON() as string | null;
  // Date reads 30 February as a day in March.
  if (!instant || !/^(?!0000)\d{4}-/.test(instant) || !new Date(day).toJSON().startsWith(day)) {
    throw new Misfit('must be a time with a zone, such as "2030-01-31T09:30:00Z"');
  }
  const fraction = digits.replace(/0+$/, '');
  if (fraction.length > 6) throw new Misfit('is finer than a microsecond, and would be rounded');
  return `${instant.slice(0, 19)}${fraction && `.${fraction}`}Z`;
}

function text(value: unknown): string {
  if (typeof value !== 'string') throw new Misfit('must be a string');
  if (value.includes('\0') || !value.isWellFormed()) throw new Misfit('has a NUL or a broken Unicode character');
  return value;
}

function scalar(type: string, value: unknown): string {
  if (type.startsWith('Numeric ')) return numeric(value, Number(type.slice('Numeric '.length)));
  if (type === 'Int64') return int64(value);
  return type === 'Time' ? time(value) : text(value);
}

const normaliseScalar: SchemaValidateFunction = (type: string, value, _schema, place) => {
  try {
    if (place) place.parentData[place.parentDataProperty] = scalar(type, value);
    return true;
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    normaliseScalar.errors = [{ keyword: 'x-daml', message: error.message, params: {} }];
    return false;
  }
};

const KEYWORDS: FuncKeywordDefinition[] = [
  {
    keyword: 'x-daml',
    modifying: true,
    metaSchema: { type: 'string', pattern: '^(Numeric ([12]?[0-9]|3[0-7])|Int64|Time|Text)$' },
    validate: normaliseScalar,
  },
  {
    // The ledger, like many callers, writes an absent optional field as null.
    keyword: 'x-optional',
    modifying: true,
    validate(fields: string[], value: unknown) {
      if (isObject(value)) for (const field of fields) if (value[field] === null) delete value[field];
      return true;
    },
  },
  {
    // A map is a list of pairs, and the ledger would keep only one value of a repeated key.
    keyword: 'x-unique-keys',
    post: true,
    errors: false,
    error: { message: 'has a key twice' },
    validate: (_on: boolean, pairs: unknown) =>
      !Array.isArray(pairs) || new Set(pairs.map((pair) => canonicalJson(pair?.[0]))).size === pairs.length,
  },
];

/** Published schemas say `string`. Ours leave the type to the keyword, which also takes an exact JSON number. */
function prepare(_key: string, node: unknown): unknown {
  if (!isObject(node)) return node;
  if (typeof node['x-daml'] === 'string') delete node.type;
  if (node.type === 'object' && isObject(node.properties)) {
    const required = Array.isArray(node.required) ? node.required : [];
    node['x-optional'] = Object.keys(node.properties).filter((field) => !required.includes(field));
  }
  return node;
}

/** The check returns a normalised copy, and leaves its argument alone. */
export function valueCheck(schema: JsonObject): Check<JsonObject> {
  const check = createCheck<JsonObject>(() =>
    createAjv()
      .addVocabulary(KEYWORDS)
      .compile(JSON.parse(JSON.stringify(schema), prepare)),
  );
  return (value, subject) => check(structuredClone(value), subject);
}

/** A Daml `Decimal` in its shortest exact spelling. The error for anything else names `subject`. */
export function toDecimal(value: unknown, subject = 'The value'): string {
  try {
    return numeric(value, 10);
  } catch (error) {
    throw new CantonA2AError('invalid', `${subject} ${messageOf(error)}.`);
  }
}

/** A Daml Decimal, in units of its tenth decimal place. */
export function unitsOf(decimal: string): bigint {
  const [whole, fraction = ''] = decimal.split('.');
  return BigInt(whole + fraction.padEnd(10, '0'));
}

/** The reverse of `unitsOf`, for an amount that is not negative. */
export function fromUnits(units: bigint): string {
  const digits = units.toString().padStart(11, '0');
  return toDecimal(`${digits.slice(0, -10)}.${digits.slice(-10)}`);
}
