/** Admits a message under its mandates and its key's policy, and settles both when its task ends. */
import { type KeyObject, randomUUID } from 'node:crypto';
import { withExtension } from '../../bridge/conversation.js';
import type { AgentKey } from '../../bridge/directory.js';
import type { Admission, SendRequest } from '../../bridge/gateway/intake.js';
import { carried, contentHash } from '../../bridge/gateway/order.js';
import type { GatewayTask } from '../../bridge/gateway/task.js';
import type { Change } from '../../bridge/gateway/tasks.js';
import { ledgerFacts } from '../../bridge/gateway/view.js';
import { MANDATE_META } from '../../bridge/model.js';
import type { Message } from '../../bridge/protocol.js';
import { fromUnits } from '../../bridge/values.js';
import type { Tx } from '../../store/store.js';
import type { JsonObject } from '../../util/json.js';
import type { Caller } from '../scopes.js';
import { createMinorUnits } from './amounts.js';
import { giveBack, type Hold, reserve } from './books.js';
import type { Issuer } from './chain.js';
import { termsOf } from './checkout.js';
import { type Command, createPricing, type PricingOptions } from './command.js';
import { checkPolicy } from './policy.js';
import { CHECKOUT_KEY, PAYMENT_KEY, takeMandates } from './presented.js';
import { didNotRun, outcomesOf, RECEIPT_KEY, type Reference, referenceOf } from './receipts.js';
import { refusal } from './refusal.js';
import { digest } from './sd-jwt.js';
import { matchPair, type Pair, verifyPair } from './verify.js';

export interface ControlOptions extends PricingOptions {
  /** Each may authorise spending by its own parties alone. */
  issuers: (Issuer & { parties: string[] })[];
  /** A key with no `owner` is this gateway's, and may sign a checkout for any agent. */
  merchants: { key: KeyObject; owner?: string }[];
  currencies?: Record<string, number>;
  /** This gateway's name, in a mandate's `aud` and in its own `iss`. */
  audience: string;
  checkoutSeconds: number;
  /** Makes a JWT. */
  sign(claims: JsonObject): string;
}

/** Kept from a task's start to its end. */
interface Reservation {
  hold: Hold;
  references?: { checkout: Reference; payment: Reference };
}

export type Controls = ReturnType<typeof createControls>;

const seconds = () => Date.now() / 1000;

const mandateRequired = (who: string) =>
  refusal(
    'mandate_required',
    `${who} needs AP2 mandates with each message, under "${CHECKOUT_KEY}" and "${PAYMENT_KEY}" in a data part. POST /v1/checkouts gives the checkout to approve.`,
  );

/** A retired agent's terms are gone, so its task goes on as it began. */
const agentRequires = ({ role, task }: Admission) => (role ? role.offer?.meta[MANDATE_META] : task.extras?.ap2);

function addExtras(task: GatewayTask, ap2: JsonObject): void {
  task.extras = { ...task.extras, ap2: { ...(task.extras?.ap2 as JsonObject), ...ap2 } };
}

export function createControls(options: ControlOptions) {
  const { audience, sign } = options;
  const price = createPricing(options);
  const minorUnits = createMinorUnits(options.currencies);
  const issued = (claims: JsonObject) => ({ iss: audience, iat: Math.floor(seconds()), ...claims });

  function commandOf({ network }: Caller, request: SendRequest, admission: Admission): Command {
    const { consumer, owner, agentId, skill, capability, inputHash } = admission.task;
    // As it was sent: the admission's copy of a turn that holds credentials has other content.
    const message = request.message as Message;
    const { metadata, acceptedOutputModes } = request;
    return {
      network,
      consumer,
      owner,
      agentId,
      skill: skill ?? capability,
      requestKey: request.idempotencyKey ?? message.messageId,
      taskId: message.taskId,
      contextId: message.contextId,
      inputHash: (admission.order && inputHash) || contentHash(carried(message, { metadata, acceptedOutputModes })),
      ...price(admission),
    };
  }

  async function admit({ db }: Tx, caller: Caller, request: SendRequest, admission: Admission, pair?: Pair) {
    const { task, order, message } = admission;
    const command = commandOf(caller, request, admission);
    const limits = pair ? matchPair(pair, command, minorUnits) : [];
    if (caller.scopes.spending) limits.push(checkPolicy(caller.id, caller.scopes.spending, command, seconds()));
    const hold = await reserve(db, limits);
    const references = pair && { checkout: referenceOf(pair.checkoutChain), payment: referenceOf(pair.paymentChain) };
    const mandateHash = references?.payment.reference;

    if (!order) {
      if (!references) return;
      const checkoutReceipt = sign(issued({ status: 'Success', ...references.checkout, order_id: task.id }));
      return addExtras(task, { lastTurn: { messageId: message.messageId, mandateHash, checkoutReceipt } });
    }
    const reservation: Reservation = { hold, references };
    await db
      .insertInto('reservations')
      .values({ task_id: task.id, data: JSON.stringify(reservation) })
      .execute();
    task.agreedFee = { amount: fromUnits(command.fee.units), currency: command.fee.currency };
    task.extras = { ...task.extras, budget: 'reserved' };
    if (!mandateHash) return;
    order.meta[MANDATE_META] = mandateHash;
    addExtras(task, { mandateHash });
  }

  function addReceipts({ task, events }: Change, references: NonNullable<Reservation['references']>): void {
    const { checkout, payment } = outcomesOf(task);
    const receipt = issued({ ...payment, ...references.payment });
    addExtras(task, {
      checkoutReceipt: sign(issued({ ...checkout, ...references.checkout })),
      paymentReceipt: sign(receipt),
    });
    const artifact = { artifactId: RECEIPT_KEY, name: RECEIPT_KEY, parts: [{ data: { [RECEIPT_KEY]: receipt } }] };
    const others = task.conversation.artifacts.filter(({ artifactId }) => artifactId !== RECEIPT_KEY);
    task.conversation.artifacts = [...others, artifact];
    // Before the closing status, which ends a stream.
    events.splice(-1, 0, { artifactUpdate: { taskId: task.id, contextId: task.contextId, artifact, lastChunk: true } });
  }

  return {
    async prepare(caller: Caller, agent: AgentKey, given: SendRequest): Promise<SendRequest> {
      const { request, presented } = takeMandates(given);
      const verified =
        presented &&
        verifyPair(presented, {
          issuers: options.issuers.filter(({ parties }) => parties.includes(caller.party)),
          merchants: options.merchants.filter(({ owner = agent.owner }) => owner === agent.owner),
          audience,
          now: seconds(),
        });
      // Signatures are checked before the write begins. A failure waits for `admit`, which a retry never reaches.
      if (verified) await verified.catch(() => {});
      return {
        ...request,
        async admit(tx, admission) {
          if (!verified && caller.scopes.requireMandate) throw mandateRequired('This key');
          if (!verified && agentRequires(admission)) throw mandateRequired('This agent');
          if (verified || caller.scopes.spending) await admit(tx, caller, request, admission, await verified);
          await request.admit?.(tx, admission);
        },
      };
    },

    /** What a user must approve before this message is sent. */
    quote(caller: Caller, request: SendRequest, admission: Admission) {
      const { checkout: terms, payment } = termsOf(commandOf(caller, request, admission), minorUnits);
      const exp = Math.floor(seconds()) + options.checkoutSeconds;
      const checkout = issued({ exp, id: randomUUID(), ...terms, links: [] });
      const jwt = sign(checkout);
      const hash = digest(jwt);
      return {
        checkout,
        checkoutMandate: { vct: 'mandate.checkout.1', checkout_jwt: jwt, checkout_hash: hash },
        paymentMandate: { vct: 'mandate.payment.1', transaction_id: hash, ...payment },
        aud: audience,
        nonce: hash,
      };
    },

    async onChange({ db }: Tx, change: Change): Promise<void> {
      const { task, events } = change;
      if (task.stage !== 'closed' || task.extras?.budget !== 'reserved') return;
      const taken = db.deleteFrom('reservations').where('task_id', '=', task.id).returning('data');
      const { hold, references }: Reservation = JSON.parse((await taken.executeTakeFirstOrThrow()).data);
      if (didNotRun(task)) await giveBack(db, hold);
      task.extras.budget = didNotRun(task) ? 'returned' : 'spent';
      if (references) addReceipts(change, references);
      const closing = events.at(-1)?.statusUpdate;
      if (closing) closing.metadata = withExtension(closing.metadata, ledgerFacts(task));
    },
  };
}
