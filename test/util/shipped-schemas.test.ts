import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { createAjv, readSchema, schemasUrl } from '../../src/util/schemas.js';

it.each(readdirSync(schemasUrl).filter((name) => name.endsWith('.schema.json')))('%s is a JSON Schema', (name) => {
  const ajv = createAjv();
  expect(ajv.validateSchema(readSchema(name)), ajv.errorsText()).toBe(true);
});
