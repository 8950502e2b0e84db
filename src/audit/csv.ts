/** A trace as RFC 4180 CSV that is safe to open in a spreadsheet. */
import { type Options, stringify } from 'csv-stringify/sync';
import type { Header } from '../bridge/model.js';
import type { Step } from './step.js';
import type { Trace } from './traces.js';

const COLUMNS = [
  ...['traceId', 'offset', 'time', 'kind', 'agentId', 'capability', 'requestId', 'consumer', 'owner', 'agent'],
  ...[
    'amount',
    'settledAmount',
    'currency',
    'fee',
    'feeCurrency',
    'outcome',
    'attested',
    'failure',
    'mayHaveRun',
    'by',
    'reason',
  ],
  ...['updateId', 'contractId', 'predecessor', 'choice', 'template', 'signatories', 'payload'],
];
const DECIMAL = /^-?\d+(\.\d+)?$/;

const FORMAT: Options = {
  columns: COLUMNS,
  record_delimiter: 'windows',
  // A spreadsheet that splits at semicolons must not find a new cell inside a text.
  quoted_string: true,
  cast: {
    boolean: String,
    // A spreadsheet may trim a cell before it looks for a formula.
    string: (value) => ({ value: value.replace(/^\s/, "'$&"), escape_formulas: !DECIMAL.test(value) }),
  },
};

function rowOf({ failure, ...step }: Step) {
  const { amount, settledAmount, currency } = step.payload ?? {};
  const { feePerRequest: fee, feeCurrency } = (step.payload?.header ?? {}) as Partial<Header>;
  return {
    ...step,
    amount,
    settledAmount,
    currency,
    fee,
    feeCurrency,
    failure: failure?.kind,
    mayHaveRun: failure?.mayHaveRun,
  };
}

/** Warnings are rows, so that a saved file still says what it lacks. */
export async function* csvOf(traceId: string, { history, steps }: Trace): AsyncGenerator<string> {
  const warnings = history.warnings.map((reason) => ({ traceId, offset: history.readUpTo, kind: 'warning', reason }));
  yield stringify(warnings, { ...FORMAT, header: true, bom: true });
  for await (const run of steps) yield stringify(run.map(rowOf), FORMAT);
}
