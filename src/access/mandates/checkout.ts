/** A command in AP2's terms: a UCP checkout of one item, and the payment for it. */
import { keyOf } from '../../bridge/directory.js';
import { fromUnits } from '../../bridge/values.js';
import type { MinorUnits } from './amounts.js';
import { type Charge, type Command, paymentOf } from './command.js';

const stated = ({ units, currency, payee }: Charge) => ({ amount: fromUnits(units), currency, payee });

export type Terms = ReturnType<typeof termsOf>;

export function termsOf(command: Command, minorUnits: MinorUnits) {
  const { network, consumer, owner, agentId, skill, transfer, fee } = command;
  const due = paymentOf(command);
  const amount = minorUnits(due);
  const totals = ['subtotal', 'total'].map((type) => ({ type, amount }));
  const item = { id: `${network}/${keyOf(command)}/${skill}`, title: `${agentId}: ${skill}`, price: amount };
  return {
    checkout: {
      status: 'ready_for_complete',
      merchant: { id: owner, name: owner },
      line_items: [{ id: '1', item, quantity: 1, totals }] as const,
      currency: due.currency,
      totals,
      canton: {
        network,
        consumer,
        owner,
        agent_id: agentId,
        skill,
        request_key: command.requestKey,
        task_id: command.taskId ?? null,
        context_id: command.contextId ?? null,
        input_hash: command.inputHash,
        transfer: transfer ? stated(transfer) : null,
        fee: stated(fee),
      },
    },
    payment: {
      payee: { id: due.payee, name: due.payee },
      payment_amount: { amount, currency: due.currency },
      payment_instrument: { type: 'canton.party', id: consumer },
    },
  };
}
