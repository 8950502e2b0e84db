import type { JsonObject } from '../../../util/json.js';
import type { Caller } from './auth.js';
import type { Participant } from './participant.js';

export interface Call extends Participant {
  caller: Caller;
  body: JsonObject;
  query: URLSearchParams;
  /** The part of the path that the route has as `*`. */
  id: string;
}

/** Handlers by method and path, such as `GET /v2/users/*`. */
export type Routes = Record<string, (call: Call) => object | Promise<object>>;
