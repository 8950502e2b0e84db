const record = (properties, required = Object.keys(properties)) => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});
const decimal = { type: 'string', 'x-daml': 'Numeric 10' };
const text = { type: 'string' };

/** One of everything that `capability import` writes, and what MCP servers add to that. */
export const ORDER_SCHEMA = {
  ...record(
    {
      fund: { ...text, description: 'The fund to deal in.' },
      side: { enum: ['Buy', 'Sell'] },
      legs: { type: 'array', minItems: 1, items: { $ref: '#/$defs/leg' } },
      pricing: {
        oneOf: [
          record({ tag: { const: 'AtMarket' }, value: record({}) }),
          record({ tag: { const: 'Limit' }, value: record({ limitPrice: decimal }) }),
        ],
      },
      urgent: { type: 'boolean' },
      lots: { type: 'integer', minimum: 1 },
      note: { anyOf: [text, { type: 'null' }] },
      custody: record({ account: text }),
      labels: { type: 'object', additionalProperties: text },
      weights: { type: 'array', items: { type: 'array', prefixItems: [text, decimal] } },
    },
    ['fund', 'side', 'legs', 'pricing'],
  ),
  $defs: { leg: record({ amount: decimal, units: { type: 'string', 'x-daml': 'Int64' } }, ['amount']) },
};

export const HOSTILE = `<img src=x onerror=alert(1)><script>alert(2)</script>'"$(echo run)\`echo run\`\u202e${'W'.repeat(90)}`;
