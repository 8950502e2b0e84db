/** MCP tools as A2A skills: which one a message asks for, with which arguments, and its result as parts. */
import {
  CallToolResultSchema,
  type ContentBlock,
  ListToolsResultSchema,
  type Tool,
} from '@modelcontextprotocol/sdk/types.js';
import { type Message, type Part, textOf } from '../../../bridge/protocol.js';
import { UpstreamError } from '../../../bridge/upstream.js';
import { messageOf } from '../../../util/errors.js';
import { canonicalJson, excerpt, isObject, type JsonObject, parseExactJson } from '../../../util/json.js';
import { badReply } from '../faults.js';
import type { Session } from './session.js';

const MAX_PAGES = 100;

const refusal = (message: string) => new UpstreamError('refused', message);

export async function listTools(session: Session, signal: AbortSignal): Promise<Tool[]> {
  const tools: Tool[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    for await (const step of session.request('tools/list', { cursor }, signal)) {
      if ('error' in step) throw step.error;
      if (!('result' in step)) continue;
      const { data, error } = ListToolsResultSchema.safeParse(step.result);
      if (!data) throw badReply('it is not a list of tools.', error);
      // These run only as MCP's experimental tasks.
      tools.push(...data.tools.filter((tool) => tool.execution?.taskSupport !== 'required'));
      cursor = data.nextCursor;
    }
    if (!cursor) return tools;
  }
  throw badReply(`the list of tools has more than ${MAX_PAGES} pages.`);
}

export const skillOf = ({ name, title, annotations, description, inputSchema }: Tool): JsonObject => ({
  id: name,
  name: title ?? annotations?.title,
  description,
  tags: ['mcp'],
  inputSchema,
});

export function chooseTool(tools: Tool[], { metadata }: Message): Tool {
  const wanted = metadata?.skillId ?? undefined;
  const fitting = wanted === undefined ? tools : tools.filter(({ name }) => name === wanted);
  if (fitting[0] && (fitting.length === 1 || wanted !== undefined)) return fitting[0];
  const problem = wanted === undefined ? 'Name a skill' : `There is no skill ${excerpt(JSON.stringify(wanted))}`;
  const names = excerpt(tools.map(({ name }) => name).join(', '), 500);
  throw refusal(`${problem}: set the message's metadata.skillId to one of ${names}.`);
}

export function argumentsOf({ parts }: Message, tool: Tool): JsonObject {
  const wanted = `The skill "${excerpt(tool.name)}" takes one JSON object, as a data part or as text.`;
  const data = parts.filter((part) => part.data !== undefined);
  // Dropping a file or a second object would run the tool on less than the caller sent.
  if (data.length > 1 || parts.some((part) => (part.raw ?? part.url) !== undefined)) throw refusal(wanted);
  let value = data[0]?.data;
  const text = textOf(parts).trim();
  const takesNothing = Object.keys(tool.inputSchema.properties ?? {}).length === 0;
  try {
    if (value === undefined) value = takesNothing && !text.startsWith('{') ? {} : parseExactJson(text);
  } catch (error) {
    throw refusal(`${wanted} ${messageOf(error)}`);
  }
  if (isObject(value)) return value;
  throw refusal(wanted);
}

export function readResult(value: JsonObject): { parts: Part[]; isError: boolean } {
  const { data: result, error } = CallToolResultSchema.safeParse(value);
  if (!result) throw badReply("it is not a tool's result.", error);
  const { content, structuredContent: data, isError = false } = result;
  const parts = content.map(partOf);
  // Servers repeat structured content as text, for older clients.
  return { parts: data ? [{ data }, ...parts.filter((part) => !spells(part, data))] : parts, isError };
}

function partOf(block: ContentBlock): Part {
  const typed = (mediaType?: string) => (mediaType ? { mediaType } : {});
  if (block.type === 'text') return { text: block.text };
  if (block.type === 'resource_link') return { url: block.uri, filename: block.name, ...typed(block.mimeType) };
  if (block.type !== 'resource') return { raw: block.data, ...typed(block.mimeType) };
  const { resource } = block;
  return { ...('text' in resource ? { text: resource.text } : { raw: resource.blob }), ...typed(resource.mimeType) };
}

function spells({ text }: Part, data: JsonObject): boolean {
  try {
    return text !== undefined && canonicalJson(parseExactJson(text, 'quote')) === canonicalJson(data);
  } catch {
    return false;
  }
}
