import { useLayoutEffect, useState } from 'preact/hooks';
import { refine } from '../core/route.js';

const PAIRS = [
  { title: 'Fee of at most', amount: 'maxFee', currency: 'feeCurrency' },
  { title: 'Takes a request of', amount: 'minCap', currency: 'capCurrency' },
];
const NAMES = PAIRS.flatMap(({ amount, currency }) => [amount, currency]);

/** An amount means nothing without its currency, so these apply together and not as they are typed. */
export function AmountFilters({ query }: { query: URLSearchParams }) {
  const applied = Object.fromEntries(NAMES.map((name) => [name, query.get(name) ?? '']));
  const [typed, setTyped] = useState(applied);
  useLayoutEffect(() => setTyped(applied), [JSON.stringify(applied)]);
  const bound = (name: string) => ({
    value: typed[name],
    onInput: (event: { currentTarget: HTMLInputElement }) =>
      setTyped({ ...typed, [name]: event.currentTarget.value.trim() }),
  });

  function apply(event: Event): void {
    event.preventDefault();
    refine('/', { ...typed, ...(!typed.minCap && { capCurrency: undefined }) });
  }

  return (
    <form class="stack" onSubmit={apply}>
      {PAIRS.map(({ title, amount, currency }) => (
        <fieldset key={amount}>
          <legend>{title}</legend>
          <div class="amount">
            <input
              type="text"
              aria-label={`${title}: amount`}
              placeholder="Amount"
              inputMode="decimal"
              pattern="\d+(\.\d+)?"
              title="A decimal, such as 1250.50"
              {...bound(amount)}
            />
            <input
              type="text"
              aria-label={`${title}: currency`}
              placeholder="Currency"
              required={amount === 'maxFee' ? /[1-9]/.test(typed[amount] ?? '') : Boolean(typed[amount])}
              {...bound(currency)}
            />
          </div>
        </fieldset>
      ))}
      <button type="submit">Apply amounts</button>
    </form>
  );
}
