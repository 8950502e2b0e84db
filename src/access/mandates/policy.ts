/** A key's own limits on what it spends, which hold with or without a mandate. */
import { excerpt } from '../../util/json.js';
import type { Spending } from '../scopes.js';
import { showMoney, toUnits } from './amounts.js';
import type { Limit } from './books.js';
import { type Command, unlimitable } from './command.js';
import { refusal } from './refusal.js';

const refuse = (message: string) => refusal('spending_policy', `${message}.`);

/** Checks all that needs no history, and returns the day's limit. `now` is in seconds. */
export function checkPolicy(keyId: string, policy: Spending, command: Command, now: number): Limit {
  const { currency, perRequest, perDay, payees } = policy;
  const obstacle = unlimitable(command);
  if (obstacle) throw refuse(`This key's limits cannot be applied, as ${obstacle}`);

  let units = 0n;
  for (const charge of [command.transfer, command.fee]) {
    if (!charge || charge.units === 0n) continue;
    if (charge.currency !== currency) throw refuse(`This key may spend only ${currency}, not ${showMoney(charge)}`);
    if (payees && !payees.includes(charge.payee)) throw refuse(`This key may not pay ${excerpt(charge.payee, 300)}`);
    units += charge.units;
  }
  const cost = showMoney({ units, currency });
  if (perRequest !== undefined && units > toUnits(perRequest, 'spending.perRequest')) {
    throw refuse(`The request costs ${cost}, and this key may spend ${perRequest} ${currency} on one`);
  }
  const day = new Date(now * 1000).toISOString().slice(0, 10);
  return {
    account: JSON.stringify(['key', keyId, currency, day]),
    units,
    // What costs nothing may go on, even after the limit has been lowered below the day's total.
    maxUnits: perDay === undefined || units === 0n ? undefined : toUnits(perDay, 'spending.perDay'),
    refusal: (spent) =>
      refuse(
        `The request costs ${cost}, and this key has spent ${showMoney({ units: spent, currency })} of its ${perDay} on ${day} (UTC)`,
      ),
  };
}
