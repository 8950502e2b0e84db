/** How the mirror of the Daml model declares templates, interfaces and choices. */
import { hash } from 'node:crypto';
import type { JsonObject } from '../../../util/json.js';
import { ApiError } from '../errors.js';
import { type Fields, type RecordOf, record, type Type } from './values.js';

/** What the body of a choice can do. */
export interface Update {
  /** The ledger time. */
  now: string;
  create(template: Entity, payload: object): string;
  fetch<P>(template: Template<P>, contractId: string): P;
  exercise(template: Entity, contractId: string, choice: string, argument: object): unknown;
}

/** The contract that a choice is exercised on. */
export interface Self {
  id: string;
  /** In the order that the template declares them, as Daml's `signatory` gives them. */
  signatories: string[];
}

/** `This` is a template's payload, or an interface's methods. */
export interface Choice<This, Argument = JsonObject> {
  argument: Type<Argument>;
  nonconsuming?: boolean;
  controllers(it: This, argument: Argument, self: Self): string[];
  run(update: Update, it: This, argument: Argument, self: Self): unknown;
}

export interface Entity {
  packageName: string;
  packageId: string;
  /** `Module:Entity`. */
  name: string;
  /** `package-id:Module:Entity`, as replies have it. */
  id: string;
}

export interface Interface<Methods = unknown> extends Entity {
  view: Type<JsonObject>;
  choices: Record<string, Choice<Methods>>;
}

export interface Instance<P> {
  interface: Interface;
  methods(payload: P): { view: object };
}

export interface Template<P = unknown> extends Entity {
  payload: Type<P>;
  signatories(payload: P): string[];
  observers(payload: P): string[];
  ensure?(payload: P): boolean;
  choices: Record<string, Choice<P>>;
  instances: Instance<P>[];
}

export const sha256 = (text: string): string => hash('sha256', text);

/** No DAR is loaded, so a package's id is made from its name. */
export const packageIdOf = (packageName: string): string => sha256(`embedded ${packageName}`);

function entity(typeId: string): Entity {
  const [packageName = '', ...path] = typeId.split(':');
  const name = path.join(':');
  const packageId = packageIdOf(packageName);
  return { packageName, packageId, name, id: `${packageId}:${name}` };
}

export function choice<This, F extends Fields>(
  fields: F,
  body: Omit<Choice<This, RecordOf<F>>, 'argument'>,
): Choice<This> {
  return { ...body, argument: record(fields) } as Choice<This>;
}

const Archive: Choice<unknown> = choice({}, { controllers: (_it, _none, self) => self.signatories, run: () => ({}) });

export function template<F extends Fields, P = RecordOf<F>>(
  typeId: string,
  fields: F,
  body: NoInfer<
    Pick<Template<P>, 'signatories' | 'observers' | 'ensure'> & Partial<Pick<Template<P>, 'choices' | 'instances'>>
  >,
): Template<P> {
  const payload = record(fields) as Type<P>;
  return { ...entity(typeId), payload, instances: [], ...body, choices: { ...body.choices, Archive } };
}

export function damlInterface<Methods>(
  typeId: string,
  view: Fields,
  choices: Interface<Methods>['choices'] = {},
): Interface<Methods> {
  return { ...entity(typeId), view: record(view), choices: { ...choices, Archive } };
}

export function instance<P, Methods extends { view: object }>(
  of: Interface<Methods>,
  methods: (payload: P) => NoInfer<Methods>,
): Instance<P> {
  return { interface: of, methods };
}

export const unhandled = (exception: string, message: string) =>
  new ApiError(
    'state',
    'DAML_FAILURE',
    `Interpretation error: Error: User failure: UNHANDLED_EXCEPTION/${exception} (error category 9): ${message}`,
    { error_id: `UNHANDLED_EXCEPTION/${exception}` },
  );

export function assertMsg(message: string, holds: unknown): asserts holds {
  if (!holds) throw unhandled('DA.Exception.AssertionFailed:AssertionFailed', message);
}
