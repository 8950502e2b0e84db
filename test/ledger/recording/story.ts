/** What is said to a ledger in a recording: the life of four requests, and then each way of being refused. */
import { Types } from '../../../src/bridge/model.js';
import { serviceQuery } from '../../../src/bridge/service-events.js';
import type { LedgerErrorKind } from '../../../src/ledger/errors.js';
import type { Command, Ledger } from '../../../src/ledger/ledger.js';
import * as daml from '../commands.js';
import { create, exercise, metrics, order, requestMany, roleQuery, settlement, templateOf } from '../commands.js';
import { history } from '../world.js';
import { STORY_YEAR } from './scrub.js';

export interface Stage {
  /** Its user may act as the owner, the agent and the consumer, and not as the stranger. */
  ledger: Ledger;
  /** Has no token. */
  anonymous: Ledger;
  parties: Record<'owner' | 'agent' | 'consumer' | 'stranger', string>;
  /** A party hint that is not in use. */
  hint: string;
  /** The step is expected to succeed, or else to fail in this way. */
  step<T>(name: string, work: () => Promise<T>, failure?: LedgerErrorKind): Promise<T>;
}

export async function tellStory({ ledger, anonymous, parties, hint, step }: Stage) {
  const { owner, agent, consumer, stranger } = parties;
  let end = await step('ledger end', () => ledger.end());
  let count = 0;
  const submit = (actAs: string, commands: Command[], commandId = `command-${++count}`) =>
    ledger.submit({ commandId, actAs, commands });

  /** Resolves to the ids of the contracts that the consumer sees created. */
  async function commit(name: string, actAs: string, commands: Command[], query = serviceQuery(consumer)) {
    const [update] = await step(name, async () => {
      const after = end;
      end = await submit(actAs, commands);
      return history(ledger, query, after, end);
    });
    return update.events.flatMap((event) => event.contract?.contractId ?? []);
  }
  const refuse = (name: string, kind: LedgerErrorKind, actAs: string, ...commands: Command[]) =>
    step(name, () => submit(actAs, commands), kind);

  const cast = { owner, agent, consumers: [consumer] };
  const offer = daml.offerRole('teller', cast, { terms: daml.terms({ maxRequestsPerDay: '6' }) });
  const [role, firstQuota] = await commit('a role is offered', owner, offer, roleQuery(consumer));
  const ticket = {
    contextId: null,
    messageId: 'm',
    deadline: `${STORY_YEAR}-01-02T03:04:05.5Z`,
    meta: { b: '', a: 'é' },
  };
  const orders = [
    order('s', 'Settlement', { amount: '1250.50', currency: 'USD', beneficiary: null, reference: 'r' }, ticket),
    order('c', 'Compliance', { subject: 'ACME', jurisdiction: null }),
    order('p', 'Pricing', { instrument: 'XAU' }),
    order('x', 'Exchange', { message: '{"text":"🏦\\n"}' }),
  ];
  const [s, c, p, x] = await commit('a batch is placed', consumer, [requestMany(role, consumer, firstQuota, orders)]);
  const [, { contractId: quota }] = await step('a snapshot', () => ledger.snapshot(roleQuery(consumer), end));
  const [working] = await commit('work is marked and reported', agent, [
    exercise(Types.request, s, 'AgentRequest_MarkInProgress'),
    exercise(Types.exchangeRequest, x, 'ExchangeRequest_Report', { number: '1', events: '[]' }),
  ]);
  const [settled, priced] = await commit('a delivery', agent, [
    daml.deliver({ agent, consumer, auditObservers: [] }, [
      ['Settlement', working, { settlementId: 'S-1', settledAmount: null }],
      ['Pricing', p, { price: -0.1, priceTimestamp: `${STORY_YEAR}-01-02T03:04:05.000006Z` }],
    ]),
  ]);
  const failure = { kind: 'Declined', reason: 'no', mayHaveRun: false, events: null };
  await commit('an abort', agent, [exercise(Types.trackedRequest, c, 'TrackedRequest_Abort', { failure, metrics })]);
  const confirm = (id: string) => exercise(Types.record, id, 'ServiceRecord_Confirm');
  const [attested] = await commit('a cancel, a confirmation and a dispute', consumer, [
    exercise(Types.request, x, 'AgentRequest_Cancel', { party: consumer, reason: 'late' }),
    confirm(settled),
    exercise(Types.record, priced, 'ServiceRecord_Dispute', { party: consumer, reason: 'stale price' }),
  ]);

  const place = (...orders: object[]) => requestMany(role, consumer, quota, orders);
  const newQuota = (changes = {}) => create(Types.quota, { owner, consumer, quotaId: 'q', used: '0', ...changes });
  const lenient = newQuota({ quotaId: 'half \ud800', used: '+007', day: `${STORY_YEAR}-02-29`, extra: null });
  await commit('values in other spellings', owner, [lenient], roleQuery(consumer));

  await step('a duplicate', () => submit(owner, [newQuota()], 'command-1'), 'duplicate');
  await refuse('an archived contract', 'stale', consumer, requestMany(role, consumer, firstQuota, [settlement('r')]));
  await refuse(
    'a contract consumed twice',
    'stale',
    owner,
    ...[1, 2].map(() => exercise(Types.quota, quota, 'Archive')),
  );
  await refuse('a failed assertion', 'rejected', consumer, place(...['a', 'b', 'c'].map((id) => settlement(id))));
  await refuse('a failed ensure', 'rejected', consumer, place(settlement('r', '-1')));
  await refuse('a wrong controller', 'rejected', owner, confirm(attested));
  await refuse('a wrong interface', 'rejected', consumer, confirm(quota));
  await refuse('a wrong template', 'rejected', owner, exercise(templateOf('Pricing', 'Record'), quota, 'Archive'));
  await refuse('an unknown party', 'stale', owner, newQuota({ consumer: `nobody::${owner.split('::')[1]}` }));
  await refuse('a malformed party', 'rejected', owner, newQuota({ consumer: 'no/body' }));
  await refuse('an unknown package', 'stale', owner, create('absent:Module:Template', {}));
  await refuse('an unknown template', 'stale', owner, create(`${Types.quota}s`, {}));
  await refuse('an unknown choice', 'rejected', owner, exercise(Types.quota, quota, 'Quota_Reset'));
  await refuse('a malformed contract id', 'rejected', owner, exercise(Types.quota, 'nonsense', 'Archive'));
  await refuse('a missing field', 'rejected', owner, newQuota({ used: undefined }));
  await refuse('an unknown field', 'rejected', owner, newQuota({ extra: 'x' }));
  await refuse('a field of the wrong type', 'rejected', owner, newQuota({ quotaId: true }));
  await refuse('an Int64 as a number', 'rejected', owner, newQuota({ used: 7 }));
  await refuse('a large decimal as a number', 'rejected', consumer, place(settlement('r', 1e7)));
  await refuse('a decimal that is none', 'rejected', consumer, place(settlement('r', 'ten')));
  await refuse('a decimal with an exponent', 'rejected', consumer, place(settlement('r', '1e3')));
  await refuse(
    'a time that is none',
    'rejected',
    consumer,
    place(order('r', 'Pricing', { instrument: 'i' }, { deadline: 'noon' })),
  );
  await refuse('a list that is none', 'rejected', consumer, requestMany(role, consumer, quota, {}));
  await refuse('a record that is none', 'rejected', consumer, place('order'));
  await refuse(
    'an unknown outcome',
    'rejected',
    agent,
    exercise(Types.request, x, 'AgentRequest_Complete', { outcome: 'Luck', metrics }),
  );
  await refuse('an Int64 out of range', 'rejected', owner, newQuota({ used: '9223372036854775808' }));
  await refuse('a day that does not exist', 'rejected', owner, newQuota({ day: `${STORY_YEAR}-02-30` }));
  await refuse('a null character', 'rejected', owner, newQuota({ quotaId: 'a\0b' }));
  await refuse('a decimal out of range', 'rejected', consumer, place(settlement('r', `1${'0'.repeat(28)}`)));
  await refuse('an inexact decimal', 'rejected', consumer, place(settlement('r', '0.12345678901')));
  await refuse('an unknown constructor', 'rejected', consumer, place(order('r', 'Lottery', {})));
  await refuse('no commands', 'rejected', owner);
  await refuse('an oversized submission', 'rejected', owner, newQuota({ quotaId: 'x'.repeat(8 * 2 ** 20) }));
  await step('a malformed command id', () => submit(owner, [newQuota()], 'a|b'), 'rejected');
  await refuse('acting without the right', 'unauthorized', stranger, newQuota());

  await step('reading without the right', () => ledger.snapshot(roleQuery(stranger), end), 'unauthorized');
  await step('a call without a token', () => anonymous.end(), 'unauthorized');
  await step('a stream without a token', () => anonymous.snapshot(roleQuery(owner), end), 'unauthorized');
  await step('an offset after the end', () => history(ledger, roleQuery(owner), end, 2 ** 40), 'transient');
  const filter = (templates: string[]) => ledger.snapshot({ party: owner, interfaces: [], templates }, end);
  await step('a filter on an unknown package', () => filter(['absent:Module:Template']), 'stale');
  await step('a filter on an unknown template', () => filter([`${Types.quota}s`]), 'stale');

  await step('nothing is pruned', async () => ({ upTo: await ledger.prunedUpTo() }));
  await step('a party is allocated', () => ledger.ensureParty(hint, 'bank::agent::teller'));
  await step('the party is found', () => ledger.ensureParty(hint));
}
