/** Turns a caller's message into a capability's input, and back. */
import { CantonA2AError } from '../../util/errors.js';
import { canonicalJson, excerpt, isObject, type JsonObject, parseExactJson } from '../../util/json.js';
import type { Capabilities, Capability } from '../capabilities.js';
import { parseUserMessage, type SendOptions, withExtension, withoutIds } from '../conversation.js';
import type { Role } from '../directory.js';
import { sha256 } from '../ids.js';
import { EXCHANGE } from '../model.js';
import type { Message } from '../protocol.js';
import type { RequestEvent } from '../service-events.js';

export interface Order {
  capability: Capability;
  input: JsonObject;
  /** Absent where the message leaves the choice among several skills to the agent. */
  skill?: string;
}

const invalid = (message: string) => new CantonA2AError('invalid', message);

/** The message as it crosses the ledger. */
export function carried(message: Message, options: SendOptions): Message {
  const ours = options.metadata || options.acceptedOutputModes ? options : undefined;
  return { ...withoutIds(message), metadata: withExtension(message.metadata, ours) };
}

const contentOf = (message: Message): string => canonicalJson({ ...message, messageId: undefined });

export const contentHash = (message: Message): string => sha256(contentOf(message));

function typedInput({ parts }: Message, { manifest, input }: Capability): JsonObject {
  const data = parts.filter((part) => part.data !== undefined);
  const [part, ...others] = data.length > 0 ? data : parts;
  const isJsonText = part?.text?.trimStart().startsWith('{');
  if (!part || others.length > 0 || !(isObject(part.data) || isJsonText)) {
    const example = manifest.examples[0] ? `, such as ${JSON.stringify(manifest.examples[0])}` : '';
    throw invalid(`The skill "${manifest.id}" takes one JSON object, in a data part or a text part${example}.`);
  }
  return input.check(part.data ?? parseExactJson(part.text?.trim() ?? ''), 'input');
}

export function orderOf(message: Message, options: SendOptions, role: Role, capabilities: Capabilities): Order {
  const offered = capabilities.ofRole(role);
  const exchange = offered.find(({ manifest }) => manifest.id === EXCHANGE);
  const typed = offered.filter((capability) => capability !== exchange);
  const general = exchange ? (role.offer?.profile.skills ?? []).map(({ id }) => id) : [];
  const skills = () => excerpt([...typed.map(({ manifest }) => manifest.id), ...general].join(', '), 1000);
  const asTyped = (capability: Capability) => ({
    capability,
    input: typedInput(message, capability),
    skill: capability.manifest.id,
  });
  const asExchange = (capability: Capability) => ({
    capability,
    input: { message: contentOf(carried(message, options)) },
    skill: (message.metadata?.skillId ?? (general.length === 1 ? general[0] : undefined)) as string | undefined,
  });
  if (offered.length === 0) {
    throw new CantonA2AError(
      'conflict',
      "This gateway has no manifest for the agent's capabilities, so cannot call it.",
    );
  }

  const skillId = message.metadata?.skillId;
  if (skillId != null) {
    const named = typed.find(({ manifest }) => manifest.id === skillId);
    if (named) return asTyped(named);
    if (exchange && general.includes(skillId as string)) return asExchange(exchange);
    throw invalid(`The agent has no skill ${excerpt(JSON.stringify(skillId))}. Its skills are: ${skills()}.`);
  }
  if (!exchange && typed.length === 1) return asTyped(typed[0] as Capability);

  const misfits: string[] = [];
  const [fit, ...rivals] = typed.flatMap((capability) => {
    try {
      return asTyped(capability);
    } catch (error) {
      if (!(error instanceof CantonA2AError)) throw error;
      misfits.push(`${capability.manifest.id}: ${error.message}`);
      return [];
    }
  });
  if (rivals.length > 0) throw invalid(`The input fits several skills. Set metadata.skillId to one of: ${skills()}.`);
  if (fit) return fit;
  if (exchange) return asExchange(exchange);
  throw invalid(`The input fits none of the agent's skills. ${misfits.join(' ')}`);
}

/** For a request that this store did not make: a plain ledger client's, or one met in a replay. */
export function firstMessageOf({ contract, header }: RequestEvent, capabilities: Capabilities): Message | undefined {
  const capability = capabilities.ofTemplate(contract.template);
  if (!capability) return undefined;
  const input = capability.input.pick(contract.payload);
  const messageId = header?.ticket.messageId ?? header?.ticket.requestId ?? contract.contractId;
  if (capability.manifest.id !== EXCHANGE) {
    return { messageId, role: 'ROLE_USER', parts: [{ data: capability.input.tidy(input) }] };
  }
  const message = parseUserMessage(String(input.message), messageId);
  return { ...message, metadata: withExtension(message.metadata) };
}
