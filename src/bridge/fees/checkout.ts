/** Makes the one command that allocates the fees of some orders and places them. */
import { LedgerError } from '../../ledger/errors.js';
import type { Contract, Ledger } from '../../ledger/ledger.js';
import type { JsonObject } from '../../util/json.js';
import type { Prepared } from '../courier.js';
import type { Ticket } from '../model.js';
import { unitsOf } from '../values.js';
import { FeeTypes, type Instrument, nameOf } from './terms.js';
import { extraArgsOf, NO_VALUES, type TokenRegistry } from './token.js';

export interface CheckoutErrand {
  fee: { payer: string; payee: string; executor: string; amount: string; instrument: Instrument };
  role: string;
  quota: string;
  orders: { ticket: Ticket; input: JsonObject }[];
}

interface CheckoutOptions {
  ledger: Ledger;
  registry: TokenRegistry;
  settleSeconds: number;
  signal: AbortSignal;
}

interface HoldingView {
  owner: string;
  instrumentId: Instrument;
  amount: string;
  lock?: JsonObject | null;
}

/** Tokens limit the inputs of a transfer. */
const MAX_HOLDINGS = 50;

/** The largest ones, whatever the fee: the token may charge for itself, and this merges what released fees leave. */
function spendable(contracts: Contract[], { payer, instrument }: CheckoutErrand['fee']): string[] {
  const holdings = contracts.flatMap(({ contractId, views, signatories }) => {
    const view = views[FeeTypes.holding] as HoldingView | undefined;
    const isFree = view?.owner === payer && !view.lock && nameOf(view.instrumentId) === nameOf(instrument);
    return isFree && signatories.includes(instrument.admin) ? { contractId, units: unitsOf(view.amount) } : [];
  });
  const largest = holdings.sort((a, b) => Number(b.units - a.units)).slice(0, MAX_HOLDINGS);
  return largest.map(({ contractId }) => contractId);
}

/** What `Checkout_Request` will ask of the factory, but for its times, which are the ledger's. */
function intendedArguments({ fee }: CheckoutErrand, { requestId }: Ticket, holdings: string[], seconds: number) {
  const { payer: sender, payee: receiver, executor, amount, instrument: instrumentId } = fee;
  const [requestedAt, allocateBefore, settleBefore] = [0, seconds / 2, seconds].map((ahead) =>
    new Date(Date.now() + ahead * 1000).toISOString(),
  );
  const settlementRef = { id: requestId, cid: null };
  return {
    expectedAdmin: instrumentId.admin,
    allocation: {
      settlement: { executor, settlementRef, requestedAt, allocateBefore, settleBefore, meta: NO_VALUES },
      transferLegId: 'fee',
      transferLeg: { sender, receiver, amount, instrumentId, meta: NO_VALUES },
    },
    requestedAt,
    inputHoldingCids: holdings,
    extraArgs: { context: NO_VALUES, meta: NO_VALUES },
  };
}

export async function prepareCheckout(errand: CheckoutErrand, options: CheckoutOptions): Promise<Prepared> {
  const { ledger, registry, settleSeconds, signal } = options;
  const { fee, role, quota, orders } = errand;
  const query = { party: fee.payer, interfaces: [FeeTypes.holding], templates: [FeeTypes.desk] };
  const contracts = await ledger.snapshot(query, await ledger.end(), signal);
  const desk = contracts.find(
    ({ template, payload }) =>
      template === FeeTypes.desk && payload.owner === fee.payee && payload.consumer === fee.payer,
  )?.contractId;
  if (!desk) throw new LedgerError('rejected', 'feePerRequest: the owner has opened no fee desk for this party.');

  const holdings = spendable(contracts, fee);
  const answers = await Promise.all(
    orders.map(async (order) => ({
      order,
      ...(await registry.factory(intendedArguments(errand, order.ticket, holdings, settleSeconds), signal)),
    })),
  );
  const purchases = answers.map(({ order, factory, context }) => ({ order, factory, extraArgs: extraArgsOf(context) }));
  const validFor = { microseconds: String(settleSeconds * 1_000_000) };
  return {
    command: {
      kind: 'createAndExercise',
      template: FeeTypes.checkout,
      payload: { fee },
      choice: 'Checkout_Request',
      argument: { desk, role, quota, holdings, validFor, purchases },
    },
    disclosed: answers.flatMap(({ context }) => context.disclosed),
  };
}
