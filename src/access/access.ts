/** What a route asks about its caller. The door has done the slow work by then, so each answer is at hand. */
import { CantonA2AError } from '../util/errors.js';
import { excerpt, type JsonObject } from '../util/json.js';
import { type Caller, mayActAs, mayReadAs } from './scopes.js';

export type { Caller };

const PASS = Symbol('pass');

/** HTTP headers or gRPC metadata, by lower-case name. */
export type Headers = Record<string, unknown> & { [PASS]?: Pass };

/** What the door found out about one request. A route that needs no credentials never looks at it. */
export interface Pass {
  network: string;
  caller?: Caller;
  isAdmin?: boolean;
  /** Why the request may do nothing that depends on who sent it. */
  fault?: CantonA2AError;
  /** Why the caller may not write, whatever its parties. */
  readOnly?: string;
  /** Counts the request against the caller's tier, and fails if that is used up. */
  charge?(): void;
  onRefusal(error: CantonA2AError): void;
  notes?: JsonObject;
}

export type Access = typeof access;

export function issuePass(headers: Headers, pass: Pass): void {
  headers[PASS] = pass;
}

export const missingCredentials = (): CantonA2AError =>
  new CantonA2AError('unauthenticated', 'Send an API key, as "Authorization: Bearer KEY" or "X-API-Key: KEY".');

export const forbidden = (message: string): CantonA2AError => new CantonA2AError('forbidden', message);

const REFUSALS = new Set(['unauthenticated', 'forbidden', 'rate-limited']);
const reported = new WeakSet<Error>();

function passOf(headers: Headers): Pass {
  const pass = headers[PASS];
  if (!pass) throw new Error('A request did not come through the door.');
  return pass;
}

/** Puts the error in the audit log, if it is a refusal and is not there yet. */
function report(headers: Headers, error: unknown): void {
  if (!(error instanceof CantonA2AError) || !REFUSALS.has(error.code) || reported.has(error)) return;
  reported.add(error);
  passOf(headers).onRefusal(error);
}

function refuse(headers: Headers, error: CantonA2AError): never {
  report(headers, error);
  throw error;
}

function checked(headers: Headers): Pass {
  const pass = passOf(headers);
  const { charge } = pass;
  pass.charge = undefined;
  try {
    charge?.();
  } catch (error) {
    pass.fault = error as CantonA2AError;
  }
  return pass.fault ? refuse(headers, pass.fault) : pass;
}

/** Nobody, where the request has no credentials. Wrong ones are an error, never an anonymous call. */
function identify(headers: Headers): Caller | undefined {
  const { caller, isAdmin } = checked(headers);
  return isAdmin ? refuse(headers, forbidden('The admin token acts as no party. Send an API key.')) : caller;
}

const require = (headers: Headers): Caller => identify(headers) ?? refuse(headers, missingCredentials());

export const access = {
  identify,
  require,
  report,
  requireWriter(headers: Headers): Caller {
    const caller = require(headers);
    const { readOnly } = passOf(headers);
    if (readOnly) refuse(headers, forbidden(readOnly));
    const mayAct = mayActAs(caller.scopes, caller.party);
    return mayAct ? caller : refuse(headers, forbidden(`This key may read as ${caller.party}, but not act as it.`));
  },
  /** For a party's contracts as the ledger has them, which no list of agents or skills can narrow. */
  requireReader(headers: Headers, party: string): Caller {
    const caller = require(headers);
    const { agents, skills } = caller.scopes;
    if (agents || skills)
      refuse(headers, forbidden('A key that is limited to agents or skills cannot read the ledger.'));
    return mayReadAs(caller.scopes, party) ? caller : refuse(headers, notReadable(party));
  },
  requireAdmin(headers: Headers): void {
    const { isAdmin, caller } = checked(headers);
    const code = caller ? 'forbidden' : 'unauthenticated';
    if (!isAdmin)
      refuse(headers, new CantonA2AError(code, 'This needs the admin token, as "Authorization: Bearer TOKEN".'));
  },
  /** Adds to the audit log's entry for this admin action. */
  note(headers: Headers, details: JsonObject): void {
    const pass = passOf(headers);
    pass.notes = { ...pass.notes, ...details };
  },
};

export const notReadable = (party: string): CantonA2AError =>
  forbidden(`This key may not read as ${excerpt(party, 255)}.`);
