/**
 * The part of Daml-LF 2's encoding that describes types and templates. Expressions, which are most of a package, are
 * unknown fields here and so are skipped. Every name is an index into the package's `strings` or `dottedNames`.
 */
import protobuf from 'protobufjs';

const MESSAGES = `
syntax = "proto3";
message Archive { bytes payload = 3; string hash = 4; }
message Payload { oneof major { bytes lf1 = 2; Package lf2 = 4; } }
message Package {
  repeated Module modules = 1; repeated string strings = 2; repeated DottedName dottedNames = 3;
  Metadata metadata = 4; repeated Type types = 5; Imports imports = 9;
}
message DottedName { repeated int32 segments = 1; }
message Metadata { int32 name = 1; }
message Imports { repeated string packageIds = 1; }
message Module { int32 name = 1; repeated DataType dataTypes = 4; repeated Template templates = 6; }
message DataType {
  int32 name = 2; repeated Parameter params = 3;
  oneof form { Fields record = 5; Fields variant = 6; Constructors enumeration = 7; }
}
message Parameter { int32 name = 3; }
message Fields { repeated Field fields = 1; }
message Field { Type type = 2; int32 name = 3; }
message Constructors { repeated int32 names = 2; }
message Template { int32 name = 1; repeated Choice choices = 6; repeated Instance instances = 10; }
message Instance { Reference interface = 1; }
message Choice { int32 name = 2; bool consuming = 3; Field argument = 6; Type returns = 8; }
message Reference { ModuleReference module = 1; int32 name = 2; }
message ModuleReference { PackageReference package = 1; int32 name = 2; }
message PackageReference { oneof by { bytes self = 1; int32 string = 3; int32 imported = 4; } }
message Type {
  oneof form {
    Variable variable = 1; Defined defined = 2; Builtin builtin = 3; sint64 nat = 6; int32 interned = 8;
    Application application = 9;
  }
}
message Variable { repeated Type args = 2; int32 name = 3; }
message Defined { Reference reference = 1; repeated Type args = 2; }
message Builtin { int32 code = 1; repeated Type args = 2; }
message Application { Type head = 1; Type arg = 2; }
`;

export interface WireReference {
  module: { name: number; package: { by?: 'self' | 'string' | 'imported'; string: number; imported: number } };
  name: number;
}

export type WireType =
  | { form: 'variable'; variable: { name: number; args: WireType[] } }
  | { form: 'defined'; defined: { reference: WireReference; args: WireType[] } }
  | { form: 'builtin'; builtin: { code: number; args: WireType[] } }
  | { form: 'nat'; nat: number | { toString(): string } }
  | { form: 'interned'; interned: number }
  | { form: 'application'; application: { head: WireType; arg: WireType } }
  | { form: undefined };

export interface WireField {
  name: number;
  type: WireType;
}

export interface WireDataType {
  name: number;
  params: { name: number }[];
  record: { fields: WireField[] } | null;
  variant: { fields: WireField[] } | null;
  enumeration: { names: number[] } | null;
}

export interface WireTemplate {
  name: number;
  choices: { name: number; consuming: boolean; argument: WireField; returns: WireType }[];
  instances: { interface: WireReference }[];
}

export interface WirePackage {
  modules: { name: number; dataTypes: WireDataType[]; templates: WireTemplate[] }[];
  strings: string[];
  dottedNames: { segments: number[] }[];
  metadata: { name: number } | null;
  types: WireType[];
  imports: { packageIds: string[] } | null;
}

/** By their codes. The others, such as functions, cannot be stored in a contract. */
export const BUILTINS = {
  0: 'Unit',
  1: 'Bool',
  2: 'Int64',
  3: 'Date',
  4: 'Time',
  5: 'Numeric',
  6: 'Party',
  7: 'Text',
  8: 'ContractId',
  9: 'Optional',
  10: 'List',
  11: 'Map',
  19: 'TextMap',
} as const;

export const wireMessages = (): protobuf.Root => protobuf.parse(MESSAGES).root;
