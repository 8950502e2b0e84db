import { eventually } from '../support/wait.js';

/** How long anything may stand still before a run fails. A busy machine takes a minute to start a process. */
export const PATIENCE_MS = 1000 * Number(process.env.FAULTS_PATIENCE_SECONDS ?? 180);

export const until = (read, isDone = Boolean) => eventually(read, isDone, PATIENCE_MS);
