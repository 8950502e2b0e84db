/** `schemas/openapi.json` describes the routes, and is also what checks their input. */
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { Request, RequestHandler } from 'express';
import type { JsonObject } from '../util/json.js';
import { type Check, createCheck, readSchema } from '../util/schemas.js';

interface Parameter {
  $ref?: string;
  name: string;
  schema: JsonObject;
}

interface Description {
  paths: Record<string, { get: { parameters: Parameter[] } }>;
  components: { parameters: Record<string, Parameter>; schemas: JsonObject };
}

/** The description with the schemas that it names folded in, since many tools follow no link to another file. */
export function readDescription(): Description {
  const api = readSchema('openapi.json') as unknown as Description;
  const { $schema: _dialect, $defs, ...CardExtension } = readSchema('extension.schema.json');
  Object.assign(api.components.schemas, $defs, { CardExtension }, readSchema('task-api.schema.json').$defs);
  const localise = (target: string) =>
    target
      .replace(/^([\w-]+\.schema\.json)?#\/\$defs\//, '#/components/schemas/')
      .replace('extension.schema.json', '#/components/schemas/CardExtension');
  return JSON.parse(JSON.stringify(api), (key, value) => (key === '$ref' ? localise(value) : value));
}

export function openApiHandler(publicUrl: string): RequestHandler {
  const description = { ...readDescription(), servers: [{ url: publicUrl.replace(/\/+$/, '') }] };
  return (_request, response) => response.set('cache-control', 'no-cache').json(description);
}

const AJV_OPTIONS = { useDefaults: true, verbose: true, keywords: ['components'] };

/** Reads the query of a GET on this path. An empty value counts as absent, since that is what forms send. */
export function queryReader<T>(path: string): (request: Request) => T {
  const check = createCheck<T>(() => {
    const { paths, components } = readDescription();
    const parameters = paths[path]?.get.parameters.map(
      (each) => components.parameters[each.$ref?.split('/').at(-1) ?? ''] ?? each,
    );
    const properties = Object.fromEntries(parameters?.map(({ name, schema }) => [name, schema]) ?? []);
    const ajv = new Ajv2020({ ...AJV_OPTIONS, coerceTypes: 'array' });
    return ajv.compile({ type: 'object', properties, additionalProperties: false });
  });
  return ({ query }) => check(Object.fromEntries(Object.entries(query).filter(([, value]) => value !== '')), 'query');
}

/** A check against one of the description's named schemas. */
export const componentCheck = <T>(name: string): Check<T> =>
  createCheck<T>(() =>
    new Ajv2020(AJV_OPTIONS).compile({
      components: readDescription().components,
      $ref: `#/components/schemas/${name}`,
    }),
  );
