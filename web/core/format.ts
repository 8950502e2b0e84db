/** Figures as text. Amounts are changed as strings, and never pass through a number. */
import type { AgentTerms } from './types.js';

export const grouped = (digits: string | number): string => String(digits).replace(/\B(?=(\d{3})+$)/g, ',');

export function money(amount: string, currency = ''): string {
  const [whole = '', fraction = ''] = amount.split('.');
  return `${grouped(whole)}.${fraction.replace(/0+$/, '').padEnd(2, '0')} ${currency}`.trimEnd();
}

export const isFree = ({ feePerRequest }: AgentTerms): boolean => !/[1-9]/.test(feePerRequest);

export const feeOf = (terms: AgentTerms): string =>
  isFree(terms) ? 'No fee' : money(terms.feePerRequest, terms.feeCurrency);

export const capOf = ({ maxAmountPerRequest, capCurrency }: AgentTerms): string =>
  maxAmountPerRequest ? money(maxAmountPerRequest, capCurrency) : 'No cap';

export function duration(milliseconds: number | string): string {
  const ms = Number(milliseconds);
  const [size, unit] =
    ms < 1000 ? [1, 'ms'] : ms < 120_000 ? [1000, 's'] : ms < 7_200_000 ? [60_000, 'min'] : [3_600_000, 'h'];
  return `${(ms / size).toLocaleString('en-US', { maximumFractionDigits: 2 })} ${unit}`;
}

/** Only all shows as 100%, and only none as 0%. */
export function percent(share: number): string {
  const tenths = Math.round(share * 1000);
  return `${(share > 0 && share < 1 ? Math.min(999, Math.max(1, tenths)) : tenths) / 10}%`;
}

export const counted = (count: number, noun: string): string => `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;

/** The ledger's times and its days are in UTC. */
export const timeOf = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;

/** Anyone may choose any hint, so a part of the fingerprint always shows. */
export const shortParty = (party: string): string => party.replace(/(::\w{10})\w{8,}(\w{4})$/, '$1…$2');

/** `settlementId` and `settlement_id` both give "Settlement id". */
export function labelOf(name: string): string {
  const words = name
    .replace(/(?<=[a-z\d])[A-Z](?![A-Z])/g, (letter) => ` ${letter.toLowerCase()}`)
    .replaceAll('_', ' ');
  return words.trim().replace(/^./, (letter) => letter.toUpperCase()) || JSON.stringify(name);
}
