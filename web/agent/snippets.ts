/**
 * Commands to paste into a shell. Much of their text is another institution's, so it stands in single quotes and is
 * spelt without any quote, control character or invisible character. The key is named, and never written.
 */
import { agentPath } from '../../src/bridge/agent-path.js';
import type { Message } from '../../src/bridge/protocol.js';
import type { AgentSummary } from '../core/types.js';

type Target = Pick<AgentSummary, 'owner' | 'agentId' | 'interfaceUrl' | 'cardUrl' | 'public'>;

const KEY_HEADER = '-H "Authorization: Bearer $CANTON_A2A_KEY"';

const unitEscape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

const quotedJson = (value: unknown): string =>
  `'${JSON.stringify(value).replace(/[^\x20-\x26\x28-\x7e]/g, unitEscape)}'`;

const quotedUrl = (url: string): string => `'${url.replaceAll("'", '%27')}'`;

const isPlain = (word: string): boolean => /^\w[\w .:/@-]*$/.test(word);

const command = (...lines: (string | false)[]): string => lines.filter(Boolean).join(' \\\n  ');

export const curlSnippet = (agent: Target, message: Message): string =>
  command(
    `curl ${quotedUrl(`${agent.interfaceUrl}/message:send`)}`,
    KEY_HEADER,
    "-H 'A2A-Version: 1.0' -H 'Content-Type: application/json'",
    `-H 'Idempotency-Key: ${message.messageId}'`,
    `-d ${quotedJson({ message })}`,
  );

export const cardSnippet = (agent: Target): string =>
  command(`curl ${quotedUrl(agent.cardUrl)}`, !agent.public && KEY_HEADER);

/** Its arguments have no escapes, so there is none where one of them would need any. */
export function cliSnippet(agent: Target, { parts: [part], metadata, messageId }: Message): string | undefined {
  const name = `${agent.owner}/${agent.agentId}`;
  const skill = metadata?.skillId === undefined ? undefined : String(metadata.skillId);
  const text = part?.text;
  const isPlainText = text === undefined || /^\w[\x20-\x26\x28-\x5b\x5d-\x7e]*$/.test(text);
  if (!isPlain(name) || !isPlain(skill ?? 'none') || !isPlainText) return undefined;
  return command(
    `canton-a2a send '${name}'`,
    text === undefined ? `--data ${quotedJson(part?.data)}` : `'${text}'`,
    `--url ${quotedUrl(agent.interfaceUrl.slice(0, -agentPath(agent).length))}`,
    skill !== undefined && `--skill '${skill}'`,
    `--message-id ${messageId}`,
  );
}
