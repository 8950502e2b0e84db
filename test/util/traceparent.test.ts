import { expect, test } from 'vitest';
import { traceHeaders, traceIdIn } from '../../src/util/traceparent.js';

const ID = '4bf92f3577b34da6a3ce929d0e0e4736';
const PARENT = '00f067aa0ba902b7';

test.each([`00-${ID}-${PARENT}-01`, `00-${ID}-${PARENT}-00`, `cc-${ID}-${PARENT}-01-more`])('reads %s', (header) =>
  expect(traceIdIn(header)).toBe(ID),
);

test.each([
  undefined,
  `ff-${ID}-${PARENT}-01`,
  `00-${ID}-${PARENT}-01-more`,
  `00-${ID}-${PARENT}-`,
  `00-${ID.toUpperCase()}-${PARENT}-01`,
  `00-${'0'.repeat(32)}-${PARENT}-01`,
  `00-${ID}-${'0'.repeat(16)}-01`,
  `00-${ID}-${PARENT}-01, 00-${ID}-${PARENT}-01`,
])('passes over %s', (header) => expect(traceIdIn(header)).toBeUndefined());

test('writes a header only for an id that fits one', () => {
  expect(traceIdIn(traceHeaders(ID.toUpperCase()).traceparent)).toBe(ID);
  expect([undefined, 'order-17', '0'.repeat(32), `${ID}\n`].map(traceHeaders)).toEqual([{}, {}, {}, {}]);
});
