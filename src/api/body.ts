import type { Request, Response } from 'express';
import { parseExactJson } from '../util/json.js';
import type { Check } from '../util/schemas.js';
import { readBody } from '../util/serve.js';

/** An empty body counts as an empty object. */
export const bodyOf = async <T>(check: Check<T>, request: Request, response: Response): Promise<T> =>
  check(parseExactJson((await readBody(request, response)) || '{}'), 'body');
