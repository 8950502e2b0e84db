/** Reads a task. */
import { EXTENSION_URI, type Part } from '../bridge/protocol.js';
import type { LedgerFacts, Task } from './types.js';

export const factsOf = (task: Task): LedgerFacts => task.metadata?.[EXTENSION_URI] as LedgerFacts;

export const stateName = ({ status }: Task): string => status.state.replace('TASK_STATE_', '');

/** The parts of each artifact, or else of the last message, which is how an agent that makes none answers. */
export const answerOf = ({ artifacts = [], status }: Task): Part[][] =>
  artifacts.length > 0 ? artifacts.map(({ parts }) => parts) : [status.message?.parts ?? []];
