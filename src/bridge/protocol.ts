/** A2A 1.0 objects in their JSON form, which is how they are stored and how they cross the ledger. */
import type { JsonObject } from '../util/json.js';

/** The card extension's URI, and the key of our metadata on tasks and messages. */
export const EXTENSION_URI = 'urn:canton-a2a:v1';

export const State = {
  submitted: 'TASK_STATE_SUBMITTED',
  working: 'TASK_STATE_WORKING',
  inputRequired: 'TASK_STATE_INPUT_REQUIRED',
  authRequired: 'TASK_STATE_AUTH_REQUIRED',
  completed: 'TASK_STATE_COMPLETED',
  failed: 'TASK_STATE_FAILED',
  rejected: 'TASK_STATE_REJECTED',
  canceled: 'TASK_STATE_CANCELED',
} as const;

export type State = (typeof State)[keyof typeof State];

export const isTerminal = (state: State): boolean =>
  state === State.completed || state === State.failed || state === State.rejected || state === State.canceled;

export const isInterrupted = (state: State): boolean => state === State.inputRequired || state === State.authRequired;

/** Holds exactly one of `text`, `raw` (base64), `url` and `data`. */
export interface Part {
  text?: string;
  raw?: string;
  url?: string;
  data?: unknown;
  filename?: string;
  mediaType?: string;
  metadata?: JsonObject;
}

export interface Message {
  messageId: string;
  role: 'ROLE_USER' | 'ROLE_AGENT';
  parts: Part[];
  contextId?: string;
  taskId?: string;
  metadata?: JsonObject;
  extensions?: string[];
  referenceTaskIds?: string[];
}

export interface Artifact {
  artifactId: string;
  parts: Part[];
  name?: string;
  description?: string;
  metadata?: JsonObject;
  extensions?: string[];
}

export interface Status {
  state: State;
  message?: Message;
  timestamp?: string;
}

export interface Task {
  id: string;
  contextId: string;
  status: Status;
  artifacts?: Artifact[];
  history?: Message[];
  metadata?: JsonObject;
}

interface TaskEvent {
  taskId: string;
  contextId: string;
  metadata?: JsonObject;
}

/** Holds exactly one of its fields. */
export interface StreamResponse {
  task?: Task;
  message?: Message;
  statusUpdate?: TaskEvent & { status: Status };
  artifactUpdate?: TaskEvent & { artifact: Artifact; append?: boolean; lastChunk?: boolean };
}

export const textOf = (parts: Part[] = []): string => parts.flatMap((part) => part.text ?? []).join('\n');
