/** What the role contract says about an agent. Consumers read it, so it holds none of the agent's addresses. */
import type { Profile, Skill } from '../../bridge/model.js';
import { CantonA2AError } from '../../util/errors.js';
import { isObject, type JsonObject, jsonBytes } from '../../util/json.js';
import { objects } from './card.js';
import { withoutHosts } from './redact.js';

const MAX_PROFILE_BYTES = 512 * 2 ** 10;

/** `card` has the field names of an agent card, whose skills may have an `inputSchema`. */
export function profileOf(card: JsonObject, hostnames: string[]): Profile {
  // The ledger takes neither NUL nor half a surrogate pair.
  const exact = (value: unknown) => (typeof value === 'string' ? value.toWellFormed().replaceAll('\0', '') : '');
  const prose = (value: unknown) => withoutHosts(exact(value), hostnames);
  const list = (value: unknown) => (Array.isArray(value) ? value.map(prose).filter(Boolean) : []);
  const modes = (value: unknown) => (list(value).length > 0 ? list(value) : ['text/plain']);

  const skills = new Map<string, Skill>();
  for (const skill of objects(card.skills)) {
    const id = exact(skill.id) || prose(skill.name);
    if (!id || skills.has(id)) continue;
    const schema =
      isObject(skill.inputSchema) &&
      JSON.stringify(skill.inputSchema, (_key, value) => (typeof value === 'string' ? prose(value) : value));
    skills.set(id, {
      id,
      name: prose(skill.name) || id,
      description: prose(skill.description),
      tags: list(skill.tags),
      examples: list(skill.examples),
      inputModes: list(skill.inputModes),
      outputModes: list(skill.outputModes),
      ...(schema && { inputSchema: schema }),
    });
  }
  const profile = {
    name: prose(card.name),
    description: prose(card.description),
    version: exact(card.version),
    inputModes: modes(card.defaultInputModes),
    outputModes: modes(card.defaultOutputModes),
    skills: [...skills.values()],
  };
  const bytes = jsonBytes(profile);
  if (bytes <= MAX_PROFILE_BYTES) return profile;
  throw new CantonA2AError(
    'too-large',
    `The agent's description and skills take ${bytes} bytes, and a role contract holds ${MAX_PROFILE_BYTES} at most.`,
  );
}
