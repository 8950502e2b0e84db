/** Runs commands under Daml's rules of authorization and visibility. It writes nothing. */
import type { JsonObject } from '../../../util/json.js';
import { ApiError } from '../errors.js';
import { type Entity, type Interface, type Template, type Update, unhandled } from './definitions.js';

export interface Contract {
  id: string;
  /** `Module:Entity`. */
  template: string;
  payload: JsonObject;
  signatories: string[];
  /** Without the signatories. */
  observers: string[];
}

interface BaseNode {
  nodeId: number;
  /** Those told of this action, or of one that it is a consequence of. */
  witnesses: string[];
  /** Those whose active contracts it changes: nobody, where one transaction creates and consumes a contract. */
  changesFor: string[];
}

export interface CreateNode extends BaseNode {
  created: Contract;
}

export interface ExerciseNode extends BaseNode {
  contractId: string;
  template: string;
  interfaceId?: string;
  choice: string;
  argument: JsonObject;
  actors: string[];
  consuming: boolean;
  result: unknown;
  lastDescendant: number;
}

export type Node = CreateNode | ExerciseNode;

export interface EngineOptions {
  templateNamed(name: string): Template;
  findActive(contractId: string): Contract | undefined;
  newContractId(nodeId: number): string;
  actAs: string[];
  readAs: string[];
  now: string;
}

const union = (...groups: string[][]) => [...new Set(([] as string[]).concat(...groups))].sort();
export const stakeholdersOf = (contract: Contract) => [...contract.signatories, ...contract.observers];

const unauthorized = (why: string) =>
  new ApiError('invalid', 'DAML_AUTHORIZATION_ERROR', `Interpretation error: Error: ${why}`);

export function interpret(options: EngineOptions, commands: (update: Update) => void): Node[] {
  const { templateNamed, findActive, newContractId, actAs, readAs, now } = options;
  const nodes: Node[] = [];
  const local = new Map<string, CreateNode>();
  const found = new Map<string, Contract>();
  const consumed = new Set<string>();
  let nextNodeId = 0;

  function resolve(id: string, as: Entity) {
    if (consumed.has(id)) {
      const cause = `Interpretation error: Error: Update failed due to fetch of an inactive contract ${id}`;
      throw new ApiError('missing', 'CONTRACT_NOT_ACTIVE', cause);
    }
    const contract = local.get(id)?.created ?? found.get(id) ?? findVisible(id);
    found.set(id, contract);
    const template = templateNamed(contract.template);
    const instance = template.instances.find((candidate) => candidate.interface === as);
    if (template === as || instance) return { contract, template, instance };
    const cause = `Interpretation error: Error: contract ${id} is a ${template.id}, and not a ${as.id}`;
    throw 'view' in as
      ? new ApiError('invalid', 'CONTRACT_DOES_NOT_IMPLEMENT_INTERFACE', cause)
      : new ApiError('state', 'WRONGLY_TYPED_CONTRACT', cause);
  }

  function findVisible(id: string): Contract {
    const contract = findActive(id);
    if (contract && stakeholdersOf(contract).some((p) => actAs.includes(p) || readAs.includes(p))) return contract;
    throw new ApiError('missing', 'CONTRACT_NOT_FOUND', `Contract could not be found with id ${id}`);
  }

  function scope(authorizers: string[], inherited: string[]): Update {
    function authorize(nodeId: number, { id }: Entity, required: string[]) {
      if (required.every((party) => authorizers.includes(party))) return;
      throw unauthorized(
        `node NodeId(${nodeId}) (${id}) requires authorizers ${required}, but only ${authorizers} were given`,
      );
    }

    return {
      now,

      create({ name }, fields) {
        const template = templateNamed(name);
        const payload = template.payload(fields) as JsonObject;
        if (template.ensure?.(payload) === false) {
          const message = `Template precondition violated: ${name.split(':')[1]}`;
          throw unhandled('DA.Exception.PreconditionFailed:PreconditionFailed', message);
        }
        const nodeId = nextNodeId++;
        const signatories = union(template.signatories(payload));
        authorize(nodeId, template, signatories);
        const observers = union(template.observers(payload)).filter((party) => !signatories.includes(party));
        const created = { id: newContractId(nodeId), template: name, payload, signatories, observers };
        const changesFor = stakeholdersOf(created);
        const node = { nodeId, created, changesFor, witnesses: union(inherited, changesFor) };
        nodes.push(node);
        local.set(created.id, node);
        return created.id;
      },

      fetch<P>(template: Template<P>, id: string) {
        const { contract } = resolve(id, template);
        const nodeId = nextNodeId++;
        const stakeholders = stakeholdersOf(contract);
        if (stakeholders.some((party) => authorizers.includes(party))) return contract.payload as P;
        throw unauthorized(
          `node NodeId(${nodeId}) requires one of the stakeholders ${stakeholders} of the fetched contract to be an authorizer, but authorizers were ${authorizers}`,
        );
      },

      exercise(as, contractId, name, fields) {
        const { contract, template, instance } = resolve(contractId, as);
        const choice = (as as Template | Interface).choices[name];
        if (!choice) throw new Error(`${as.name} has no choice ${name}`);
        const it = instance ? instance.methods(contract.payload) : contract.payload;
        const argument = choice.argument(fields);
        const self = { id: contractId, signatories: template.signatories(contract.payload) };
        const actors = union(choice.controllers(it, argument, self));
        const nodeId = nextNodeId++;
        authorize(nodeId, template, actors);
        const consuming = !choice.nonconsuming;
        const witnesses = union(inherited, actors, contract.signatories, consuming ? contract.observers : []);
        const node: ExerciseNode = {
          ...{ nodeId, contractId, template: template.name, interfaceId: instance?.interface.id },
          ...{ choice: name, argument, actors, consuming, witnesses },
          ...{ changesFor: [], result: null, lastDescendant: nodeId },
        };
        nodes.push(node);
        if (consuming) {
          consumed.add(contractId);
          const creation = local.get(contractId);
          if (creation) creation.changesFor = [];
          else node.changesFor = stakeholdersOf(contract);
        }
        node.result = choice.run(scope(union(actors, contract.signatories), witnesses), it, argument, self) ?? {};
        node.lastDescendant = nextNodeId - 1;
        return node.result;
      },
    };
  }

  commands(scope(actAs, []));
  return nodes;
}
