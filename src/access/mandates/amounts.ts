/** Exact amounts: whole numbers of a Daml Decimal's last place, and AP2's minor units. */
import { data as iso4217 } from 'currency-codes';
import { fromUnits, toDecimal, unitsOf } from '../../bridge/values.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import { refusal } from './refusal.js';

const SCALE = 10;

export interface Money {
  units: bigint;
  currency: string;
}

export function toUnits(decimal: unknown, subject: string): bigint {
  const units = unitsOf(toDecimal(decimal, subject));
  if (units < 0n) throw new CantonA2AError('invalid', `${subject} must not be negative.`);
  return units;
}

export const showMoney = ({ units, currency }: Money): string => `${fromUnits(units)} ${excerpt(currency)}`;

export type MinorUnits = (money: Money) => number;

/** `others` gives the decimal places of currencies that have no ISO code. Canton Coin, as `CC`, has a Decimal's. */
export function createMinorUnits(others: Record<string, number> = {}): MinorUnits {
  const places = new Map([...iso4217.map(({ code, digits }) => [code, digits] as const), ['CC', SCALE] as const]);
  for (const [code, digits] of Object.entries(others)) {
    if (places.has(code)) {
      throw new CantonA2AError('invalid', `gateway.mandates.currencies may not redefine ${code}.`);
    }
    places.set(code, digits);
  }
  return (money) => {
    if (money.units === 0n) return 0;
    const unfit = (why: string) => refusal('invalid_mandate', `No mandate can state ${showMoney(money)}: ${why}.`);
    const digits = places.get(money.currency);
    if (digits === undefined) throw unfit('its minor unit is not in ISO 4217 or gateway.mandates.currencies');
    const step = 10n ** BigInt(SCALE - digits);
    if (money.units % step !== 0n) throw unfit(`AP2 counts minor units, and this currency has ${digits} places`);
    const minor = money.units / step;
    // AP2 writes it as a JSON number, which most readers keep exact only this far.
    if (minor > BigInt(Number.MAX_SAFE_INTEGER)) throw unfit('it is over 2^53 - 1 minor units');
    return Number(minor);
  };
}
