/** Holds replies to /openapi.json. */
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect } from 'vitest';
import { readDescription } from '../../src/registry/openapi.js';

const api = readDescription();
const ajv = addFormats(new Ajv2020({ keywords: ['components'], allowUnionTypes: true, inlineRefs: false }));
ajv.addSchema({ components: api.components }, 'api');
const checks = new Map();

export function expectSchema(schema, value) {
  const key = JSON.stringify(schema);
  if (!checks.has(key)) checks.set(key, ajv.compile(JSON.parse(key.replaceAll('"#/', '"api#/'))));
  const check = checks.get(key);
  expect(check(value) ? [] : check.errors).toEqual([]);
}

/** Fails unless the description has this route and this status, and the body fits its schema. */
export function expectDescribed(method, url, { status, body }) {
  const { pathname } = new URL(url, 'http://localhost');
  const path = Object.keys(api.paths).find((each) => new RegExp(`^${each.replace(/{\w+}/g, '[^/]+')}$`).test(pathname));
  const listed = api.paths[path]?.[method.toLowerCase()]?.responses[status];
  expect(listed, `${method} ${pathname} answered ${status}: ${JSON.stringify(body)}`).toBeDefined();
  const { content } = api.components.responses[listed.$ref?.split('/').at(-1)] ?? listed;
  if (content?.['application/json']) expectSchema(content['application/json'].schema, body);
}
