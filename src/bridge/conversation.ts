/** What an agent says during a task: the form in which it crosses the ledger, and how it adds up. */
import { isDeepStrictEqual } from 'node:util';
import { type JsonObject, parseExactJson } from '../util/json.js';
import { schemaCheck } from '../util/schemas.js';
import { type Artifact, EXTENSION_URI, type Message, State, type Status, type Task } from './protocol.js';

/** What one task may put on the ledger in each direction: the caller's messages, and what the agent says. */
export const MAX_TASK_BYTES = 1024 * 1024;

/** Holds one of the fields before `append`, or `metadata` alone. It names none of the agent's own task or context ids. */
export interface Said {
  status?: Status;
  artifact?: Artifact;
  /** The whole answer, from an agent that made no task. */
  reply?: Message;
  /** A message that was found in the history, and never seen as a status. */
  earlier?: Message;
  /** The id of a further turn that has been handed to the agent. */
  delivered?: string;
  /** The id of a further turn that the agent refused. */
  undelivered?: string;
  /** The agent would not stop when asked, and goes on. */
  notCanceled?: boolean;
  append?: boolean;
  lastChunk?: boolean;
  metadata?: JsonObject;
}

export interface Conversation {
  status: Status;
  history: Message[];
  artifacts: Artifact[];
  metadata?: JsonObject;
  reply?: Message;
}

export const emptyConversation = (): Conversation => ({
  status: { state: State.submitted },
  history: [],
  artifacts: [],
});

const checkEvents = schemaCheck<Said[]>('exchange.schema.json', 'events');
export const checkUserMessage = schemaCheck<Message>('exchange.schema.json', 'userMessage');

/** The other side may run any software, so what it writes is checked like any outside input. */
export const parseEvents = (text: string): Said[] => checkEvents(parseExactJson(text, 'quote'), 'events');

/** A first message crosses without its id, which is on the ticket, so that the input hash depends on content alone. */
export const parseUserMessage = (text: string, messageId?: string): Message =>
  checkUserMessage({ messageId, ...(parseExactJson(text) as JsonObject) }, 'message');

export const withoutIds = ({ taskId: _task, contextId: _context, ...message }: Message): Message => message;

/** What a SendMessage request holds beside its message. It crosses in the message's metadata, under our key. */
export interface SendOptions {
  metadata?: JsonObject;
  acceptedOutputModes?: string[];
}

/** Our key is ours alone: whatever else stood under it is dropped, so that neither side can speak for the bridge. */
export function withExtension(metadata: JsonObject | undefined, ours?: object): JsonObject | undefined {
  const { [EXTENSION_URI]: _theirs, ...rest } = metadata ?? {};
  const merged = ours ? { ...rest, [EXTENSION_URI]: ours } : rest;
  return Object.keys(merged).length > 0 ? merged : undefined;
}

export const agentMessage = (messageId: string, text: string): Message => ({
  messageId,
  role: 'ROLE_AGENT',
  parts: [{ text }],
});

/** Changes `conversation` in place. Its indexes keep each step's cost apart from the conversation's length. */
export function editConversation(conversation: Conversation) {
  const messageIds = new Set(conversation.history.map(({ messageId }) => messageId));
  const positions = new Map(conversation.artifacts.map(({ artifactId }, position) => [artifactId, position]));
  const artifactOf = (id: string) => conversation.artifacts[positions.get(id) ?? -1];

  function remember(message: Message | undefined): void {
    if (!message || messageIds.has(message.messageId)) return;
    messageIds.add(message.messageId);
    conversation.history.push(message);
  }

  function addArtifact({ parts, ...details }: Artifact, append: boolean | undefined): void {
    const known = artifactOf(details.artifactId);
    if (known && append) {
      const metadata = (known.metadata || details.metadata) && { ...known.metadata, ...details.metadata };
      Object.assign(known, details, metadata && { metadata });
      for (const part of parts) known.parts.push(part);
      return;
    }
    if (!known) positions.set(details.artifactId, conversation.artifacts.length);
    conversation.artifacts[positions.get(details.artifactId) ?? 0] = { ...details, parts: [...parts] };
  }

  function apply(said: Said): void {
    if (said.artifact) addArtifact(said.artifact, said.append);
    if (said.metadata) conversation.metadata = { ...conversation.metadata, ...said.metadata };
    if (said.delivered) conversation.status = { state: State.working };
    if (said.status) conversation.status = said.status;
    if (said.reply) conversation.reply = said.reply;
    remember(said.earlier ?? said.status?.message ?? said.reply);
  }

  /** What must be said to bring the conversation up to a snapshot of the agent's task. */
  function missingFrom(task: Omit<Task, 'id' | 'contextId'>): Said[] {
    const missing: Said[] = [];
    for (const message of task.history ?? []) {
      const told = messageIds.has(message.messageId) || message.messageId === task.status.message?.messageId;
      if (message.role === 'ROLE_AGENT' && !told) missing.push({ earlier: message });
    }
    for (const artifact of task.artifacts ?? []) {
      const known = artifactOf(artifact.artifactId);
      if (isDeepStrictEqual(known, artifact)) continue;
      const added = artifact.parts.slice(known?.parts.length);
      const grew = known && isDeepStrictEqual({ ...known, parts: [...known.parts, ...added] }, artifact);
      missing.push(grew ? { artifact: { artifactId: artifact.artifactId, parts: added }, append: true } : { artifact });
    }
    const merged = { ...conversation.metadata, ...task.metadata };
    if (!isDeepStrictEqual(merged, conversation.metadata ?? {})) missing.push({ metadata: task.metadata });
    if (!isDeepStrictEqual(task.status, conversation.status)) missing.push({ status: task.status });
    return missing;
  }

  return { apply, missingFrom };
}
