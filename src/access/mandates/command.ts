/** What one message would commit its sender to. */
import { keyOf } from '../../bridge/directory.js';
import type { Admission } from '../../bridge/gateway/intake.js';
import { EXCHANGE } from '../../bridge/model.js';
import { CantonA2AError } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';
import { type Money, toUnits } from './amounts.js';

export type Charge = Money & { payee: string };

export interface Command {
  network: string;
  consumer: string;
  owner: string;
  agentId: string;
  /** The skill, or the capability where the message names none. */
  skill: string;
  /** The message's idempotency key, and so, with the parties, the task. */
  requestKey: string;
  taskId?: string;
  contextId?: string;
  inputHash: string;
  /** What the input asks the agent to move. */
  transfer?: Charge;
  fee: Charge;
  /** The input might ask for money to be moved, in a way that we cannot read. */
  isOpaque: boolean;
}

/** The input fields of a capability that say what it moves. Without them, it moves nothing. */
export interface AmountFields {
  amount?: string;
  currency?: string;
  payee?: string;
}

export interface PricingOptions {
  capabilities?: Record<string, AmountFields>;
  feeOnly?: string[];
}

const BUILT_IN: Record<string, AmountFields> = {
  settlement: { amount: 'amount', currency: 'currency', payee: 'beneficiary' },
  compliance: {},
  pricing: {},
};

/** ISO 4217's code for no currency. */
const NO_CURRENCY = 'XXX';

function transferOf(input: JsonObject, fields: AmountFields, owner: string): Charge | undefined {
  if (!fields.amount) return undefined;
  const text = (field = '', fallback?: string) => {
    const value = input[field] ?? fallback;
    if (typeof value === 'string') return value;
    throw new CantonA2AError('invalid', `input.${field} must be text, so that the payment can be checked.`);
  };
  const units = toUnits(input[fields.amount], `input.${fields.amount}`);
  return { units, currency: text(fields.currency), payee: text(fields.payee, owner) };
}

export function createPricing({ capabilities = {}, feeOnly = [] }: PricingOptions) {
  const fixed = Object.keys(capabilities).find((id) => id === EXCHANGE || Object.hasOwn(BUILT_IN, id));
  if (fixed) throw new CantonA2AError('invalid', `gateway.mandates.capabilities may not redefine ${fixed}.`);
  const readable = new Map(Object.entries({ ...capabilities, ...BUILT_IN }));

  return ({ task, role, order }: Admission): Pick<Command, 'transfer' | 'fee' | 'isOpaque'> => {
    const fields = readable.get(task.capability);
    // A task has one fee, however many turns it takes.
    const terms = order && role?.terms;
    const units = toUnits(terms?.feePerRequest ?? '0', 'feePerRequest');
    return {
      transfer: order && fields && transferOf(order.input, fields, task.owner),
      fee: { units, currency: role?.terms.feeCurrency || NO_CURRENCY, payee: task.owner },
      isOpaque: !fields && !feeOnly.includes(keyOf(task)),
    };
  };
}

/** AP2 has one payee and one currency for a payment. A fee in another currency than the transfer's stays outside it. */
export function paymentOf({ transfer, fee }: Command): Charge {
  if (!transfer) return fee;
  return { ...transfer, units: transfer.units + (fee.currency === transfer.currency ? fee.units : 0n) };
}

/** Why a limit on the payment would not be a limit on all that the command costs, if it would not. */
export function unlimitable(command: Command): string | undefined {
  const { isOpaque, fee } = command;
  if (isOpaque)
    return `no amount can be read from this skill's input, and the agent is not in gateway.mandates.feeOnly`;
  if (fee.units > 0n && fee.currency !== paymentOf(command).currency) return 'the fee is in another currency';
  return undefined;
}
