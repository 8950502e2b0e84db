import type { TypeId } from '../ledger.js';
import type { BUILTINS } from './wire.js';

/** A template, interface or data type. A DAR may hold two versions of a package, so the id alone is not enough. */
export interface Reference {
  packageId: string;
  id: TypeId;
}

export type LfType = { args: LfType[] } & (
  | { kind: (typeof BUILTINS)[keyof typeof BUILTINS] | 'Unserializable' }
  | { kind: 'Nat'; value: number }
  | ({ kind: 'Defined' } & Reference)
);

export interface Field {
  name: string;
  type: LfType;
}

export type Definition =
  { form: 'record' | 'variant'; fields: Field[] } | { form: 'enum'; constructors: string[] } | { form: 'interface' };

export interface Choice {
  name: string;
  consuming: boolean;
  parameters: Field[];
  returns: LfType;
}

export interface Template extends Reference {
  interfaces: TypeId[];
  fields: Field[];
  choices: Choice[];
}

export interface Dar {
  mainPackageId: string;
  /** Of every package. */
  templates: Template[];
  /** With `args` in the place of the type's parameters. */
  definitionOf(type: Reference & { args: LfType[] }): Definition;
}

export const entityOf = ({ id }: Reference): string => id.slice(id.lastIndexOf(':') + 1);
